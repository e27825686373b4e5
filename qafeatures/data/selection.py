"""Which of a file's questions a reader uses, and why it leaves out the rest."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from allennlp.common.tqdm import Tqdm
from more_itertools import chunked

from qafeatures.corpus import Example
from qafeatures.data.filters import Filters
from qafeatures.text.pair import Metadata
from qafeatures.text.preparation import CHUNK, Preparer

#: The seconds that pass before a progress bar appears.
PATIENCE = 5
REJECTED = "rejected (`qafeatures check` says why)"
NOT_DRAWN = "not drawn (max_instances)"
_SURPLUS = "answerable (filters.answerable_per_unanswerable)"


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
    """With one `seed`, a smaller sample lies inside a larger one. Without, it is the first."""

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
