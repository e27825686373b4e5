"""Which sound questions a recipe leaves out of training."""

import random
from collections.abc import Sequence
from typing import Optional

from allennlp.common import FromParams

from qafeatures.corpus import Example
from qafeatures.errors import SetupError
from qafeatures.text.pair import Metadata


class Filters(FromParams):
    """Limits in tokens, where null is no limit."""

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
