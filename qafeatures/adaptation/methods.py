"""The ways to adapt a reader, each tried by cross-validation on the same folds."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from qafeatures.corpus import Example
from qafeatures.correcting.candidates import CandidateTable, ask_reader
from qafeatures.correcting.fitting import CROSS_VALIDATION, Fit, Fitter
from qafeatures.correcting.texts import FeatureValues, Texts, TextSettings, progress
from qafeatures.evaluation.folds import FOLDS, Folds
from qafeatures.evaluation.intervals import ALPHA
from qafeatures.features.finding import library_functions
from qafeatures.features.function import FunctionFeature
from qafeatures.runtime.reader import Reader, is_long

if TYPE_CHECKING:
    from qafeatures.adaptation.tuning import FineTuning

#: A gain is likely if its interval at this level is above zero, so that its chance is about 80%.
LIKELY = 0.4
#: Not tried by default. They need the large word vectors, which may not be installed, and take as
#: long as all the other features together.
_SLOW_IN_LIBRARY = ("noise", "synonym_match", "vector_match")
#: Fine-tuning keeps only its best rate once it has answered this many held-out questions, and only
#: the better of the recipes with and without features after twice as many.
_ENOUGH_TO_RANK = 120
#: With an estimate of more seconds than this, the progress bar shows even in a log.
_LONG_WAIT = 120


@dataclass(eq=False)
class Trial:
    """One way to adapt the reader, and what it scores on questions that it did not learn from."""

    name: str
    #: Each question's F1 from 0 to 100. It is NaN in the folds after a trial was dropped.
    f1s: NDArray
    #: For each fold that was judged, a reader that has learnt from the other folds alone.
    readers: list[Reader]
    #: Makes the reader that has learnt from all the questions.
    final: Callable[[], Reader]
    #: The names of the features that it adds.
    features: list[str] = field(default_factory=list)
    #: The learning rate, if it trains the weights.
    rate: float | None = None
    #: It may be kept only if it beats each of these trials, with an interval at that level.
    must_beat: list[tuple["Trial", float]] = field(default_factory=list)

    @property
    def folds(self) -> range:
        """The folds that it was judged on."""
        return range(len(self.readers))

    @property
    def is_complete(self) -> bool:
        return len(self.readers) == len(FOLDS)


def untouched(start: Reader, candidates: CandidateTable) -> Trial:
    """The starting reader, with the answers that it gave."""
    return Trial("untouched", candidates.answer_f1, [start] * len(FOLDS), lambda: start)


def quick_library() -> list[FunctionFeature]:
    """The library's features that a correction takes when it is given none.

    They need no tagger and no word vectors, and store none of the user's words.
    """
    features = (FunctionFeature(x) for x in library_functions() if x not in _SLOW_IN_LIBRARY)
    return [x for x in features if not (x.layers or x.reads_rarity or x.namespace)]


class Correcting:
    """Tries corrections with some features.

    Args:
        start: The starting reader. The corrections tokenize and normalise text as it does.
        folds: The labelled questions, in folds.
        features: The features.
    """

    def __init__(self, start: Reader, folds: Folds, features: Sequence[FunctionFeature]) -> None:
        self._folds = folds
        self._texts = Texts(folds.examples, TextSettings.of(start.manifest.text), cached=False)
        self._texts.annotate(features)
        self._values = [self._texts.values(each) for each in progress(features, "features")]
        #: The values of the features that need no tagger.
        self._quick = [each for each in self._values if not each.feature.layers]

    def of_start(self, start: Trial, candidates: CandidateTable) -> Iterator[Trial]:
        """Corrections of the starting reader, with and without features and weights for words.

        Features that need a tagger are slow, so they come last, and are kept only if they beat the
        best correction without them with 95% confidence.
        """
        fitter = Fitter(self._texts, self._folds, candidates)
        sets: list[tuple[list[str], list[FeatureValues]]] = [([], [])]
        if self._quick:
            sets.append((["features"], self._quick))
        if len(self._quick) < len(self._values):
            sets.append((["features", "tags"] if self._quick else ["features"], self._values))
        quicker: list[Trial] = []
        for parts, values in progress(sets, "correcting"):
            fit = fitter.fit(values)
            trials = [self._trial(start, "corrected", parts, fit)]
            trials.append(self._trial(start, "corrected", [*parts, "words"], fit.with_words()))
            if len(values) > len(self._quick):
                rival = max(quicker, key=lambda trial: trial.f1s.mean())
                for trial in trials:
                    trial.must_beat.append((rival, ALPHA))
            quicker += trials
            yield from trials

    def of_tuned(self, tuned: Trial, candidates: CandidateTable) -> Trial:
        """A correction of tuned weights, fitted on each fold's held-out candidates."""
        fit = Fitter(self._texts, self._folds, candidates).fit(self._quick, words=True)
        trial = self._trial(tuned, "fine-tuned, then corrected", [], fit)
        trial.must_beat.append((tuned, LIKELY))
        return trial

    def _trial(self, base: Trial, name: str, parts: Sequence[str], fit: Fit) -> Trial:
        examples, f1s = self._folds.examples, fit.held_out.f1.copy()
        f1s[[bool(example.error) for example in examples]] = 0
        readers = []
        for fold, places in enumerate(self._folds.places):
            reader = base.readers[fold].with_correction(fit.correction(CROSS_VALIDATION[fold]))
            readers.append(reader)
            # A long passage is searched, so the correction may also change which part is chosen.
            if long := [place for place in places if is_long(examples[place].passage)]:
                f1s[long] = ask_reader(reader, [examples[x] for x in long], name).answer_f1
        fit.free()
        return Trial(
            " + ".join([name, *parts]),
            f1s,
            readers,
            lambda: base.final().with_correction(fit.correction()),
            list(dict.fromkeys([*base.features, *(x.fitted().name for x in fit.features)])),
            base.rate,
        )


