"""`qafeatures.adapt`: tries the ways to adapt a reader on the same folds, and keeps the best."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from more_itertools import always_iterable

from qafeatures.adaptation.abstaining import HeldOutAnswers, calibrated_answers, needs_threshold
from qafeatures.adaptation.calibrating import in_its_sentence, on_another_subject
from qafeatures.adaptation.choosing import choose, optimism
from qafeatures.adaptation.methods import (
    Correcting,
    Trial,
    TuningRace,
    quick_library,
    untouched,
)
from qafeatures.adaptation.report import (
    Adaptation,
    describe_features,
    describe_folds,
    export,
    table,
)
from qafeatures.corpus import Data, Example, LabelledData, read_labelled
from qafeatures.corpus.example import quote
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.corpus.precomputed import require_features
from qafeatures.correcting.candidates import CandidateTable, candidates_of_reader
from qafeatures.correcting.texts import Texts, TextSettings, usable_features
from qafeatures.errors import MissingPiece, SetupError, UserError, check_choice, check_count
from qafeatures.evaluation.folds import Folds
from qafeatures.evaluation.intervals import ALPHA, Estimate, mean_score
from qafeatures.features.base import FeatureError
from qafeatures.features.function import FunctionFeature
from qafeatures.features.given import make_features, named_files
from qafeatures.features.kept_code import code_from, keep_function
from qafeatures.loading import load_reader
from qafeatures.runtime.reader import Reader

METHODS = ("auto", "correct", "fine-tune", "calibrate")
#: With fewer answerable questions than this, the methods cannot be compared.
FEWEST_QUESTIONS = 30
#: The precision for which the share of answered questions is given, if none was asked for.
_USUAL_PRECISION = 0.9
#: Before any fitting, features are checked on about this many questions, each with a wrong passage.
_TRIED_ELSEWHERE = 20
_NO_STACK = "Fine-tuning needs the training stack, which `qafeatures setup` installs."
#: A program that deletes a folder as soon as its standard input has a line, or is closed.
_WATCHER = """
import shutil, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sys.stdin.readline()
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class PrecisionWarning(UserWarning):
    """The precision that was asked for cannot be assured, so the reader does not abstain for it."""


