"""The fingerprint that a model carries of its training questions, so that it is not judged on them.

It is a sorted list of 48-bit hashes, one for each question together with its passage, and holds no
text. With n training questions, the chance that another one is mistaken for one of them is
n / 2**48, which is one in two billion for SQuAD 2.0.
"""

import hashlib
import os
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from qafeatures.archive_format import asset_path
from qafeatures.corpus.example import Example, content_id
from qafeatures.corpus.folding import fold
from qafeatures.errors import SetupError, refuse_newer
from qafeatures.files import atomic_path

FORMAT_VERSION = 1
#: Among the assets of a run folder, an archive or an export.
FINGERPRINT_FILE = "fingerprint.npz"
#: The key that an output line has, always with the value true, if the model was trained on its
#: question.
TRAINED_ON = "trained_on"
_HASH_BYTES = 6


class Fingerprint:
    """A set of questions, which answers only `example in fingerprint`. `a | b` is their union.

    Args:
        questions: The hash of each question with its passage.
        passages: The hashes of passages on which every question counts. They come from the
            `tuned_on` of a calibration, which recorded passages alone.
    """

    def __init__(
        self, questions: Iterable[bytes] | NDArray = (), passages: Iterable[bytes] | NDArray = ()
    ) -> None:
        self._questions, self._passages = _sorted(questions), _sorted(passages)

    @classmethod
    def of(cls, examples: Iterable[Example]) -> "Fingerprint":
        """The fingerprint of these examples' questions and passages."""
        return cls(map(_question_hash, examples))

    def __contains__(self, example: Example) -> bool:
        if self._passages.size and _has(self._passages, _passage_hash(example.passage)):
            return True
        return bool(self._questions.size) and _has(self._questions, _question_hash(example))

    def __or__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint(
            np.concatenate([self._questions, other._questions]),
            np.concatenate([self._passages, other._passages]),
        )

    def mark(self, example: Example) -> dict[str, bool]:
        """What to add to the example's output line: nothing, unless it is a training question."""
        return {TRAINED_ON: True} if example in self else {}

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Store it among the assets of a run folder or an export."""
        with atomic_path(asset_path(folder, FINGERPRINT_FILE)) as path, path.open("wb") as file:
            np.savez(
                file,
                format_version=FORMAT_VERSION,
                questions=self._questions,
                passages=self._passages,
            )


def read_fingerprint(folder: str | os.PathLike[str] | None) -> Fingerprint:
    """Read the fingerprint of a run folder, an unpacked archive or an export.

    Args:
        folder: The model's folder, or None for a model that has none.

    Returns:
        The fingerprint, which is empty if the model has none, as a Hugging Face checkpoint has not.
    """
    if folder is None or not (path := asset_path(folder, FINGERPRINT_FILE)).exists():
        return Fingerprint()
    try:
        with path.open("rb") as file, np.load(file) as stored:
            refuse_newer(path, stored, FORMAT_VERSION)
            return Fingerprint(stored["questions"], stored["passages"])
    except (EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error):
        raise SetupError(f"{path} is damaged. Copy the whole model again.") from None


def _sorted(hashes: Iterable[bytes] | NDArray) -> NDArray:
    """The distinct hashes in order. Stored ones are in order already, which is quick to check."""
    array = np.asarray(hashes if isinstance(hashes, np.ndarray) else [*hashes], f"S{_HASH_BYTES}")
    return array if (array[:-1] < array[1:]).all() else np.unique(array)


def _has(hashes: NDArray, wanted: bytes) -> bool:
    return bool(hashes.searchsorted(wanted, "left") < hashes.searchsorted(wanted, "right"))


def _question_hash(example: Example) -> bytes:
    key = _passage_digest(example.passage)
    return hashlib.blake2b(_letters(example.question), digest_size=_HASH_BYTES, key=key).digest()


@lru_cache(maxsize=8)  # a passage comes back with each of its questions
def _passage_digest(passage: str) -> bytes:
    return hashlib.blake2b(_letters(passage)).digest()


def _letters(text: str) -> bytes:
    """The text's letters and digits, case-folded. Stored fingerprints depend on this as it is."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return "".join(filter(str.isalnum, folded)).encode()


@lru_cache(maxsize=8)
def _passage_hash(passage: str) -> bytes:
    """The hash that a calibration's `tuned_on` has for a passage, as "-" and then hex digits."""
    return bytes.fromhex(content_id("", fold(passage)).removeprefix("-"))