class TuningRace:
    """Fine-tunes fold by fold, at each rate and then with the features too, and drops the losers.

    Args:
        tuning: Runs one fine-tuning.
        folds: The labelled questions, in folds.
        features: The user's features, if there are any.
        rival: The best trial that needs no training, or None. If that is clearly ahead of every
            tuned reader, the race ends early.
    """

    def __init__(
        self,
        tuning: "FineTuning",
        folds: Folds,
        features: Sequence[FunctionFeature],
        rival: Trial | None,
    ) -> None:
        self._tuning, self._folds, self._features, self._rival = tuning, folds, features, rival
        self._answered = np.cumsum([len(places) for places in folds.places])
        self._tables: dict[Trial, list[CandidateTable]] = {}
        self._fits: dict[Trial, Callable[[Sequence[Example]], Reader]] = {}

    def run(self) -> list[Trial]:
        """Every trial that was begun, whether it was dropped or not."""
        ranking = min(int(self._answered.searchsorted(_ENOUGH_TO_RANK)) + 1, len(FOLDS))
        deciding = min(int(self._answered.searchsorted(2 * _ENOUGH_TO_RANK)) + 1, len(FOLDS))
        runs = (
            len(FOLDS) + ranking * (len(self._tuning.rates) - 1) + deciding * bool(self._features)
        )
        with self._progress_bar(runs) as self._bar:
            trials = [self._new_trial(rate, []) for rate in self._tuning.rates]
            running = [self._best(trials, ranking)]
            if self._features:
                trials.append(self._new_trial(running[0].rate, self._features))
                running.append(trials[-1])
            leader = self._best(running, deciding)
            while not (leader.is_complete or self._is_hopeless(leader)):
                self._run_next_fold(leader)
        return trials

    def candidates(self, trial: Trial) -> CandidateTable:
        """A complete trial's candidates for every question, each from its fold's reader."""
        order = np.argsort([place for places in self._folds.places for place in places])
        return CandidateTable.joined(self._tables[trial]).take(order)

    def _new_trial(self, rate: float | None, features: Sequence[FunctionFeature]) -> Trial:
        fit = partial(self._tuning.fit, rate=rate, features=features)
        name = f"fine-tuned at {rate:g}" + " + features" * bool(features)
        f1s, names = np.full(len(self._folds.examples), np.nan), [x.name for x in features]
        trial = Trial(name, f1s, [], partial(fit, self._folds.examples), names, rate)
        self._fits[trial], self._tables[trial] = fit, []
        return trial

    def _best(self, trials: Sequence[Trial], folds: int) -> Trial:
        """The best of the trials, once each has been judged on so many folds."""
        for trial in trials:
            while len(trial.readers) < folds:
                self._run_next_fold(trial)
        return max(trials, key=lambda trial: np.nanmean(trial.f1s))

    def _run_next_fold(self, trial: Trial) -> None:
        examples, places = self._folds.examples, self._folds.places[len(trial.readers)]
        reader = self._fits[trial]([examples[x] for x in np.delete(range(len(examples)), places)])
        table = ask_reader(reader, [examples[place] for place in places], trial.name)
        trial.readers.append(reader)
        trial.f1s[places] = table.answer_f1
        self._tables[trial].append(table)
        self._bar.update()

    def _is_hopeless(self, trial: Trial) -> bool:
        if not self._rival:
            return False
        return self._folds.gain(trial.f1s, self._rival.f1s, ALPHA, trial.folds).high < 0

    def _progress_bar(self, runs: int) -> tqdm:
        """A bar that gives the estimated time of these runs and of the final one."""
        examples = self._folds.examples
        words = float(np.mean([example.passage.count(" ") + 1 for example in examples]))
        seconds = (runs + 1) * self._tuning.seconds(len(examples) - len(examples) // 5, words)
        what = f"fine-tuning, for up to about {math.ceil(seconds / 60)} min"
        is_shown = seconds > _LONG_WAIT or "ipykernel" in sys.modules
        return tqdm(desc=what, total=runs, leave=False, disable=False if is_shown else None)
