"""Reading and writing a study's folder.

    manifest.json                the plan, with a key for each run that it expects
    questions/HASH.json          each evaluation set's questions, without their text
    questions/HASH.slices.json   their groups by the user's slices and by the features
    records/RUN.json             one for each finished run
    records/timings.json         what each variant costs at prediction
    records/start-KEY.json       the scores of the model that the study fine-tunes, if it does
    failures/RUN.json            one for each run whose last try failed
    runs/RUN/                    ordinary AllenNLP run folders, which git ignores
    runs/data/HASH.json          the data that `run_study` was given in memory

A run's file names depend on its key. A changed config or data file therefore finds no record and
overwrites none, and undoing the change brings the old record back into use.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from qafeatures.corpus import Example
from qafeatures.corpus.example import Fault
from qafeatures.corpus.source import decode_json, decode_text, read_bytes
from qafeatures.errors import UserError, refuse_newer
from qafeatures.files import write_text
from qafeatures.study.storage import older_formats
from qafeatures.study.storage.manifest import (
    FORMAT_VERSION,
    EvaluationSet,
    Stored,
    StoredFile,
    StudyManifest,
    StudyRun,
)
from qafeatures.study.storage.records import (
    Failure,
    Questions,
    RunRecord,
    Slicing,
    Slicings,
    StartingModel,
    StoredAnswers,
    StoredColumns,
    Timing,
    Timings,
    describe_questions,
)

ByQuestion = TypeVar("ByQuestion", bound=StoredColumns)


class DamagedFile(UserError):
    """A stored file that cannot be read. A file in a newer format raises UserError instead."""


@dataclass(frozen=True)
class Study:
    """Everything that a folder holds for the runs of its manifest.

    The stored files cover every labelled question. Here, the questions that the models had already
    seen are left out of `questions`, and of each record, slicing and starting model to match.
    """

    manifest: StudyManifest
    #: Each evaluation set's questions, the seen ones included, by the set's name.
    stored_questions: dict[str, Questions]
    records: dict[StudyRun, RunRecord] = field(default_factory=dict)
    #: The error of each run that failed and has no record.
    failures: dict[StudyRun, str] = field(default_factory=dict)
    #: A message for each damaged file that was passed over.
    problems: list[str] = field(default_factory=list)
    #: The stored groupings of the verdict set's questions.
    slicings: list[Slicing] = field(default_factory=list)
    #: By variant. Some may be of runs that no longer count.
    timings: dict[str, Timing] = field(default_factory=dict)
    starting_model: StartingModel | None = None

    @cached_property
    def questions(self) -> dict[str, Questions]:
        """The questions that are judged, by the name of their set."""
        return self.without_seen(self.stored_questions)

    def add(self, record: RunRecord) -> None:
        """Add a finished run, whose record answers every stored question."""
        answers = self.without_seen(record.answers)
        self.records[record.run] = record.model_copy(update={"answers": answers})

    def is_answered_by(
        self, answers: Mapping[str, StoredAnswers], sets: Sequence[EvaluationSet]
    ) -> bool:
        """Whether there is one answer for each stored question of these sets."""
        sizes = {name: len(each.f1) for name, each in answers.items()}
        return all(sizes.get(s.name) == len(self.stored_questions[s.name].ids) for s in sets)

    def without_seen(self, by_set: Mapping[str, ByQuestion]) -> dict[str, ByQuestion]:
        """Drop the seen questions from each set's columns."""
        return {
            name: columns.only(self._unseen[name]) if name in self._unseen else columns
            for name, columns in by_set.items()
        }

    @cached_property
    def _unseen(self) -> dict[str, list[int]]:
        """The positions of the other questions, in each set that has seen ones."""
        positions = {}
        for each in self.manifest.evaluation_sets:
            if seen := each.seen_ids:
                ids = self.stored_questions[each.name].ids
                positions[each.name] = [n for n, key in enumerate(ids) if key not in seen]
        return positions


