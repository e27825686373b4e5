"""One question as an encoder reads it, and the way back from its pieces' logits to its words'.

Each window holds the question and a part of the passage, and the windows lie end to end. A word's
probability of starting the answer is the sum over its pieces, and likewise for the end:

    word_logits = logsumexp(where(present, piece_logits[positions, depths], -inf), axis=-1)

A piece that covers several words has a logit for each depth at which it can be cut. Depth 0 is its
own edge. The first position of each window scores no answer.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qafeatures.runtime.encoders.pieces import NO_WORD, Frame, Numbers, Pieces
from qafeatures.runtime.spans.windows import cover, stretch_around

#: A word's start is pooled from this many of its first pieces, and its end from its last.
POOLED = 8
#: Cuts that lie deeper in a piece, counted in words, share the last of these logits.
DEPTHS = 4


@dataclass(frozen=True)
class Pooling:
    """Each is (words, POOLED)."""

    positions: Numbers
    depths: Numbers
    present: NDArray[np.bool_]


@dataclass(frozen=True)
class Layout:
    ids: Numbers  # (positions,)
    types: Numbers
    #: The word whose features each position takes, or `NO_WORD`.
    question_words: Numbers
    passage_words: Numbers
    #: The positions in each window.
    lengths: list[int]
    #: The passage's words that are read, from the first to before the second, and their logits.
    words: tuple[int, int]
    starts: Pooling
    ends: Pooling

    @property
    def firsts(self) -> Numbers:
        """Each window's first position."""
        return np.cumsum([0, *self.lengths[:-1]])

    def feature_rows(self, passage_words: int) -> Numbers:
        """Each position's row in a table of a blank, the passage's words, and the question's."""
        asked = self.question_words != NO_WORD
        return 1 + np.where(asked, passage_words + self.question_words, self.passage_words)


def longest_question(frame: Frame, size: int, overlap: int) -> int:
    """A question is cut to half of what is free, so that windows still advance."""
    return (size - len(frame) - overlap) // 2


def training_stretch(
    passage: Pieces, span: tuple[int, int] | None, most: int, draw: float
) -> tuple[int, int]:
    """About `most` pieces that hold the words of `span`."""
    held = (int(passage.first_pieces[span[0]]), int(passage.last_pieces[span[1]])) if span else None
    return stretch_around(len(passage), held, most, draw)


def lay_out(
    question: Pieces,
    passage: Pieces,
    frame: Frame,
    size: int,
    overlap: int,
    stretch: tuple[int, int] | None = None,
) -> Layout:
    """Windows of at most `size` positions, over the passage's pieces or a `stretch` of them."""
    start, end = stretch or (0, len(passage))
    asked = min(len(question), longest_question(frame, size, overlap))
    question_at = len(frame.ids[0])
    passage_at = question_at + asked + len(frame.ids[2])
    windows, owners, position = [], [], 0
    for window in cover(start, end, size - len(frame) - asked, overlap):
        read = slice(window.start, window.end)
        ids, types = frame.around(question.ids[:asked], passage.ids[read])
        words = np.full((2, len(ids)), NO_WORD)
        words[0, question_at : question_at + asked] = question.first_words[:asked]
        words[1, passage_at : passage_at + read.stop - read.start] = passage.first_words[read]
        windows.append(np.vstack([ids, types, words]))
        owned = np.arange(window.own_start, window.own_end)
        owners.append(owned - window.start + position + passage_at)
        position += len(ids)
    ids, types, question_words, passage_words = np.hstack(windows)
    lengths = [window.shape[1] for window in windows]
    pooled = _pool(passage, start, end, np.concatenate(owners))
    return Layout(ids, types, question_words, passage_words, lengths, *pooled)


def _pool(
    passage: Pieces, start: int, end: int, positions: Numbers
) -> tuple[tuple[int, int], Pooling, Pooling]:
    """`positions` tells where each piece from `start` to `end` is best read."""
    low = min(int(passage.last_pieces.searchsorted(start)), len(passage.last_pieces) - 1)
    high = max(int(passage.first_pieces.searchsorted(end)), low + 1)
    words = np.arange(low, high)[:, None]
    first = passage.first_pieces[words].clip(start, end - 1)
    last = passage.last_pieces[words].clip(start, end - 1)

    def pooling(wanted: Numbers, claims: Numbers) -> Pooling:
        pieces = wanted.clip(first, last)
        depths = abs(claims[pieces] - words).clip(max=DEPTHS - 1)
        return Pooling(positions[pieces - start], depths, pieces == wanted)

    steps = np.arange(POOLED)
    starts = pooling(first + steps, passage.first_words)
    return (low, high), starts, pooling(last - steps, passage.last_words)
