"""Which of a file's questions a dataset reader uses, and why it leaves out the rest."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Optional

from allennlp.common import FromParams
from allennlp.common.tqdm import Tqdm
from more_itertools import chunked

from qafeatures.corpus import Example
from qafeatures.errors import SetupError
from qafeatures.text.pair import CHUNK, Metadata, Preparer

#: The seconds that pass before a progress bar appears.
PATIENCE = 5
REJECTED = "rejected (`qafeatures check` says why)"
NOT_DRAWN = "not drawn (max_instances)"
_SURPLUS = "answerable (filters.answerable_per_unanswerable)"


class Filters(FromParams):
    """Which usable questions a recipe leaves out of training. A limit of null is no limit.

    Args:
        max_passage_tokens: Leave out questions whose passage is longer.
        max_question_tokens: Leave out questions that are longer.
        max_answer_tokens: Leave out questions whose answer is longer.
        skip_unanswerable: Leave out questions that have no answer.
        answerable_per_unanswerable: Keep at most this many answerable questions for each other one.
        same_passages_first: Draw those first from the passages that have unanswerable questions.
    """

    def __init__(
        self,
        max_passage_tokens: Optional[int] = None,
        max_question_tokens: Optional[int] = None,
        max_answer_tokens: Optional[int] = None,
        skip_unanswerable: bool = False,
        answerable_per_unanswerable: Optional[float] = None,
        same_passages_first: bool = False,
    ) -> None:
        if answerable_per_unanswerable is not None and answerable_per_unanswerable <= 0:
            raise SetupError("filters.answerable_per_unanswerable must be above 0.")
        if same_passages_first and answerable_per_unanswerable is None:
            raise SetupError("filters.same_passages_first needs answerable_per_unanswerable.")
        self._ratio, self._same_passages_first = answerable_per_unanswerable, same_passages_first
        self._limits = {
            "passage": max_passage_tokens,
            "question": max_question_tokens,
            "answer": max_answer_tokens,
        }
        self._skip_unanswerable = skip_unanswerable

    def surplus(self, examples: Sequence[Example]) -> set[int]:
        """The places of the answerable questions to leave out. Every run draws the same ones."""
        if self._ratio is None:
            return set()
        usable = [place for place, example in enumerate(examples) if not example.rejection]
        answerable = [place for place in usable if examples[place].label]
        kept = round(self._ratio * (len(usable) - len(answerable)))
        if not self._same_passages_first:
            return set(random.Random(0).sample(answerable, max(0, len(answerable) - kept)))
        # Otherwise a model can tell the two kinds of question apart by their passages alone.
        contested = {examples[place].passage for place in usable if not examples[place].label}
        random.Random(0).shuffle(answerable)
        answerable.sort(key=lambda place: examples[place].passage not in contested)
        return set(answerable[kept:])

    def objection(self, question: Metadata) -> str | None:
        """Why this question is left out, or None if it is kept."""
        if question.example.error:
            return question.example.error
        if question.example.label and not question.span:
            return "the answer has no words"
        if self._skip_unanswerable and not question.span:
            return "unanswerable (filters.skip_unanswerable)"
        first, last = question.span or (0, -1)
        lengths = len(question.pair.passage), len(question.pair.question), last - first + 1
        for (part, limit), length in zip(self._limits.items(), lengths, strict=True):
            if limit is not None and length > limit:
                return f"{part} over {limit} tokens (filters.max_{part}_tokens)"
        return None


@dataclass(frozen=True)
class Selection:
    """Each of the file's `questions` is either used, or left out for one reason."""

    questions: int
    #: The used questions' places in the file, in order.
    positions: tuple[int, ...] = field(repr=False)
    #: Counts by reason, commonest first. Once `max_instances` is reached, the rest are not drawn,
    #: whatever a filter would say of them.
    left_out: Mapping[str, int]
    #: How many of the labels that training uses take in more than the answer's own words.
    uncut: int = 0

    @property
    def used(self) -> int:
        return len(self.positions)

    def describe(self, language: str | None = None) -> str:
        """What training prints after the file's own summary. `language` is the tokenizer's."""
        lines = [f"Training on {self.used:,} of them."]
        lines += [
            f"  left out {count:,}: {why}"
            for why, count in self.left_out.items()
            if why not in (REJECTED, NOT_DRAWN)
        ]
        if self.uncut:
            advice = f'If the text is not in "{language}", set' if language else "Set"
            lines.append(
                f"  Answers that the tokens cannot cut out: {self.uncut:,}. {advice} "
                'dataset_reader.tokenizer by language, such as "blank:zh" or "blank:en".'
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class Sampler:
    """Draws up to `max_instances` questions. With the same `seed`, a smaller sample lies inside a
    larger one. With no seed, the first questions are taken."""

    max_instances: int | None
    seed: int | None

    def for_evaluation(self, examples: Sequence[Example]) -> Selection:
        """Questions with no label add nothing to a score, so they are drawn last."""
        order = self._in_order(list(range(len(examples))))
        drawn = sorted(order, key=lambda place: examples[place].unlabelled)[: self.max_instances]
        return _selection(len(examples), drawn, Counter(), 0)

    def for_training(
        self, examples: Sequence[Example], filters: Filters, prepare: Preparer
    ) -> Selection:
        """Draw from the questions that pass the filters. `prepare` need only tokenize them."""
        surplus = filters.surplus(examples)
        sound = [place for place, example in enumerate(examples) if not example.rejection]
        candidates = self._in_order([place for place in sound if place not in surplus])
        wanted = len(candidates) if self.max_instances is None else self.max_instances
        left_out = Counter({REJECTED: len(examples) - len(sound), _SURPLUS: len(surplus)})
        chosen: list[int] = []
        uncut = 0
        chunks = list(chunked(candidates, max(1, min(CHUNK, wanted))))
        for chunk in Tqdm.tqdm(chunks, desc="tokenising", leave=False, delay=PATIENCE):
            if len(chosen) == wanted:
                break
            for question in prepare([(place, examples[place]) for place in chunk]):
                if objection := filters.objection(question):
                    left_out[objection] += 1
                elif len(chosen) < wanted:
                    chosen.append(question.position)
                    uncut += _is_uncut(question)
        return _selection(len(examples), chosen, left_out, uncut)

    def _in_order(self, places: list[int]) -> list[int]:
        limited = self.max_instances is not None and self.max_instances < len(places)
        if limited and self.seed is not None:
            random.Random(self.seed).shuffle(places)
        return places


def _selection(questions: int, chosen: list[int], left_out: Counter[str], uncut: int) -> Selection:
    left_out[NOT_DRAWN] = questions - len(chosen) - left_out.total()
    return Selection(questions, tuple(sorted(chosen)), dict((+left_out).most_common()), uncut)


def _is_uncut(question: Metadata) -> bool:
    """Whether the label's tokens hold letters or digits that are not the answer's."""
    if not (question.span and question.example.label):
        return False
    (first, last), (start, end) = question.span, question.example.label
    passage = question.pair.passage
    before = passage.text[passage.offsets[first, 0] : start]
    after = passage.text[end : passage.offsets[last, 1]]
    return any(map(str.isalnum, before + after))
