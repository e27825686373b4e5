"""Features' values on tokens, as columns that describe each of a correction's options.

One number for each token becomes ten columns: its mean inside the span; its value on the first and
the last token, and on the token before and after; its mean over 4 tokens before, 4 after, and 12 on
both sides; its mean over the span's sentence; and the inverse hyperbolic sine of its sum there,
which grows as a logarithm does. Each sum is a difference of running totals, taken at twelve cuts.

A feature with many categories would need too many columns. Each category has six weights instead:
for being on the span's first token, on its last, just before it, just after it, and among the next
three tokens on each side. Words have the first four of those.
"""

import zlib
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, FiniteFloat, NonNegativeInt, PositiveFloat, model_validator

from qafeatures.evaluation.logit import softmax
from qafeatures.runtime.correction.options import ABSTAIN, MODEL_COLUMNS, Options
from qafeatures.runtime.spans.decoding import best_overlap
from qafeatures.text.pair import Pair

# The cuts: tokens from the span's first, tokens from the one after its last, the sentence's ends.
_CUT_FROM = [0] * 5 + [1] * 5 + [2, 3]
_CUT_STEPS = np.array([-12, -4, -1, 0, 1, -1, 0, 1, 4, 12, 0, 0])[:, None, None]
#: Each mean's weights on the running totals. The first and the last are then divided by a length.
_MEANS = (
    np.array(
        [
            [0, 0, 0, -1, 0, 0, 1, 0, 0, 0, 0, 0],  # inside
            [0, 0, 0, -1, 1, 0, 0, 0, 0, 0, 0, 0],  # the first token
            [0, 0, 0, 0, 0, -1, 1, 0, 0, 0, 0, 0],  # the last
            [0, 0, -1, 1, 0, 0, 0, 0, 0, 0, 0, 0],  # the one before
            [0, 0, 0, 0, 0, 0, -1, 1, 0, 0, 0, 0],  # the one after
            [0, -1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0],  # 4 before
            [0, 0, 0, 0, 0, 0, -1, 0, 1, 0, 0, 0],  # 4 after
            [-1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0],  # 12 on both sides
            [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1, 1],  # the sentence
        ]
    )
    / np.array([[1, 1, 1, 1, 1, 4, 4, 24, 1]]).T
)
COLUMNS_PER_NUMBER = len(_MEANS) + 1
#: The tokens around a span: each counts from its first token (0) or from the one after its last (1)
#: by some steps, and has one of a category's weights. The first `_EDGES` are the span's edges.
_AROUND_FROM, _AROUND_STEPS, _AROUND_WEIGHT = np.array(
    [
        [0, 1, 0, 1, 0, 0, 0, 1, 1, 1],
        [0, -1, -1, 0, -2, -3, -4, 1, 2, 3],
        [0, 1, 2, 3, 4, 4, 4, 5, 5, 5],
    ]
)
_EDGES, _WEIGHTS_PER_CATEGORY = 4, 6
#: Words are hashed into this many weights, so that a correction holds none of the user's text.
WORD_BUCKETS = 2**14
#: A span's length falls in one of the ranges that these start.
_LENGTHS = np.array([2, 3, 5, 8, 13, 21])
#: A categorical feature with up to this many values is treated as flags, with ten columns each.
_FEW_CATEGORIES = 4
#: A correction abstains above this `no_answer_probability`, where abstaining has a higher expected
#: F1 than its best span.
THRESHOLD = 0.5

#: Columns and indicators, as `logit.Choices` takes them.
Inputs = tuple[NDArray, NDArray | None]


