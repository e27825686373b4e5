"""What a useless feature looks like."""

import zlib

import numpy as np
from numpy.typing import NDArray

from qafeatures.text.annotated import AnnotatedText


def noise(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """A placebo: a random number from 0 to 1, which is the same each time for the same question."""
    seed = zlib.crc32(f"{passage.text}\0{question.text}".encode())
    return np.random.default_rng(seed).random(len(passage))
