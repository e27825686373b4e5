"""A study's folder.

    manifest.json         the plan, with a key for each run that it expects
    questions/HASH.json   each evaluation set's questions, without their text
    records/RUN.json      one for each finished run
    failures/RUN.json     one for each run whose last try failed
    runs/RUN/             ordinary AllenNLP run folders, which git ignores

A run's file names depend on its key. A changed config or data file therefore finds no record and
overwrites none, and undoing the change brings the old record back into use.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from qafeatures.corpus import Example
from qafeatures.corpus.record import Fault
from qafeatures.corpus.source import decode_json, decode_text, read_bytes
from qafeatures.errors import UserError
from qafeatures.files import write_text
from qafeatures.study.records import (
    FORMAT_VERSION,
    EvaluationSet,
    Failure,
    Manifest,
    Questions,
    Record,
    Run,
    Stored,
    describe_questions,
)

StoredT = TypeVar("StoredT", bound=Stored)


class DamagedFile(UserError):
    """A stored file that is not what its name says. A newer format is no damage."""


@dataclass(frozen=True)
class Study:
    """All that a folder holds for the runs of its manifest, in the manifest's order."""

    manifest: Manifest
    #: By the name of the evaluation set.
    questions: dict[str, Questions]
    records: dict[Run, Record]
    #: Why runs that have no record failed.
    failures: dict[Run, str]
    #: A message for each damaged file that was passed over.
    problems: list[str]

    @property
    def missing(self) -> list[Run]:
        """The runs still to do: not started, failed, or with a damaged record."""
        return [run for run in self.manifest.runs if run not in self.records]

    def records_of(self, variant: str) -> list[Record]:
        found = [record for run, record in self.records.items() if run.variant == variant]
        return sorted(found, key=lambda record: record.run.seed)


class StudyFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.manifest_path = self.path / "manifest.json"

    def run_path(self, run: Run) -> Path:
        """Where the run trains. Nothing there is needed once it has a record."""
        return self.path / "runs" / _file_name(run)

    def record_path(self, run: Run) -> Path:
        return self.path / "records" / f"{_file_name(run)}.json"

    def failure_path(self, run: Run) -> Path:
        return self.path / "failures" / f"{_file_name(run)}.json"

    def questions_path(self, evaluation_set: EvaluationSet) -> Path:
        return self.path / "questions" / f"{evaluation_set.sha256[:16]}.json"

    def write_manifest(self, manifest: Manifest, examples: Mapping[str, Sequence[Example]]) -> None:
        """Start or update the study. `examples` holds each evaluation set, by its name."""
        if self.manifest_path.exists():
            self.read_manifest()  # never write over a newer format, or someone else's file
        for found in manifest.evaluation_sets:
            _write(self.questions_path(found), describe_questions(examples[found.name]))
        write_text(self.path / "runs" / ".gitignore", "*\n")
        _write(self.manifest_path, manifest, indent=2)

    def write_record(self, record: Record) -> None:
        """Mark the run as finished, which also clears its failure."""
        _write(self.record_path(record.run), record)
        self.clear_failure(record.run)

    def write_failure(self, run: Run, message: str) -> None:
        message = message.encode(errors="backslashreplace").decode()  # it may quote any file name
        _write(self.failure_path(run), Failure(run=run, message=message), indent=2)

    def clear_failure(self, run: Run) -> None:
        self.failure_path(run).unlink(missing_ok=True)

    def read_manifest(self) -> Manifest:
        if not self.manifest_path.exists():
            raise UserError(
                f"{self.path} is not a study folder: it has no manifest.json. "
                "Give the folder that `qafeatures study FILE -s DIR` wrote."
            )
        return _read_essential(self.manifest_path, Manifest)

    def read(self) -> Study:
        manifest = self.read_manifest()
        questions = {
            found.name: _read_essential(self.questions_path(found), Questions)
            for found in manifest.evaluation_sets
        }
        study = Study(manifest, questions, records={}, failures={}, problems=[])
        for run in manifest.runs:
            try:
                if self.record_path(run).exists():
                    study.records[run] = self._read_record(run, questions)
                elif self.failure_path(run).exists():
                    study.failures[run] = _read(self.failure_path(run), Failure).message
            except DamagedFile as error:
                study.problems.append(f"{error}, so its run counts as missing.")
        return study

    def _read_record(self, run: Run, questions: dict[str, Questions]) -> Record:
        path = self.record_path(run)
        record = _read(path, Record)
        if record.run != run:
            raise DamagedFile(f"{path} is the record of another run")
        for name, described in questions.items():
            if name not in record.answers or len(record.answers[name].f1) != len(described.ids):
                raise DamagedFile(f"{path} does not answer the questions of {name!r}")
        return record


def _file_name(run: Run) -> str:
    """Readable, safe whatever the variant is called, and different for every run."""
    label = re.sub(r"[^A-Za-z0-9_]+", "-", run.variant)[:60].strip("-") or "variant"
    digest = hashlib.sha256(json.dumps([run.variant, run.key]).encode()).hexdigest()
    return f"{label}-seed{run.seed}-{digest[:12]}"


def _write(path: Path, value: Stored, indent: int | None = None) -> None:
    content = {"format_version": FORMAT_VERSION, **json.loads(value.model_dump_json())}
    separators = None if indent else (",", ":")
    write_text(
        path, json.dumps(content, indent=indent, separators=separators, sort_keys=True) + "\n"
    )


def _read(path: Path, kind: type[StoredT]) -> StoredT:
    raw = read_bytes(path)
    try:
        content = decode_json(decode_text(path, raw))
    except (UserError, Fault, ValueError):
        raise DamagedFile(f"{path} is damaged (it is not JSON)") from None
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(content, dict) or not isinstance(version, int):
        raise DamagedFile(f"{path} is damaged (it has no format version)")
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} is in study format {version}, and this qafeatures reads formats up to "
            f"{FORMAT_VERSION}. Upgrade qafeatures."
        )
    del content["format_version"]
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "content"
        raise DamagedFile(f"{path} is damaged ({place}: {first['msg']})") from None


def _read_essential(path: Path, kind: type[StoredT]) -> StoredT:
    try:
        return _read(path, kind)
    except DamagedFile as error:
        raise UserError(
            f"{error}. Restore it, or delete it and run `qafeatures study` again, which keeps "
            "the finished runs."
        ) from None