class Batch:
    """Some questions' options, padded to arrays that end in (questions, options).

    Its tokens are counted through the questions' passages, end to end.

    Args:
        options: Each question's options.
        pairs: Each question with its passage.
        may_abstain: Whether abstaining is an option. It always is for a question with no other.
    """

    def __init__(self, options: Sequence[Options], pairs: Sequence[Pair], may_abstain: bool):
        self.pairs = pairs
        counts = np.array([len(each.offsets) for each in options])[:, None]
        self.is_span = np.arange(counts.max()) < counts
        #: The model's, and minus infinity where there is no option.
        self.log_probabilities = self.padded([x.log_probabilities for x in options], -np.inf)
        self.model_columns = self.padded([each.columns for each in options])
        self._bounds = bounds = self.padded([each.bounds for each in options])
        self.is_span[:, ABSTAIN] = False
        if not may_abstain:
            self.log_probabilities[self.is_span.any(axis=1), ABSTAIN] = -np.inf

        self._tokens = np.array([len(pair.passage) for pair in pairs])[:, None]
        self._before = self._tokens.cumsum()[:, None] - self._tokens
        # What is no span has all its cuts in one place, so that each of its sums is 0.
        within = (bounds[_CUT_FROM] + _CUT_STEPS).clip(0, self._tokens)
        cuts = (within + self._before) * self.is_span
        self._cuts = cuts.astype(np.min_scalar_type(self._tokens.sum()))
        self._lengths = (bounds[1::2] - bounds[::2]).clip(min=1).astype(np.float32)

    def choose(self, scores: NDArray) -> tuple[NDArray, NDArray]:
        """Each question's best span under these scores, and its `no_answer_probability`.

        The best span has the highest expected F1 against the true answer. The expected F1 of
        abstaining is its probability, and `no_answer_probability` is that as a share of the two.
        """
        probabilities = softmax(scores) * np.isfinite(scores)
        first, after = self._bounds[:2]
        best, expected_f1 = best_overlap(first, after, probabilities * self.is_span)
        abstaining = probabilities[:, ABSTAIN]
        return best, abstaining / (abstaining + expected_f1)

    def answers(self, scores: NDArray) -> NDArray:
        """Each question's option at the usual threshold: its best span, or abstaining."""
        best, no_answer = self.choose(scores)
        return np.where(no_answer > THRESHOLD, ABSTAIN, best)

    def columns(self, numbers: NDArray) -> NDArray[np.float32]:
        """(columns, questions, options): ten columns for each column of (tokens, width) numbers."""
        totals = np.zeros((numbers.shape[1], len(numbers) + 1))
        np.cumsum(numbers.T, axis=1, out=totals[:, 1:])
        at_cuts = totals.take(self._cuts.reshape(len(_CUT_FROM), -1), axis=1)
        sums = (_MEANS @ at_cuts).astype(np.float32).reshape(-1, len(_MEANS), *self.is_span.shape)
        in_sentence = np.arcsinh(sums[:, -1:])
        sums[:, [0, -1]] /= self._lengths
        return np.concatenate([sums, in_sentence], axis=1).reshape(-1, *self.is_span.shape)

    def around(self, ids: NDArray, count: int = len(_AROUND_FROM)) -> NDArray:
        """(count, questions, options): the `ids` around each span, or 0 beyond its passage."""
        places = self._bounds[_AROUND_FROM[:count]] + _AROUND_STEPS[:count, None, None]
        inside = self.is_span & (places >= 0) & (places < self._tokens)
        return ids[(places + self._before) * inside] * inside

    @cached_property
    def word_buckets(self) -> NDArray:
        """(6, questions, options): hashes of the words at each span's edges, and of its length
        together with the question's first word, and with its first two."""
        words = np.concatenate([_word_hashes(pair) for pair in self.pairs])
        asked = [pair.question.lowercase_words for pair in self.pairs]
        openings = np.array([[_hash(" ".join(x[:count])) for x in asked] for count in (1, 2)])
        length = (1 + _LENGTHS.searchsorted(self._lengths[0], side="right")) * self.is_span
        edges = self.around(words, _EDGES) + np.arange(_EDGES)[:, None, None]
        hashes = np.concatenate([edges, openings[..., None] + _EDGES + length])
        return (hashes % WORD_BUCKETS).astype(np.int32)

    def padded(self, arrays: Sequence[NDArray], padding: float = 0) -> NDArray:
        """One array that ends in (questions, options), from one for each question."""
        padded = np.full((*arrays[0].shape[:-1], *self.is_span.shape), padding, arrays[0].dtype)
        for row, array in enumerate(arrays):
            padded[..., row, : array.shape[-1]] = array
        return padded