class StudyFolder:
    """The files of the study at `path`, which need not exist yet."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.manifest_path = self.path / "manifest.json"
        self.timings_path = self.path / "records" / "timings.json"

    def run_path(self, run: StudyRun) -> Path:
        """The folder where the run trains. The statistics never need it."""
        return self.path / "runs" / _file_name(run)

    def record_path(self, run: StudyRun) -> Path:
        return self.path / "records" / f"{_file_name(run)}.json"

    def failure_path(self, run: StudyRun) -> Path:
        return self.path / "failures" / f"{_file_name(run)}.json"

    def starting_model_path(self, key: str) -> Path:
        return self.path / "records" / f"start-{key[:12]}.json"

    def questions_path(self, evaluation_set: EvaluationSet) -> Path:
        return self.path / "questions" / f"{evaluation_set.sha256[:16]}.json"

    def slicings_path(self, evaluation_set: EvaluationSet) -> Path:
        return self.questions_path(evaluation_set).with_suffix(".slices.json")

    def write_manifest(
        self, manifest: StudyManifest, examples: Mapping[str, Sequence[Example]]
    ) -> None:
        """Start or update the study, unless its stored runs cannot be compared with new ones.

        Args:
            manifest: The study's current plan.
            examples: Each evaluation set's labelled questions, by the set's name.
        """
        if self.manifest_path.exists():
            self.read_manifest()  # never write over a newer format, or someone else's file
        sizes = {
            each.name: len(stored.ids)
            for each in manifest.evaluation_sets
            if (stored := _read_optional(self.questions_path(each), Questions, []))
        }
        if conflict := older_formats.scoring_conflict(self._read_records("*"), sizes, examples):
            raise UserError(
                f"{self.path} has runs of an earlier release, which {conflict}, so they cannot be "
                "compared with new ones. Use another folder. `qafeatures report` still reads this."
            )
        for each in manifest.evaluation_sets:
            _write(self.questions_path(each), describe_questions(examples[each.name]))
        self.keep_runs_out_of_git()
        _write(self.manifest_path, manifest, indent=2)

    def keep_runs_out_of_git(self) -> None:
        write_text(self.path / "runs" / ".gitignore", "*\n")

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

    def write_failure(self, run: StudyRun, message: str) -> None:
        message = message.encode(errors="backslashreplace").decode()  # it may quote any file name
        _write(self.failure_path(run), Failure(run=run, message=message), indent=2)

    def read_manifest(self) -> StudyManifest:
        if not self.manifest_path.exists():
            raise UserError(
                f"{self.path} is not a study folder: it has no manifest.json. "
                "Give the folder that `qafeatures study FILE -s DIR` wrote."
            )
        return _read_essential(self.manifest_path, StudyManifest)

    def read(self) -> Study:
        """Read the stored manifest, and all that the folder holds for its runs."""
        manifest = self.read_manifest()
        questions = {
            found.name: _read_essential(self.questions_path(found), Questions)
            for found in manifest.evaluation_sets
        }
        return self.read_runs(manifest, questions)

    def read_runs(self, manifest: StudyManifest, questions: dict[str, Questions]) -> Study:
        """Read what the folder holds for a manifest, which need not be the stored one.

        Args:
            manifest: The plan whose runs to look for.
            questions: Each evaluation set's questions, by the set's name.
        """
        study = Study(manifest, questions)
        judged = manifest.verdict_set
        if stored := _read_optional(self.slicings_path(judged), Slicings, study.problems):
            for slicing in stored.slicings:
                if len(slicing.members) == len(questions[judged.name].ids):
                    study.slicings.extend(study.without_seen({judged.name: slicing}).values())
        if timed := _read_optional(self.timings_path, Timings, study.problems):
            study.timings.update(timed.timings)
        if key := manifest.starting_key:
            start = _read_optional(self.starting_model_path(key), StartingModel, study.problems)
            if start and study.is_answered_by(start.answers, manifest.evaluation_sets):
                start = start.model_copy(update={"answers": study.without_seen(start.answers)})
                study = replace(study, starting_model=start)
        for run in manifest.runs:
            try:
                if self.record_path(run).exists():
                    study.add(self._read_record(run, study))
                elif self.failure_path(run).exists():
                    study.failures[run] = _read(self.failure_path(run), Failure).message
            except DamagedFile as error:
                study.problems.append(f"{error}, so its run counts as missing.")
        return study

    def records_of(self, variant: str, seed: int) -> Iterator[RunRecord]:
        """Yield every stored record of this variant and seed, whatever its config and data."""
        records = self._read_records(f"{_label(variant)}-seed{seed}-*")
        return (record for record in records if record.run.variant == variant)

    def assumed_hashes(self, hashes: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
        """Find the value of `StudyManifest.assumed_hashes`. What was once assumed is kept.

        Args:
            hashes: The role and the current value of each hash of the user's code and files.
        """
        stored = _read_optional(self.manifest_path, StudyManifest, [])
        records = list(self._read_records("*")) if hashes else []
        assumed = older_formats.hashes_to_assume(records, hashes)
        return assumed | (stored.assumed_hashes if stored else {})

    def _read_records(self, pattern: str) -> Iterator[RunRecord]:
        for path in sorted((self.path / "records").glob(f"{pattern}.json")):
            with suppress(DamagedFile):
                yield _read(path, RunRecord)

    def _read_record(self, run: StudyRun, study: Study) -> RunRecord:
        path = self.record_path(run)
        record = _read(path, RunRecord)
        if _file_name(record.run) != _file_name(run):
            raise DamagedFile(f"{path} is the record of another run")
        if not study.is_answered_by(record.answers, study.manifest.sets_of(run)):
            raise DamagedFile(f"{path} does not answer the study's questions")
        # A wider tuning grid gives the same config another `setting`.
        return record.model_copy(update={"run": run})


def _label(variant: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", variant)[:60].strip("-") or "variant"


def _file_name(run: StudyRun) -> str:
    """A readable name that is safe whatever the variant is called, and unique to the run."""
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


def _read(path: Path, kind: type[StoredFile]) -> StoredFile:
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
        return older_formats.convert(kind, content, version)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "content"
        raise DamagedFile(f"{path} is damaged ({place}: {first['msg']})") from None


def _read_essential(path: Path, kind: type[StoredFile]) -> StoredFile:
    try:
        return _read(path, kind)
    except DamagedFile as error:
        raise UserError(
            f"{error}. Restore it, or delete it and run `qafeatures study` again, which keeps "
            "the finished runs."
        ) from None


def _read_optional(path: Path, kind: type[StoredFile], problems: list[str]) -> StoredFile | None:
    """Read a file that the study can do without. If it is damaged, add to `problems`."""
    try:
        return _read(path, kind) if path.exists() else None
    except DamagedFile as error:
        problems.append(f"{error}, so the report goes without it.")
        return None
