"""What training would use, repair and reject."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from qafeatures.corpus.example import Example, QuestionId


class Rejection(NamedTuple):
    id: QuestionId
    reason: str


@dataclass(frozen=True)
class Summary:
    questions: int
    usable: int
    #: These two count among the usable questions.
    unanswerable: int
    repaired: int
    rejected: tuple[Rejection, ...]
    #: The new ids of the questions that repeated an earlier one's.
    renamed: tuple[QuestionId, ...] = ()

    def describe(self, shown: int = 5) -> str:
        """The counts, and the first `shown` rejections."""
        lines = [
            f"{self.questions:,} question{'' if self.questions == 1 else 's'}: "
            f"{self.usable:,} usable ({self.unanswerable:,} unanswerable, "
            f"{self.repaired:,} repaired), {len(self.rejected):,} rejected"
        ]
        lines += [f"  {rejection.id}: {rejection.reason}" for rejection in self.rejected[:shown]]
        if len(self.rejected) > shown:
            lines.append(
                f"  and {len(self.rejected) - shown:,} more: "
                "`qafeatures check FILE --json` lists them all"
            )
        if self.renamed:
            lines.append(
                f"Repeated ids: {len(self.renamed):,}, kept under new ids such as {self.renamed[0]}"
            )
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        return {
            "questions": self.questions,
            "usable": self.usable,
            "unanswerable": self.unanswerable,
            "repaired": self.repaired,
            "rejected": [rejection._asdict() for rejection in self.rejected],
        }


def summarize(examples: Iterable[Example]) -> Summary:
    examples = list(examples)
    usable = [example for example in examples if not (example.rejection or example.error)]
    return Summary(
        questions=len(examples),
        usable=len(usable),
        unanswerable=sum(example.label is None for example in usable),
        repaired=sum(example.repaired for example in usable),
        rejected=tuple(
            Rejection(example.id, reason)
            for example in examples
            if (reason := example.rejection or example.error)
        ),
        renamed=tuple(example.id for example in examples if example.renamed),
    )