def adapt(
    data: Data | LabelledData,
    model: str | os.PathLike[str] | Reader = "squad1",
    features: Sequence[Callable | str | Path] | None = None,
    *,
    method: str = "auto",
    precision: float | None = None,
    threads: int | None = None,
    include_package: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> Adaptation:
    """Make a better reader from your own labelled questions and features.

    It compares the untouched reader with corrections and with fine-tuning, each without and with
    the features, by five-fold cross-validation over documents. It keeps the best, unless none is
    likely to beat the untouched reader, and calibrates its confidence. Questions that the model was
    trained on are left out.

    Args:
        data: At least 30 questions with an answer: a path, a list of dicts, a DataFrame or a
            `datasets.Dataset`.
        model: The reader to start from: whatever `qafeatures.load` takes, or what it returned.
        features: Functions, names in the library, "module:function" references or `.py` files. By
            default a correction tries the library's quick features, and with an empty list none.
        method: "correct" fits a small model that reorders the reader's candidates, which takes
            seconds and needs no PyTorch. "fine-tune" trains the reader's weights, and keeps them
            even if they do not beat the starting reader. "auto" tries both, or only the first where
            the second cannot run. "calibrate" changes nothing but the reader's confidence and its
            threshold.
        precision: Make the reader abstain so that this share of its answers is right, such as 0.9.
            If the questions cannot assure that, there is a warning, and no such threshold.
        threads: How many threads to compute with.
        include_package: Packages of your own whose code a model may run, if it is yet to be loaded.
        columns: The data's column for each role, where the guess is wrong.
        sheet: Which sheet of a workbook to read.

    Returns:
        The table as `rows`, the adapted `reader`, its `expected_f1`, and `save(folder)`, which
        exports it.

    Example:
        better = qafeatures.adapt(
            "sample_data/chats.json", features=["sample_data/chat_features.py"], method="correct"
        )
        better.reader(question="Who rowed?", context="ann: i rowed home")
        better.save("my-reader")
    """
    _check_arguments(method, precision, threads, features)
    given = None if features is None else [x.from_its_file() for x in make_features(features)]
    labelled = read_labelled(data, columns, sheet)
    if (count := _count_answerable(labelled.examples)) < FEWEST_QUESTIONS:
        raise UserError(
            f"Adapting takes at least {FEWEST_QUESTIONS} questions with an answer, and "
            f"{labelled.name} has {count}."
        )

    scratch = _Scratch()
    with tempfile.TemporaryDirectory(dir=scratch.path, ignore_cleanup_errors=True) as folder:
        work = Path(folder)
        for feature in given or ():  # so that an edit during the run cannot reach the reader
            if feature.code:
                keep_function(feature, work)
        packages = [*always_iterable(include_package), *named_files(given or ())]
        name = "the model" if isinstance(model, Reader) else os.fspath(model)
        start = _load(model, method, threads, packages, work)
        _check_features(given or [], start, labelled.examples)
        places, notes = _new_questions(labelled, start, name)
        if start.calibration and start.calibration.by_confidence and not precision:
            notes.append(f"The threshold of {name} is not kept. Ask for a precision to choose one.")
        if method in ("auto", "fine-tune") and (obstacle := _obstacle_to_tuning(start)):
            if method == "fine-tune":
                raise SetupError(obstacle)
            method = "correct"
            notes.append(f"Only corrections were tried. {obstacle}")

        folds = Folds([labelled.examples[place] for place in places])
        fitted_on = f"{len(places):,} questions of {Path(labelled.name).name}"
        trials = _Trials(start, folds, fitted_on, given, threads, work)
        kept = trials.run(method, candidates_of_reader(start, labelled, name).take(places))
        answers = trials.calibrated(kept)
        used = {name for trial in trials.all for name in trial.features}
        if constant := [each.name for each in given or () if each.name not in used]:
            notes.append(f"These features give every word the same value: {', '.join(constant)}.")
        if kept.rate and start.manifest.second_stage:
            notes.append(
                f"Only the first stage of {name} was fine-tuned, and it now answers alone."
            )
        notes += sorted({line["warning"] for line in answers.lines if "warning" in line})
        strict = answers.abstaining_for(precision) if precision else answers
        fingerprint = start.fingerprint | Fingerprint.of(folds.examples)
        final = kept.final()
        with code_from(work):
            export(final, (strict or answers).calibration, fingerprint, scratch.path / "reader")
        rows = table(trials.all, kept, folds)

    reader = Reader(scratch.path / "reader", threads or start.threads, start.packages)
    weakref.finalize(reader, scratch.delete)
    shortfall = None
    if not strict:
        shortfall = (
            f"A precision of {precision:g} cannot be reached, so the reader has no threshold for "
            f"it. The most that these questions can vouch for is {answers.most_precision:g}."
        )
        warnings.warn(shortfall, PrecisionWarning, stacklevel=2)
    expected = trials.expected_f1(kept, strict or answers)
    cut = answers.cut_for(precision or _USUAL_PRECISION)
    conclusions = [
        *describe_features(trials.all, folds, "The library's" if given is None else "Your"),
        *_describe_reader(kept is trials.all[0], expected, strict or answers),
    ]
    return Adaptation(
        reader,
        expected,
        answers.calibration_error,
        cut.coverage if cut else 0.0,
        notes,
        shortfall,
        rows,
        describe_folds(folds),
        conclusions,
    )


class _Trials:
    """The trials of one call of `adapt`. Its arguments are that call's, or follow from them."""

    def __init__(
        self,
        start: Reader,
        folds: Folds,
        fitted_on: str,
        features: Sequence[FunctionFeature] | None,
        threads: int | None,
        work: Path,
    ) -> None:
        self._start, self._folds, self._fitted_on = start, folds, fitted_on
        self._features, self._threads, self._work = features, threads, work
        #: The untouched reader comes first.
        self.all: list[Trial] = []
        self._eligible: list[Trial] = []
        self.calibrated = cache(self._calibrate)

    def run(self, method: str, candidates: CandidateTable) -> Trial:
        """Try what `method` stands for, and return the trial to keep."""
        self.all = [base := untouched(self._start, candidates)]
        if method == "calibrate" or (
            method != "fine-tune" and needs_threshold(self._start, self._folds.examples)
        ):
            self.all.append(calibrated := replace(base, name="calibrated"))
            calibrated.f1s = self.calibrated(calibrated).f1s
        if method != "calibrate":
            features = quick_library() if self._features is None else self._features
            correcting = Correcting(self._start, self._folds, features)
            if method != "fine-tune":
                self.all += correcting.of_start(base, candidates)
            if method != "correct":
                rival = max(self.all, key=lambda x: x.f1s.mean()) if method == "auto" else None
                self.all += self._fine_tune(correcting, rival)
        may_stay = method in ("auto", "correct")
        self._eligible = self.all if may_stay else self.all[1:]
        return choose(self._eligible, self._folds, base if may_stay else None)

    def expected_f1(self, kept: Trial, answers: HeldOutAnswers) -> Estimate:
        """The F1 of the kept trial's final `answers`, less the luck in its having been chosen."""
        luck = 0 if kept is self.all[0] else optimism(kept, self._eligible, self._folds)
        found = mean_score(answers.f1s, self._folds.units, ALPHA)
        return Estimate(float(answers.f1s.mean()) - luck, found.low - luck, found.high - luck)

    def _fine_tune(self, correcting: Correcting, rival: Trial | None) -> list[Trial]:
        from qafeatures.adaptation.tuning import FineTuning

        tuning = FineTuning(self._start, len(self._folds.examples), self._work, self._threads)
        race = TuningRace(tuning, self._folds, self._features or (), rival)
        trials = race.run()
        if finished := [trial for trial in trials if trial.is_complete]:
            best = choose(finished, self._folds)
            trials.append(correcting.of_tuned(best, race.candidates(best)))
        return trials

    def _calibrate(self, trial: Trial) -> HeldOutAnswers:
        """A trial's calibrated answers.

        The untouched reader gets no new threshold, since that is what the trial "calibrated" adds.
        """
        start, folds = self._start.calibration, self._folds
        threshold = trial is not self.all[0] and needs_threshold(trial.readers[0], folds.examples)
        return calibrated_answers(trial.readers, folds, start, self._fitted_on, threshold)


def _check_arguments(
    method: str, precision: float | None, threads: int | None, features: object
) -> None:
    check_choice("method", method, METHODS)
    if precision is not None and not 0 < precision <= 1:
        raise UserError(f"The precision is a share such as 0.9, not {precision:g}.")
    if threads is not None:
        check_count("threads", threads)
    if method == "calibrate" and features:
        raise UserError("Calibrating uses no features. Choose the method correct, or auto.")
    if method == "fine-tune" and not _has_training_stack():
        raise MissingPiece(f"{_NO_STACK} The method correct does without it.")


def _check_features(
    features: Sequence[FunctionFeature], start: Reader, examples: Sequence[Example]
) -> None:
    """Refuse now what would otherwise fail, or mislead, after all the work."""
    text, files = start.manifest.text, {each.label: each.file for each in features}
    if twin := next((each for each in features if each.file != files[each.label]), None):
        raise UserError(
            f"Both {twin.file} and {files[twin.label]} would be stored as {twin.reference}. "
            "Rename one of the files."
        )
    usable_features(features, settings := TextSettings.of(text))
    tagged = next((feature for feature in features if feature.layers), None)
    if tagged and (start.manifest.own.annotator or text.annotator.get("type") != "spacy"):
        raise UserError(
            f"{tagged} needs spaCy's tags, but this reader has another annotator. Leave that "
            "feature out, or add it to the reader's config and train again."
        )
    if features:
        sound = [example for example in examples if not example.error]
        moved = on_another_subject(sound[:: 1 + len(sound) // _TRIED_ELSEWHERE], sound)
        texts = Texts(list(map(in_its_sentence, moved)), settings, cached=False)
        texts.annotate(features)
        try:
            for feature in features:
                texts.values(feature)
        except FeatureError as error:
            raise FeatureError(
                f"{error} A reader is also asked about texts that have nothing to do with the "
                "question, as here, so a feature must give values for any text."
            ) from error


def _has_training_stack() -> bool:
    return all(map(importlib.util.find_spec, ("allennlp", "onnxscript")))


def _obstacle_to_tuning(start: Reader) -> str | None:
    if not _has_training_stack():
        return _NO_STACK
    from qafeatures.adaptation.tuning import why_not_tunable

    return why_not_tunable(start)


def _load(
    model: str | os.PathLike[str] | Reader,
    method: str,
    threads: int | None,
    packages: Sequence[str],
    work: Path,
) -> Reader:
    """The starting reader. If it may be fine-tuned, it has the weights that can be trained."""
    if isinstance(model, Reader):
        return model
    if method in ("correct", "calibrate") or not _has_training_stack():
        return load_reader(model, threads, packages)
    from qafeatures.adaptation.tuning import load_trainable

    return load_trainable(model, threads, packages, work)


def _new_questions(data: LabelledData, start: Reader, name: str) -> tuple[list[int], list[str]]:
    """The places of the questions that the start has not learnt from, and notes on the others."""
    require_features(data.examples, start.precomputed, data.name)
    places = [n for n, example in enumerate(data.examples) if example not in start.fingerprint]
    examples = [data.examples[place] for place in places]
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
    return places, notes


def _count_answerable(examples: Sequence[Example]) -> int:
    return sum(bool(example.label and not example.rejection) for example in examples)


def _describe_reader(
    is_untouched: bool, expected: Estimate, answers: HeldOutAnswers
) -> Iterator[str]:
    if is_untouched:
        yield "Nothing is likely to beat the untouched reader, so only its confidence is refitted."
    ends = f" [{max(expected.low, 0):.1f}, {expected.high:.1f}]" * expected.has_interval
    yield f"Expect about {expected.value:.1f} F1{ends} on new documents like these."
    calibration = answers.calibration
    if (error := answers.calibration_error) is not None:
        yield f"The reader's confidence has a calibration error of {error:.3f}."
    if calibration.by_confidence and calibration.threshold is not None:
        rights = answers.given_are_right
        yield (
            f"It abstains below a confidence of {1 - calibration.threshold:.2f}, and so answered "
            f"{len(rights) / len(answers.lines):.0%} of the questions, "
            f"{sum(rights) / max(len(rights), 1):.0%} of them rightly."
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
