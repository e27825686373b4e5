"""What the study keeps of a run: its F1, summed within each held-out document, and no text."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qafeatures.corpus import Example
from qafeatures.corpus.example import content_id
from qafeatures.files import write_text
from scripts.worth.plan import Run

FOLDER = Path(__file__).resolve().parents[2] / "results/worth/records"
VERSION = 1


@dataclass(frozen=True)
class Record:
    """A finished run."""

    run: Run
    #: The time that fitting took on one core, without answering the held-out questions.
    cpu_seconds: float
    #: Its features, its learning rate, or what `adapt` kept and promised.
    details: dict[str, Any]
    #: A hash of the held-out questions' ids. Only records with the same one can be compared.
    held_out: str
    #: Each held-out document's number of questions, and the sum of their F1s from 0 to 100.
    questions: list[int]
    f1_sums: list[float]

    @classmethod
    def of(
        cls,
        run: Run,
        held_out: Sequence[Example],
        f1s: Sequence[float],
        cpu_seconds: float,
        details: dict[str, Any],
    ) -> "Record":
        """Sum a run's F1 on each held-out question."""
        counts = Counter(example.document for example in held_out)
        sums = dict.fromkeys(counts, 0.0)
        for example, f1 in zip(held_out, f1s, strict=True):
            sums[example.document] += float(f1)
        ids = content_id("questions", *(str(example.id) for example in held_out))
        rounded = [round(each, 2) for each in sums.values()]
        return cls(run, round(cpu_seconds, 1), details, ids, list(counts.values()), rounded)

    @property
    def f1(self) -> float:
        return sum(self.f1_sums) / sum(self.questions)

    def write(self, folder: Path) -> None:
        write_text(
            folder / f"{self.run.name}.json", json.dumps({"version": VERSION} | asdict(self)) + "\n"
        )


def read_records(folder: Path) -> list[Record]:
    """Every record in a folder."""
    records = []
    for path in sorted(folder.glob("*.json")):
        stored = json.loads(path.read_text("utf-8"))
        if (version := stored.pop("version")) != VERSION:
            raise ValueError(f"{path} has version {version}, and this script reads {VERSION}.")
        records.append(Record(**stored | {"run": Run(**stored["run"])}))
    return records
