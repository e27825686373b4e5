"""A fitted correction: how it changes a reader's answers, and its files in an export.

An export keeps each of its corrections in `corrections/N`, where N counts from 1. There is more
than one if a corrected reader was adapted again, and each then corrects the one before.
"""

import json
import math
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from qafeatures.archive_format import ASSETS, CORRECTIONS, check_links
from qafeatures.errors import refuse_newer
from qafeatures.evaluation.logit import linear_scores
from qafeatures.features import finding
from qafeatures.features.base import PlainVocabulary, checked_values
from qafeatures.features.function import FunctionFeature
from qafeatures.features.kept_code import build_function, read_record
from qafeatures.files import write_text
from qafeatures.runtime.correction.columns import Batch, Design, Encoding, Inputs
from qafeatures.runtime.correction.options import ABSTAIN, MODEL_SPANS, Options, list_options
from qafeatures.runtime.manifest import MANIFEST_FILE, damaged
from qafeatures.runtime.spans.decoding import Candidates
from qafeatures.runtime.spans.lines import Answers, Span
from qafeatures.runtime.trust import check_functions
from qafeatures.text.pair import Pair

FORMAT_VERSION = 1
CORRECTION_FILE, WEIGHTS_FILE = "correction.json", "weights.npz"
#: What `Explanation.moves` calls the parts of a correction that are no feature.
SHAPE, WORDS = "its length and place", "the words at its edges"
_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class FittedFeature:
    """One of a correction's features."""

    name: str
    feature: FunctionFeature
    #: It numbers the feature's strings, and ranks words, as they were counted for the fit.
    vocabulary: PlainVocabulary

    def values(self, pairs: Sequence[Pair]) -> NDArray:
        """Its values on the passages' tokens, end to end."""
        found = [checked_values(self.feature, x.passage, x, self.vocabulary) for x in pairs]
        return found[0] if len(found) == 1 else np.concatenate(found)


@dataclass(frozen=True)
class Explanation:
    """Why a correction changed an answer."""

    #: The answer without the correction. It is empty if the model would abstain.
    before: str
    #: By feature, how much more it adds to the new answer's score than to the old one's, in nats.
    #: The largest comes first.
    moves: dict[str, float]


@dataclass(frozen=True)
class Correction:
    """Reorders a reader's candidates.

    Args:
        features: Its features, in the order of the design's encodings.
        design: How their values become columns.
        weights: One for each of the design's columns.
        may_abstain: Whether abstaining is among its options.
    """

    features: Sequence[FittedFeature]
    design: Design
    weights: NDArray[np.float32]
    may_abstain: bool

    @property
    def layers(self) -> set[str]:
        """The annotations that its features read."""
        return {layer for each in self.features for layer in each.feature.layers}

    def __call__(self, answers: Answers, longest: int | None = None) -> Answers:
        """The corrected answers, none of which has more than `longest` tokens."""
        options, batch = self._options(answers)
        scores = self.scores(batch, self.inputs(batch))
        if longest:
            scores[:, options.bounds[1] - options.bounds[0] > longest] = -np.inf
        (best,), (no_answer,) = batch.choose(scores)
        if best == ABSTAIN:  # the passage has no span that could be an answer
            return answers
        spans = slice(ABSTAIN + 1, None)
        first, after = options.bounds[:2, None, spans]
        candidates = Candidates(first, after - 1, scores[:, spans])
        corrected = Answers(answers.question, candidates, scores[:, ABSTAIN], preferred=best - 1)
        corrected.log_total = answers.log_total
        corrected.no_answer = float(no_answer) if corrected.best else 1.0
        return corrected

    def explain(self, answers: Answers, abstained: bool) -> Explanation | None:
        """What leads from `answers` to the corrected best span, or None if nothing changes.

        `abstained` says whether the reader would give no answer without this correction.
        """
        best, corrected = answers.best, self(answers).best
        if best is None or corrected is None:
            return None
        # Spans of different tokens can be one answer, once markup is trimmed from their ends.
        if (best.start, best.end) == (corrected.start, corrected.end) and not abstained:
            return None
        options, batch = self._options(answers)
        new = _place_of(corrected, options)
        old = ABSTAIN if abstained and self.may_abstain else _place_of(best, options)
        inputs, moves = self.inputs(batch), {}
        for owner, name in enumerate([SHAPE, *(each.name for each in self.features), WORDS]):
            (part,) = linear_scores(self.weights * (self.design.owners == owner), *inputs)
            if move := float(part[new] - part[old]):
                moves[name] = move
        before = answers.question.example.passage[best.start : best.end]
        ranked = dict(sorted(moves.items(), key=lambda move: -move[1]))
        return Explanation("" if abstained else before, ranked)

    def inputs(self, batch: Batch) -> Inputs:
        """Run the features on some questions, and describe their options."""
        return self.design.describe(batch, [each.values(batch.pairs) for each in self.features])

    def scores(self, batch: Batch, inputs: Inputs) -> NDArray:
        """(questions, options): the corrected scores."""
        return batch.log_probabilities + linear_scores(self.weights, *inputs)

    def _options(self, answers: Answers) -> tuple[Options, Batch]:
        pair = answers.question.pair
        options = list_options(pair, answers.likeliest(MODEL_SPANS))
        return options, Batch([options], [pair], self.may_abstain)

    def write(self, export: Path) -> None:
        """Add it to an export, after any corrections that are there, with its features' code."""
        folder = export / CORRECTIONS / str(len(_folders(export)) + 1)
        features = [
            _StoredFeature(
                name=each.name,
                function=each.feature.reference or finding.hold(each.feature.function),
                options=each.feature.options,
                namespace=each.feature.namespace,
                vocabulary=each.vocabulary.namespaces,
                encoding=encoding,
            )
            for each, encoding in zip(self.features, self.design.encodings, strict=True)
        ]
        for each in features:
            build_function(FunctionFeature, each.keys(), folder)
        stored = _Stored(features=features, words=self.design.words, may_abstain=self.may_abstain)
        write_text(folder / CORRECTION_FILE, stored.model_dump_json(indent=2) + "\n")
        np.savez_compressed(folder / WEIGHTS_FILE, weights=self.weights)


