"""What `adapt` returns: the table of its trials, what follows from it, and the kept reader."""

import html
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qafeatures.adaptation.calibrating import BLANK_CALIBRATION
from qafeatures.adaptation.methods import Trial
from qafeatures.archive_format import CORRECTIONS
from qafeatures.corpus import Example
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.evaluation.folds import Folds
from qafeatures.evaluation.intervals import ALPHA, Estimate
from qafeatures.features.kept_code import remember_own
from qafeatures.files import require_unused, whole_folder
from qafeatures.pages.wording import counted, interval, signed
from qafeatures.results import Result, Row, html_table
from qafeatures.runtime.calibration import Calibration
from qafeatures.runtime.correction.correction import copy_corrections
from qafeatures.runtime.manifest import (
    COMPACT_VECTORS,
    MANIFEST_FILE,
    SECOND_STAGE,
    LinkedVectors,
    copy_export,
    part_path,
)
from qafeatures.runtime.reader import Reader

#: A trial's speed is measured on this many questions, or for this many seconds if that is sooner.
_TIMED_QUESTIONS, _TIMED_SECONDS = 30, 0.3


@dataclass(frozen=True, repr=False)
class Adaptation(Result):
    """What `adapt` found, and the reader that it kept."""

    #: The adapted reader. Its files are temporary, so `save` it to keep it.
    reader: Reader
    #: The F1 to expect from it on new documents like yours. It is the kept method's held-out F1,
    #: less what choosing the best of several methods may have added by luck.
    expected_f1: Estimate
    #: The mean gap between its confidence and its accuracy, on held-out questions.
    calibration_error: float | None
    #: The share of the questions that it can answer at the precision that was asked for, or at 0.9.
    coverage: float
    #: What was left out, and whatever else the command prints to standard error.
    notes: list[str]
    #: Why the reader has no threshold for the precision that was asked for, or None.
    shortfall: str | None
    _rows: list[Row]
    #: The line that comes before the table, and those after it.
    _heading: str
    _conclusions: list[str]

    @property
    def rows(self) -> list[Row]:
        """One row for the untouched reader, and then one for each method.

        Each has its `method`, its held-out `f1`, and its `gain` over the untouched reader, with a
        95% interval from `low` to `high`. A method that was dropped early has no `f1`, and its gain
        is on its first `folds` alone. The other keys are `milliseconds` for an answer, `megabytes`
        on disk, the names of the added `features`, any learning `rate`, and `kept`.
        """
        return [dict(row) for row in self._rows]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Export the reader to a new or empty folder, which `qafeatures.load` then takes.

        Each feature that it uses must be in a `.py` file, of which the reader keeps a copy.
        """
        assert self.reader.calibration
        for feature in self.reader.functions:
            feature.require_file("A saved reader")
        target = Path(folder).expanduser()
        export(self.reader, self.reader.calibration, self.reader.fingerprint, target)
        remember_own(target)

    def summary(self) -> str:
        """The table and what follows from it, without the notes."""
        width = max(len(row["method"]) for row in self._rows)
        lines = [self._heading, f"{'':{width}}     F1   Gain  95% interval       ms      MB"]
        for row in self._rows:
            f1 = "" if row["f1"] is None else f"{row['f1']:.1f}"
            gain = "" if row["gain"] is None else signed(row["gain"], 1)
            ends = "" if row["low"] is None else interval(row["low"], row["high"], 1)
            fate = f"dropped after {counted(row['folds'], 'fold')}" * (row["f1"] is None)
            costs = f"{row['milliseconds']:5.1f}  {row['megabytes']:6.1f}"
            line = f"{row['method']:{width}}  {f1:>5}  {gain:>5}  {ends:14}  {costs}"
            lines.append(f"{line}  {'kept' if row['kept'] else fate}".rstrip())
        return "\n".join([*lines, *self._conclusions])

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *self._remarks()])

    def _repr_html_(self) -> str:
        texts = self._heading, *self._conclusions, *self._remarks()
        heading, *rest = (f"<p>{html.escape(text)}</p>" for text in texts)
        shown = [{k: v for k, v in x.items() if k not in ("features", "rate")} for x in self._rows]
        return "".join([heading, html_table(shown), *rest])

    def _remarks(self) -> list[str]:
        return [f"note: {note}" for note in (*self.notes, self.shortfall) if note]


def export(reader: Reader, calibration: Calibration, fingerprint: Fingerprint, to: Path) -> None:
    """Write a reader, with all its corrections, and with this calibration and fingerprint."""
    require_unused(to)
    with whole_folder(to, MANIFEST_FILE) as folder:
        copy_export(reader.folder, folder)
        copied = copy_corrections(reader.folder, folder)
        for correction in reader.corrections[copied:]:
            correction.write(folder)
        calibration.model_copy(update={"corrections": len(reader.corrections)}).write(folder)
        fingerprint.write(folder)


def table(trials: Sequence[Trial], kept: Trial, folds: Folds) -> list[Row]:
    """`Adaptation.rows`. The first trial is the untouched reader."""
    sound = [example for example in folds.examples if not example.error]
    timed = sound[len(sound) // 2 :][:_TIMED_QUESTIONS]
    rows = []
    for trial in trials:
        row: Row = {"method": trial.name, "f1": float(trial.f1s.mean())}
        row |= folds.gain(trial.f1s, trials[0].f1s, ALPHA, trial.folds).to_json("gain")
        if trial is trials[0]:
            row |= dict.fromkeys(("gain", "low", "high"))
        if not trial.is_complete:
            row["f1"] = None
        reader = trial.readers[0]
        row |= {"milliseconds": _milliseconds(reader, timed), "megabytes": _megabytes(reader)}
        row |= {"folds": len(trial.folds), "features": trial.features, "rate": trial.rate}
        rows.append(row | {"kept": trial is kept})
    return rows


def _milliseconds(reader: Reader, examples: Sequence[Example]) -> float:
    """The median time of one answer. A blank calibration takes as long as the real one will."""
    reader = reader.with_calibration(BLANK_CALIBRATION)
    times: list[float] = []
    # On one thread, CPU time is the same thing, but unaffected by other programs.
    clock = time.process_time if reader.threads == 1 else time.perf_counter
    for example in examples:
        began = clock()
        next(reader.answer([example]))
        times.append(clock() - began)
        if sum(times) > _TIMED_SECONDS and len(times) >= 5:
            break
    return 1000 * float(np.median(times))


def _megabytes(reader: Reader) -> float:
    """The reader's size once it is saved, including the parts that the shipped readers share."""
    folder, vectors = reader.folder, reader.manifest.vectors
    files = {x for x in folder.rglob("*") if not x.is_relative_to(folder / CORRECTIONS)}
    if reader.manifest.second_stage:
        files.update(part_path(folder, SECOND_STAGE).rglob("*"))
    if isinstance(vectors, LinkedVectors) and vectors.compact:
        files.add(part_path(folder, COMPACT_VECTORS))
    weights = sum(correction.weights.nbytes for correction in reader.corrections)
    return (sum(file.stat().st_size for file in files if file.is_file()) + weights) / 1e6


