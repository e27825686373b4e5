"""`qafeatures.adapt`: judges the ways to adapt a reader on the same folds, and keeps the best."""

import html
import importlib.util
import math
import os
import subprocess
import sys
import tempfile
import warnings
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from qafeatures.adaptation.judging import HeldOutAnswers, Method, cross_validate, untouched_answers
from qafeatures.corpus import Data, Example, LabelledData, read_labelled
from qafeatures.corpus.example import quote
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.corpus.precomputed import require_features
from qafeatures.errors import MissingPiece, UserError, check_choice, check_count
from qafeatures.evaluation.folds import Folds
from qafeatures.evaluation.intervals import ALPHA
from qafeatures.features.kept_code import remember_own
from qafeatures.files import require_unused, whole_folder
from qafeatures.loading import load_reader
from qafeatures.results import Result, Row, html_table
from qafeatures.runtime.calibration import Calibration
from qafeatures.runtime.manifest import MANIFEST_FILE, copy_export
from qafeatures.runtime.reader import Reader

METHODS = ("auto", "calibrate", "fine-tune")
#: Fewer questions with an answer say too little of a calibration.
FEWEST_QUESTIONS = 30
#: The precision at which the table shows the share of answered questions, if none was asked for.
_USUAL_PRECISION = 0.9
_UNTOUCHED = "untouched"
#: A program that deletes a folder as soon as its standard input has a line, or is closed.
_WATCHER = """
import shutil, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sys.stdin.readline()
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class PrecisionWarning(UserWarning):
    """The precision that was asked for cannot be assured, so the reader does not abstain for it."""


@dataclass(frozen=True, repr=False)
class Adaptation(Result):
    """What `adapt` found, and the reader that it kept."""

    #: The adapted reader. Its files are temporary, so `save` it to keep it.
    reader: Reader
    #: What was left out, and whatever else the command prints to standard error.
    notes: list[str]
    #: Why the reader has no threshold for the precision that was asked for, or None.
    shortfall: str | None
    _rows: list[Row]
    #: The lines that come before the table, and after it.
    _heading: str
    _conclusions: list[str]
    #: The precision that the rows' `coverage` is for.
    _precision: float

    @property
    def rows(self) -> list[Row]:
        """One row for the untouched reader, and then one for each method.

        Each has `method`, `f1`, `calibration_error`, `coverage` (the share of the questions that
        are answered at the precision) and `kept`. A method's `gain` in F1, with its 95% interval
        from `low` to `high`, is over the row that `baseline` names: the best one before it.
        """
        return [dict(row) for row in self._rows]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Export the reader to a new or empty folder, which `qafeatures.load` then takes."""
        assert self.reader.calibration
        target = Path(folder).expanduser()
        _export(self.reader, self.reader.calibration, self.reader.fingerprint, target)
        remember_own(target)

    def summary(self) -> str:
        """The table and what follows from it, without the notes."""
        coverage = f"Answered at {100 * self._precision:g}% precision"
        width = max(len(row["method"]) for row in self._rows)
        lines = [self._heading, f"{'':{width}}     F1  Calibration error  {coverage}"]
        for row in self._rows:
            lines.append(f"{row['method'].capitalize():{width}}  {row['f1']:5.1f}")
            if (error := row["calibration_error"]) is not None:
                lines[-1] += f"  {error:17.3f}  {row['coverage']:{len(coverage)}.0%}"
        return "\n".join([*lines, *self._conclusions])

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *self._remarks()])

    def _repr_html_(self) -> str:
        texts = self._heading, *self._conclusions, *self._remarks()
        heading, *rest = (f"<p>{html.escape(text)}</p>" for text in texts)
        return "".join([heading, html_table(self._rows), *rest])

    def _remarks(self) -> list[str]:
        return [f"note: {note}" for note in (*self.notes, self.shortfall) if note]