def _place_of(span: Span, options: Options) -> int:
    """The span's place among the options. If it is not one, the likeliest span stands in for it."""
    first, after = options.bounds[:2]
    return max(int(np.argmax((first == span.first) & (after == span.last + 1))), ABSTAIN + 1)


class _StoredFeature(BaseModel):
    name: str
    function: str
    options: dict[str, Any]
    namespace: str | None
    vocabulary: dict[str, list[str]]
    encoding: Encoding

    def keys(self) -> dict[str, Any]:
        """`FunctionFeature`'s arguments."""
        return self.model_dump(include={"function", "options", "namespace"})


class _Stored(BaseModel):
    """The contents of correction.json."""

    format_version: int = FORMAT_VERSION
    may_abstain: bool
    words: bool
    features: list[_StoredFeature]


def read_corrections(export: Path, packages: Sequence[str], expected: int) -> list[Correction]:
    """An export's corrections, in the order in which they apply.

    Args:
        export: The export.
        packages: The packages and files whose code the user has allowed it to run.
        expected: How many its calibration was fitted with. A missing one raises SetupError.
    """
    numbers = range(1, 1 + max(expected, len(_folders(export))))
    return [_read(export / CORRECTIONS / str(number), packages) for number in numbers]


def copy_corrections(export: Path, target: Path) -> int:
    """Copy an export's corrections into another, and return their number."""
    for folder in (folders := _folders(export)):
        check_links(export, MANIFEST_FILE, [folder, *folder.rglob("*")])
        shutil.copytree(folder, target / folder.relative_to(export), copy_function=shutil.copyfile)
    return len(folders)


def _folders(export: Path) -> list[Path]:
    return list(takewhile(Path.is_dir, (export / CORRECTIONS / str(n) for n in count(1))))


def _read(folder: Path, packages: Sequence[str]) -> Correction:
    try:
        found = json.loads((path := folder / CORRECTION_FILE).read_bytes())
        refuse_newer(str(path), found, FORMAT_VERSION)
        stored = _Stored.model_validate(found)
        for each in stored.features:
            label = finding.label_of(each.function, each.options)
            if finding.module_of(each.function) and not read_record(folder, label):
                raise ValueError(f"its {ASSETS} lack the code of {each.name}")
            if each.namespace and each.namespace not in each.vocabulary:
                raise ValueError(f"it lacks the strings of {each.name}")
        design = Design([each.encoding for each in stored.features], stored.words)
        with np.load(path := folder / WEIGHTS_FILE) as arrays:
            weights = arrays["weights"].astype(np.float32)
        if weights.shape != design.owners.shape or not math.isfinite(weights.sum()):
            raise ValueError(f"it does not have {len(design.owners)} finite weights")
    except _DAMAGE as error:
        raise damaged(path, error) from None
    check_links(folder, CORRECTION_FILE)
    check_functions([each.keys() for each in stored.features], folder, packages)
    features = [
        FittedFeature(
            each.name,
            build_function(FunctionFeature, each.keys(), folder, keep=False),
            PlainVocabulary(each.vocabulary),
        )
        for each in stored.features
    ]
    return Correction(features, design, weights, stored.may_abstain)
