"""Which sound questions a recipe leaves out of training."""

from typing import Optional

from allennlp.common import FromParams

from qafeatures.data.fields import Metadata


class Filters(FromParams):
    """Limits in tokens, where null is no limit."""

    def __init__(
        self,
        max_passage_tokens: Optional[int] = None,
        max_question_tokens: Optional[int] = None,
        max_answer_tokens: Optional[int] = None,
        skip_unanswerable: bool = False,
    ) -> None:
        self._limits = {
            "passage": max_passage_tokens,
            "question": max_question_tokens,
            "answer": max_answer_tokens,
        }
        self._skip_unanswerable = skip_unanswerable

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
