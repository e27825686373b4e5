"""Which runs the study has, and in what order."""

from collections.abc import Iterator
from dataclasses import dataclass

DOMAINS = ("chats", "guidelines", "policies")
SIZES = (50, 200, 800)
DRAWS = (1, 2, 3)

UNTOUCHED, CORRECTED, FINE_TUNED, RIVAL = "untouched", "corrected", "fine-tuned", "rival"
#: Whole calls of `adapt`, which choose among the methods above.
ADAPT_CORRECT, ADAPT_AUTO = "adapt-correct", "adapt-auto"
#: The end of the name of a method that is given the domain's features.
WITH_FEATURES = "+features"

#: The models and methods that are run at every size, both without features and with them.
COMPARED = (("squad1", CORRECTED), ("squad1", FINE_TUNED), ("tinyroberta", CORRECTED))
#: The calls of `adapt` on `squad1`, each with its number of labels.
ADAPTED = ((ADAPT_CORRECT, 100), (ADAPT_CORRECT, 800), (ADAPT_AUTO, 800))
#: The rival is slow, so it has one size and only the first draw.
RIVAL_LABELS = 200


@dataclass(frozen=True)
class Run:
    """One method, applied to one model with one draw of labels."""

    domain: str
    model: str
    method: str
    labels: int = 0
    draw: int = 0

    @property
    def name(self) -> str:
        return f"{self.domain}-{self.model}-{self.method}-{self.labels}-draw{self.draw}"


def planned_runs() -> Iterator[Run]:
    """Every run. Each cell gets one draw before any gets two, so a stopped study is balanced."""
    for domain in DOMAINS:
        yield Run(domain, "squad1", UNTOUCHED)
        yield Run(domain, "tinyroberta", UNTOUCHED)
        yield Run(domain, "tinyroberta", RIVAL, RIVAL_LABELS, DRAWS[0])
    for draw in DRAWS:
        for domain in DOMAINS:
            for model, method in COMPARED:
                for labels in SIZES:
                    yield Run(domain, model, method, labels, draw)
                    yield Run(domain, model, method + WITH_FEATURES, labels, draw)
            for method, labels in ADAPTED:
                yield Run(domain, "squad1", method, labels, draw)


def first_runs() -> list[Run]:
    """The runs that give every cell its first draw."""
    return [run for run in planned_runs() if run.draw <= DRAWS[0]]