def describe_folds(folds: Folds) -> str:
    """The line above the table."""
    questions, units = len(folds.examples), int(folds.units.max()) + 1
    if folds.unit == "passage":
        return f"{questions:,} questions in five folds of passages, for want of five documents:"
    return f"{questions:,} questions on {units:,} documents, in five folds:"


def describe_features(trials: Sequence[Trial], folds: Folds, whose: str) -> Iterator[str]:
    """What the features added to the best correction, and to fine-tuning at the same rate."""

    def added(by_features: Trial, plain: Trial) -> str:
        shared = min(by_features.folds, plain.folds, key=len)
        gain = folds.gain(by_features.f1s, plain.f1s, ALPHA, shared)
        ends = f" {interval(gain.low, gain.high, 1)}" * gain.has_interval
        return f"{signed(gain.value, 1)} F1{ends}"

    def best(rate: float | None, has_features: bool) -> Trial | None:
        found = [x for x in trials if x.rate == rate and bool(x.features) == has_features]
        if rate:  # the correction of the tuned weights comes later, and is no part of this
            return next((x for x in found if not x.readers[0].corrections), None)
        return max(found, key=lambda trial: trial.f1s.mean(), default=None)

    parts = []
    for rate in dict.fromkeys(trial.rate for trial in trials):
        if (by_features := best(rate, True)) and (plain := best(rate, False)):
            parts.append(
                f"{added(by_features, plain)} to {'fine-tuning' if rate else 'a correction'}"
            )
    if parts:
        yield f"{whose} features added {', and '.join(parts)}."