def adapt(
    data: Data | LabelledData,
    model: str | os.PathLike[str] | Reader = "squad1",
    *,
    method: str = "auto",
    precision: float | None = None,
    threads: int | None = None,
    include_package: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> Adaptation:
    """Adapt a reader to your own labelled questions.

    Each method is judged by five-fold cross-validation, grouped by document. Questions that the
    model was trained on are left out.

    Args:
        data: At least 30 questions with an answer: a path, a list of dicts, a DataFrame or a
            `datasets.Dataset`.
        model: The reader to start from: whatever `qafeatures.load` takes, or what it returned.
        method: "calibrate" keeps the weights and fits their confidence, which needs no PyTorch.
            "fine-tune" trains the weights first. "auto" tries both, and keeps the tuned weights
            only if the 95% interval of their gain in F1 is above zero.
        precision: Make the reader abstain so that this share of its answers is right, such as 0.9.
            If the questions cannot assure that, there is a warning, and no such threshold.
        threads: How many threads to compute with.
        include_package: Packages of your own whose code a model may run, if it is yet to be loaded.
        columns: The data's column for each role, where the guess is wrong.
        sheet: Which sheet of a workbook to read.

    Returns:
        The table as `rows`, the adapted `reader`, and `save(folder)`, which exports it.

    Example:
        >>> better = qafeatures.adapt("sample_data/sheet.csv", method="calibrate")
        >>> better.reader(question="Who rowed?", context="Ann Lee rowed home.")["answer"]
        'Ann Lee'
        >>> better.save("my-reader")
    """
    check_choice("method", method, METHODS)
    if precision is not None and not 0 < precision <= 1:
        raise UserError(f"The precision is a share such as 0.9, not {precision:g}.")
    if threads is not None:
        check_count("threads", threads)
    if method != "calibrate" and not all(map(importlib.util.find_spec, ("allennlp", "onnxscript"))):
        raise MissingPiece(
            "Fine-tuning needs the training stack. Run `qafeatures setup`, or add --calibrate-only "
            '(in Python, method="calibrate").'
        )
    labelled = read_labelled(data, columns, sheet)
    if (count := _count_answerable(labelled.examples)) < FEWEST_QUESTIONS:
        raise UserError(
            f"Adapting takes at least {FEWEST_QUESTIONS} questions with an answer, and "
            f"{labelled.name} has {count}."
        )

    shown = precision or _USUAL_PRECISION
    scratch = _Scratch()
    with tempfile.TemporaryDirectory(dir=scratch.path, ignore_cleanup_errors=True) as work:
        if isinstance(model, Reader):
            name, start = "the model", model
        else:
            name = os.fspath(model)
            start = _load(model, method, threads, include_package, Path(work))
        examples, notes = _new_questions(labelled, start, name)
        if start.calibration and start.calibration.by_confidence and not precision:
            notes.append(f"The threshold of {name} is not kept. Ask for a precision to choose one.")
        folds = Folds(examples)
        methods = _methods(method, start, len(examples), threads, Path(work))
        fitted_on = f"{len(examples):,} questions of {Path(labelled.name).name}"
        answers = {_UNTOUCHED: untouched_answers(start, examples)}
        notes += sorted({x["warning"] for x in answers[_UNTOUCHED].lines if "warning" in x})
        for each in methods:
            answers[each.name] = cross_validate(each, folds, start.calibration, fitted_on)
        rows = _compare(answers, folds, shown)
        kept = next(each for each, row in zip(methods, rows[1:], strict=True) if row["kept"])
        final, shortfall = _abstaining_for(precision, answers[kept.name])
        assert final.calibration
        fingerprint = start.fingerprint | Fingerprint.of(examples)
        _export(kept.fit(examples), final.calibration, fingerprint, scratch.path / "reader")

    reader = Reader(scratch.path / "reader", threads or start.threads, start.packages)
    weakref.finalize(reader, scratch.delete)
    if shortfall:
        warnings.warn(shortfall, PrecisionWarning, stacklevel=2)
    conclusions = [*_describe_choice(rows), *_describe_abstaining(final)]
    return Adaptation(reader, notes, shortfall, rows, _describe_folds(folds), conclusions, shown)


@dataclass
class Calibrating:
    """The method that keeps the starting reader's weights."""

    start: Reader
    name: str = "calibrated"

    def fit(self, examples: Sequence[Example]) -> Reader:
        return self.start


def _load(
    model: str | os.PathLike[str],
    method: str,
    threads: int | None,
    include_package: str | Sequence[str],
    work: Path,
) -> Reader:
    """The starting reader. Unless it is only calibrated, it has the weights that can be trained."""
    packages = [include_package] if isinstance(include_package, str) else include_package
    if method == "calibrate":
        return load_reader(model, threads, packages)
    from qafeatures.adaptation.tuning import load_trainable

    return load_trainable(model, threads, packages, work)


def _methods(
    method: str, start: Reader, questions: int, threads: int | None, work: Path
) -> list[Method]:
    """The methods to judge, starting with the one that changes the reader least."""
    methods: list[Method] = []
    if method in ("auto", "calibrate"):
        methods.append(Calibrating(start))
    if method in ("auto", "fine-tune"):
        from qafeatures.adaptation.tuning import FineTuning

        methods.append(FineTuning(start, questions, work, threads))
    return methods


def _new_questions(data: LabelledData, start: Reader, name: str) -> tuple[list[Example], list[str]]:
    """The questions that the starting reader has not learnt from, and notes on the others."""
    require_features(data.examples, start.precomputed, data.name)
    examples = [example for example in data.examples if example not in start.fingerprint]
    notes = list(data.notes)
    if seen := len(data.examples) - len(examples):
        share = f"{seen:,} of the {len(data.examples):,} questions"
        if _count_answerable(examples) < FEWEST_QUESTIONS:
            raise UserError(
                f"{name} was trained on {share} in {data.name}, so they cannot judge it. Give it "
                f"at least {FEWEST_QUESTIONS} new questions with an answer, or start from a reader "
                "that has not seen these."
            )
        notes.append(f"{share} are left out, since {name} was trained on them.")
    if rejected := [example for example in examples if example.rejection]:
        notes.append(
            f"Questions that are scored but cannot be trained on: {len(rejected):,}, such as "
            f"{quote(rejected[0].id)}. `qafeatures check` says why."
        )
    return examples, notes


def _count_answerable(examples: Sequence[Example]) -> int:
    return sum(bool(example.label and not example.rejection) for example in examples)


def _compare(answers: Mapping[str, HeldOutAnswers], folds: Folds, precision: float) -> list[Row]:
    """The table. The first method is kept, unless a later one surely beats the best before it."""
    rows, best = [], _UNTOUCHED
    for name, held_out in answers.items():
        row: Row = {"method": name, "f1": float(held_out.f1s.mean())}
        row |= dict.fromkeys(("baseline", "gain", "low", "high", "calibration_error", "coverage"))
        if name != _UNTOUCHED:
            gain = folds.gain(held_out.f1s, answers[best].f1s, ALPHA)
            row |= {"baseline": best, **gain.to_json("gain")}
            if best == _UNTOUCHED or gain.low > 0:
                best = name
        if held_out.calibration:
            cut = held_out.cut_for(precision)
            row["calibration_error"] = held_out.calibration_error
            row["coverage"] = cut.coverage if cut else 0.0
        rows.append(row)
    return [row | {"kept": row["method"] == best} for row in rows]


def _abstaining_for(
    precision: float | None, answers: HeldOutAnswers
) -> tuple[HeldOutAnswers, str | None]:
    """The answers under the threshold that assures `precision`, and None.

    If no threshold does, the answers as they are, and a message that says so.
    """
    if precision is None:
        return answers, None
    if not (cut := answers.cut_for(precision)):
        most = math.floor(100 * max(answers.assured_precisions.values(), default=0)) / 100
        return answers, (
            f"A precision of {precision:g} cannot be reached, so the reader has no threshold for "
            f"it. The most that these questions can vouch for is {most:g}."
        )
    assert answers.calibration
    threshold = 1 - cut.confidence
    strict = answers.calibration.model_copy(update={"by_confidence": True, "threshold": threshold})
    lines = [
        line | {"no_answer_probability": 1 - (line["confidence"] or 0)}
        if "answer" in line
        else line
        for line in answers.lines
    ]
    return replace(answers, lines=lines, thresholds=threshold, calibration=strict), None


def _export(
    weights: Reader, calibration: Calibration, fingerprint: Fingerprint, target: Path
) -> None:
    """Copy a reader's export to `target`, with this calibration and fingerprint for its own."""
    require_unused(target)
    with whole_folder(target, MANIFEST_FILE) as folder:
        copy_export(weights.folder, folder)
        calibration.write(folder)
        fingerprint.write(folder)


def _describe_folds(folds: Folds) -> str:
    documents = {example.document for example in folds.examples}
    passages = {example.passage for example in folds.examples}
    units = "documents"
    if folds.unit != "article" or len(documents) == len(passages):
        units = "passages, for want of five titled documents"
    return f"{len(folds.examples):,} questions, in {len(folds.places)} folds of {units}:"


def _describe_choice(rows: Sequence[Row]) -> Iterator[str]:
    for row in rows[1:]:
        if row["baseline"] == _UNTOUCHED and not row["gain"]:  # as calibrating often leaves it
            continue
        interval = "too few documents for an interval"
        if row["low"] is not None:
            interval = f"a 95% interval of [{row['low']:+.1f}, {row['high']:+.1f}]"
        yield (
            f"The {row['method']} reader's F1 differs from the {row['baseline']} one's by "
            f"{row['gain']:+.1f}, with {interval}."
        )
    if len(rows) > 2:
        yield f"The {next(row['method'] for row in rows if row['kept'])} reader is kept."


def _describe_abstaining(answers: HeldOutAnswers) -> Iterator[str]:
    calibration = answers.calibration
    if calibration and calibration.by_confidence and calibration.threshold is not None:
        rights = answers.given_are_right
        yield (
            f"It abstains below a confidence of {1 - calibration.threshold:.2f}, and so answered "
            f"{len(rights) / len(answers.lines):.0%} of the questions, "
            f"{sum(rights) / max(len(rights), 1):.0%} of them rightly, for an F1 of "
            f"{answers.f1s.mean():.1f}."
        )


class _Scratch:
    """A temporary folder that goes with this object, or with this process even if that is killed.

    A killed process cannot tidy up, so a small second one does. It waits on a pipe, which the
    system closes however this process ends.
    """

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="qafeatures-adapt-"))
        watcher = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHER, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # so that a signal to this process's group spares it
        )
        self._finalizer = weakref.finalize(self, watcher.communicate, b"\n")

    def delete(self) -> None:
        self._finalizer()
