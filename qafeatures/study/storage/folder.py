"""A study's folder.

    manifest.json                the plan, with a key for each run that it expects
    questions/HASH.json          each evaluation set's questions, without their text
    questions/HASH.slices.json   their groups by the user's slices and by the features
    records/RUN.json             one for each finished run
    records/timings.json         what each variant costs at prediction
    records/start-KEY.json       the scores of the model that the study fine-tunes, if it does
    failures/RUN.json            one for each run whose last try failed
    runs/RUN/                    ordinary AllenNLP run folders, which git ignores

A run's file names depend on its key. A changed config or data file therefore finds no record and
overwrites none, and undoing the change brings the old record back into use.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from qafeatures.corpus import Example
from qafeatures.corpus.record import Fault
from qafeatures.corpus.source import decode_json, decode_text, read_bytes
from qafeatures.errors import UserError, refuse_newer
from qafeatures.files import write_text
from qafeatures.study.storage.fields import FORMAT_VERSION, Stored
from qafeatures.study.storage.manifest import EvaluationSet, Manifest, Run
from qafeatures.study.storage.questions import Questions, Slicing, Slicings, describe_questions
from qafeatures.study.storage.records import (
    Answers,
    Failure,
    RunRecord,
    StartingModel,
    Timing,
    Timings,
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
    records: dict[Run, RunRecord]
    #: Why runs that have no record failed.
    failures: dict[Run, str]
    #: A message for each damaged file that was passed over.
    problems: list[str]
    #: Of the verdict set.
    slicings: list[Slicing] = field(default_factory=list)
    #: By variant. Some may be of runs that no longer count.
    timings: dict[str, Timing] = field(default_factory=dict)
    starting_model: StartingModel | None = None


class StudyFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.manifest_path = self.path / "manifest.json"
        self.timings_path = self.path / "records" / "timings.json"

    def run_path(self, run: Run) -> Path:
        """Where the run trains. Nothing there is needed once it has a record."""
        return self.path / "runs" / _file_name(run)

    def record_path(self, run: Run) -> Path:
        return self.path / "records" / f"{_file_name(run)}.json"

    def failure_path(self, run: Run) -> Path:
        return self.path / "failures" / f"{_file_name(run)}.json"

    def starting_model_path(self, key: str) -> Path:
        return self.path / "records" / f"start-{key[:12]}.json"

    def questions_path(self, evaluation_set: EvaluationSet) -> Path:
        return self.path / "questions" / f"{evaluation_set.sha256[:16]}.json"

    def slicings_path(self, evaluation_set: EvaluationSet) -> Path:
        return self.questions_path(evaluation_set).with_suffix(".slices.json")

    def write_manifest(self, manifest: Manifest, examples: Mapping[str, Sequence[Example]]) -> None:
        """Start or update the study. `examples` holds each evaluation set, by its name."""
        if self.manifest_path.exists():
            self.read_manifest()  # never write over a newer format, or someone else's file
        for found in manifest.evaluation_sets:
            _write(self.questions_path(found), describe_questions(examples[found.name]))
        write_text(self.path / "runs" / ".gitignore", "*\n")
        _write(self.manifest_path, manifest, indent=2)

    def write_slicings(self, evaluation_set: EvaluationSet, slicings: list[Slicing]) -> None:
        if slicings:
            _write(self.slicings_path(evaluation_set), Slicings(slicings=slicings))
        else:
            self.slicings_path(evaluation_set).unlink(missing_ok=True)

    def write_timings(self, timings: dict[str, Timing]) -> None:
        _write(self.timings_path, Timings(timings=timings), indent=2)

    def write_starting_model(self, model: StartingModel) -> None:
        _write(self.starting_model_path(model.key), model)

    def write_record(self, record: RunRecord) -> None:
        """Mark the run as finished, which also clears its failure."""
        _write(self.record_path(record.run), record)
        self.failure_path(record.run).unlink(missing_ok=True)

    def write_failure(self, run: Run, message: str) -> None:
        message = message.encode(errors="backslashreplace").decode()  # it may quote any file name
        _write(self.failure_path(run), Failure(run=run, message=message), indent=2)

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
        return self.read_runs(manifest, questions)

    def read_runs(self, manifest: Manifest, questions: dict[str, Questions]) -> Study:
        """What the folder holds for a manifest, which need not be the stored one."""
        problems: list[str] = []
        slicings = _read_extra(self.slicings_path(manifest.verdict_set), Slicings, problems)
        timings = _read_extra(self.timings_path, Timings, problems)
        asked = len(questions[manifest.verdict_set.name].ids)
        key = manifest.starting_key
        start = _read_extra(self.starting_model_path(key), StartingModel, problems) if key else None
        study = Study(
            manifest,
            questions,
            records={},
            failures={},
            problems=problems,
            slicings=[s for s in slicings.slicings if len(s.members) == asked] if slicings else [],
            timings=timings.timings if timings else {},
            starting_model=start if start and answers_all(start.answers, questions) else None,
        )
        for run in manifest.runs:
            try:
                if self.record_path(run).exists():
                    study.records[run] = self._read_record(run, study)
                elif self.failure_path(run).exists():
                    study.failures[run] = _read(self.failure_path(run), Failure).message
            except DamagedFile as error:
                study.problems.append(f"{error}, so its run counts as missing.")
        return study

    def namesakes(self, variant: str, seed: int) -> Iterator[RunRecord]:
        """The sound records of this variant and seed, whichever configs and data they are of."""
        for path in sorted((self.path / "records").glob(f"{_label(variant)}-seed{seed}-*.json")):
            with suppress(DamagedFile):
                if (record := _read(path, RunRecord)).run.variant == variant:
                    yield record

    def _read_record(self, run: Run, study: Study) -> RunRecord:
        path = self.record_path(run)
        record = _read(path, RunRecord)
        if (record.run.variant, record.run.seed, record.run.key) != (
            run.variant,
            run.seed,
            run.key,
        ):
            raise DamagedFile(f"{path} is the record of another run")
        for name in (found.name for found in study.manifest.sets_of(run)):
            if not answers_all(record.answers, {name: study.questions[name]}):
                raise DamagedFile(f"{path} does not answer the questions of {name!r}")
        # A wider grid gives the same config another place in it.
        return record.model_copy(update={"run": run})


def answers_all(answers: Mapping[str, Answers], questions: Mapping[str, Questions]) -> bool:
    """Whether each of these sets has one answer for each of its questions."""
    return all(
        name in answers and len(answers[name].f1) == len(asked.ids)
        for name, asked in questions.items()
    )


def _label(variant: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", variant)[:60].strip("-") or "variant"


def _file_name(run: Run) -> str:
    """Readable, safe whatever the variant is called, and different for every run."""
    digest = hashlib.sha256(json.dumps([run.variant, run.key]).encode()).hexdigest()
    return f"{_label(run.variant)}-seed{run.seed}-{digest[:12]}"


def _write(path: Path, value: Stored, indent: int | None = None) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        **json.loads(value.model_dump_json(exclude_none=True)),
    }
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
    refuse_newer(str(path), content, FORMAT_VERSION)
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


def _read_extra(path: Path, kind: type[StoredT], problems: list[str]) -> StoredT | None:
    """A file that only adds to the report, and that the next start writes again."""
    try:
        return _read(path, kind) if path.exists() else None
    except DamagedFile as error:
        problems.append(f"{error}, so the report goes without it.")
        return None
