"""A model's likeliest answers to each question, with their F1, kept for the next screen."""

import hashlib
import zipfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qafeatures import __version__
from qafeatures.corpus import Example
from qafeatures.evaluation.squad import DEFAULT_SCORER
from qafeatures.files import atomic_path
from qafeatures.runtime.spans.decoding import Likeliest

#: How many spans of each question are reordered.
COUNT = 100
#: No candidate's log probability counts as less. A model that cannot abstain has this for it.
FLOOR = -30.0


@dataclass(frozen=True)
class Candidates:
    """Arrays of (questions, candidates). Place 0 is abstaining, and spans follow, best first."""

    #: The characters `passage[start:end]`, on a last axis.
    offsets: NDArray[np.int32]
    log_probabilities: NDArray[np.float32]
    #: From 0 to 1, and NaN where a question has fewer candidates.
    f1: NDArray[np.float32]

    @classmethod
    def of(cls, examples: Sequence[Example], found: Iterable[Likeliest]) -> "Candidates":
        """Abstaining is a candidate only where some of the questions have no answer."""
        shape = len(examples), 1 + COUNT
        offsets, logs = np.zeros((*shape, 2), np.int32), np.full(shape, FLOOR, np.float32)
        f1 = np.full(shape, np.nan, np.float32)
        may_abstain, most = not all(example.answer_texts for example in examples), 0
        for row, (example, each) in enumerate(zip(examples, found, strict=True)):
            spans = each.offsets[:COUNT]
            places, most = slice(1, 1 + len(spans)), max(most, len(spans))
            offsets[row, places] = spans
            logs[row, 0], logs[row, places] = each.log_no_answer, each.log_probabilities[:COUNT]
            texts = (example.passage[start:end] for start, end in spans.tolist())
            f1[row, places] = [DEFAULT_SCORER(text, example).f1 for text in texts]
            if may_abstain or not len(spans):
                f1[row, 0] = DEFAULT_SCORER("", example).f1
        used = slice(1 + most)
        return cls(offsets[:, used], logs[:, used].clip(min=FLOOR), f1[:, used])


def kept_candidates(
    folder: Path, model: str, examples: Sequence[Example], find: Callable[[], Iterable[Likeliest]]
) -> Candidates:
    """`model` is a hash of what gives them. They are found only if `folder` lacks them."""
    key = hashlib.sha256(repr((__version__, COUNT, model)).encode())
    for example in examples:
        key.update(repr(example).encode(errors="backslashreplace"))
    path = folder / f"{key.hexdigest()[:24]}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as kept:
        return Candidates(**kept)
    candidates = Candidates.of(examples, find())
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, **vars(candidates))
    return candidates
