"""Carries out one run: fits a method on a draw of labels, and scores the held-out questions."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import qafeatures
from qafeatures.adaptation.methods import quick_library
from qafeatures.adaptation.tuning import FineTuning
from qafeatures.corpus import Example, read_labelled
from qafeatures.correcting.candidates import CandidateTable, ask_reader, candidates_of_reader
from qafeatures.correcting.fitting import Fitter
from qafeatures.correcting.texts import Texts, TextSettings
from qafeatures.evaluation.folds import Folds
from qafeatures.features.function import FunctionFeature
from qafeatures.features.given import make_features
from qafeatures.runtime.reader import Reader
from scripts.worth import plan
from scripts.worth.plan import Run
from scripts.worth.questions import Questions
from scripts.worth.records import Record
from scripts.worth.rival import Rival

TINYROBERTA = "deepset/tinyroberta-squad2"
CHAT_FEATURES = Path(__file__).resolve().parents[2] / "sample_data/chat_features.py"
#: A model's time for one question is measured on this many.
_TIMED_QUESTIONS = 50


class Outcome(NamedTuple):
    """A run's F1 on each held-out question, and the rest of what its `Record` holds."""

    f1s: Sequence[float]
    cpu_seconds: float
    details: dict[str, Any]


class Runner:
    """Carries out one domain's runs. Each frozen model reads each question only once.

    Args:
        questions: The domain's questions.
        readers: The untouched models, by their names in the plan.
    """

    def __init__(self, questions: Questions, readers: dict[str, Reader]) -> None:
        self._questions, self._readers = questions, readers
        # No features were written for the other domains, so they get what `adapt` takes by default.
        self._own_features = [CHAT_FEATURES] if questions.domain == "chats" else None
        self._frozen = cache(lambda model: _FrozenModel(readers[model], questions))

    def run(self, run: Run) -> Record:
        labels, features = self._questions.labels(run.labels, run.draw), []
        if run.method.endswith(plan.WITH_FEATURES):
            features = make_features(self._own_features) if self._own_features else quick_library()
        match run.method.removesuffix(plan.WITH_FEATURES):
            case plan.UNTOUCHED:
                outcome = Outcome(self._frozen(run.model).held_out.candidates.answer_f1, 0, {})
            case plan.CORRECTED:
                outcome = self._frozen(run.model).correct(labels, features)
            case plan.FINE_TUNED:
                outcome = self._fine_tune(self._readers[run.model], labels, features)
            case plan.RIVAL:
                outcome = self._train_rival(labels, seed=run.draw)
            case _:
                outcome = self._adapt(run.model, labels, run.method.removeprefix("adapt-"))
        return Record.of(run, self._questions.held_out, *outcome)

    def _fine_tune(
        self, start: Reader, labels: list[Example], features: list[FunctionFeature]
    ) -> Outcome:
        """One fit, at the rate that `adapt` tries first."""
        with tempfile.TemporaryDirectory() as scratch:
            began = process_time()
            tuning = FineTuning(start, len(labels), Path(scratch), threads=1)
            reader = tuning.fit(labels, tuning.rates[0], features)
            seconds = process_time() - began
            return Outcome(self._score(reader), seconds, {"rate": tuning.rates[0]})

    def _train_rival(self, labels: list[Example], seed: int) -> Outcome:
        began = process_time()
        rival = Rival(TINYROBERTA)
        rival.train(labels, seed)
        seconds = process_time() - began
        held_out = self._questions.held_out
        return Outcome(qafeatures.score(held_out, rival.answers(held_out)).f1s, seconds, {})

    def _adapt(self, model: str, labels: list[Example], method: str) -> Outcome:
        began = process_time()
        better = qafeatures.adapt(labels, model, self._own_features, method=method, threads=1)
        seconds = process_time() - began
        details = {
            "kept": next(row["method"] for row in better.rows if row["kept"]),
            "promised_gain": round(better.expected_f1.value - better.rows[0]["f1"], 2),
        }
        return Outcome(self._score(better.reader), seconds, details)

    def _score(self, reader: Reader) -> Sequence[float]:
        held_out = self._questions.held_out
        return qafeatures.score(held_out, list(reader.answer(held_out))).f1s


class _FrozenModel:
    """An untouched model's candidates for a domain's questions, which every correction reuses."""

    def __init__(self, reader: Reader, questions: Questions) -> None:
        self._settings = TextSettings.of(reader.manifest.text)
        pool, held_out = (
            candidates_of_reader(reader, read_labelled(part), questions.domain)
            for part in (questions.pool, questions.held_out)
        )
        self._pool = pool
        self._places = {example.id: place for place, example in enumerate(questions.pool)}
        self.held_out = self._fitter(questions.held_out, held_out)
        timed = questions.labels(_TIMED_QUESTIONS, draw=0)
        ask_reader(reader, timed[:1], questions.domain)  # the first answer loads the model
        began = process_time()
        ask_reader(reader, timed, questions.domain)
        self._seconds_per_question = (process_time() - began) / len(timed)

    def correct(self, labels: list[Example], features: list[FunctionFeature]) -> Outcome:
        """One correction with weights for words. Its time includes the model's on the labels."""
        began = process_time()
        fitter = self._fitter(labels, self._pool.take(self._places[each.id] for each in labels))
        values = [fitter.texts.values(feature) for feature in features]
        correction = fitter.fit(values).with_words().correction()
        seconds = process_time() - began + len(labels) * self._seconds_per_question
        return Outcome(self.held_out.apply(correction).f1, seconds, {})

    def _fitter(self, examples: list[Example], candidates: CandidateTable) -> Fitter:
        texts = Texts(examples, self._settings, cached=False)
        texts.annotate([])  # none of the study's features needs a tagger
        return Fitter(texts, Folds(examples), candidates)