class Encoding(BaseModel, frozen=True):
    """How one feature's values become numbers of a standard size, whatever their own scale."""

    #: For each number, the median and the deviation on the passages that it was fitted on. So a
    #: flag's commoner value becomes 0, as it is beyond the ends of a passage.
    centres: list[FiniteFloat] = []
    spreads: list[PositiveFloat] = []
    #: Of a few categories, the ids that become flags. The commonest is left out as redundant.
    flags: list[int] = []
    #: Of many categories, how many ids have weights. Such a feature has no numbers.
    ids: NonNegativeInt = 0

    @model_validator(mode="after")
    def _check_lengths(self) -> "Encoding":
        if len(self.centres) != len(self.spreads):
            raise ValueError("each centre needs a spread")
        return self

    @classmethod
    def of(cls, values: Sequence[NDArray], are_ids: bool) -> "Encoding":
        """The encoding that suits a feature's values on some passages."""
        whole, flags = np.concatenate(values), []
        if are_ids:
            ids, counts = np.unique(whole, return_counts=True)
            if len(ids) > _FEW_CATEGORIES:
                return cls(ids=int(ids[-1]) + 1)
            flags = np.delete(ids, counts.argmax()).tolist()
        numbers = cls(flags=flags).numbers(whole)
        spreads = numbers.std(axis=0, dtype=np.float64)
        spreads[np.ptp(numbers, axis=0) == 0] = 1
        centres = np.median(numbers, axis=0)
        return cls(centres=centres.tolist(), spreads=spreads.tolist(), flags=flags)

    def numbers(self, values: NDArray) -> NDArray[np.float32]:
        """(tokens, width), still on the feature's own scale."""
        table = values[:, None] == self.flags if self.flags else values.reshape(len(values), -1)
        return table.astype(np.float32, copy=False)


class Design:
    """Which columns a correction has.

    Its weights are those of the model's own columns, of the features' numbers, of their categories,
    and of words, in that order.

    Args:
        encodings: One for each feature.
        words: Whether words have weights.
    """

    def __init__(self, encodings: Sequence[Encoding], words: bool) -> None:
        self.encodings, self.words = encodings, words
        self._centres = np.array([x for each in encodings for x in each.centres], np.float32)
        self._spreads = np.array([x for each in encodings for x in each.spreads], np.float32)
        dense = [len(MODEL_COLUMNS), *(COLUMNS_PER_NUMBER * len(x.centres) for x in encodings), 0]
        categories = (x.ids and _WEIGHTS_PER_CATEGORY * (x.ids + 1) for x in encodings)
        sparse = [0, *categories, WORD_BUCKETS * words]
        #: The number of columns, which leaves out the weights of categories and words.
        self.width = sum(dense)
        #: Whose each weight is: 0 for the model, a feature's number from 1, and the next for words.
        self.owners = np.tile(np.arange(len(dense)), 2).repeat(dense + sparse)
        self._first_indicators = np.cumsum(sparse).tolist()

    def describe(self, batch: Batch, values: Sequence[NDArray]) -> Inputs:
        """The columns and indicators of a batch's options.

        Args:
            batch: The questions.
            values: For each feature, its values on all of the batch's tokens.
        """
        numbers, indicators = [], []
        for encoding, each, at in zip(self.encodings, values, self._first_indicators, strict=False):
            if encoding.ids:
                known = np.where(each < encoding.ids, each + 1, 0)
                firsts = at + (encoding.ids + 1) * _AROUND_WEIGHT
                indicators.append(batch.around(known) + firsts[:, None, None])
            else:
                numbers.append(encoding.numbers(each))
        if self.words:
            indicators.append(batch.word_buckets + self._first_indicators[-2])
        columns = batch.model_columns
        if numbers:
            standard = (np.concatenate(numbers, axis=1) - self._centres) / self._spreads
            columns = np.concatenate([columns, batch.columns(standard)])
        return columns, np.concatenate(indicators, dtype=np.intp) if indicators else None


def _word_hashes(pair: Pair) -> NDArray:
    words = pair.passage.lowercase_words
    return pair.passage.once(_word_hashes, None, lambda: np.array(list(map(_hash, words))))


@lru_cache(maxsize=50_000)
def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
