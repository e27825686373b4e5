"""From words to an encoder's subword pieces and windows, and from the pieces' logits back to words.

The tokenizer reads the raw text, as it did in pretraining, and knows nothing of our words. The two
are aligned by character offsets alone. So a word may have several pieces, share one with its
neighbours, or have none.

Each window holds the question and a part of the passage, and the windows lie end to end. A word's
probability of starting the answer is the sum over its pieces, and likewise for the end:

    word_logits = logsumexp(where(present, piece_logits[positions, depths], -inf), axis=-1)

A piece that covers several words has a logit for each depth at which it can be cut. Depth 0 is its
own edge. The first position of each window scores no answer.
"""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, pre_tokenizers
from tokenizers.models import Unigram

from qafeatures.errors import SetupError
from qafeatures.runtime.spans.windows import cover, stretch_around

if TYPE_CHECKING:  # it imports spaCy, and so PyTorch where that is installed
    from qafeatures.text.annotated import AnnotatedText

Numbers = NDArray[np.int64]

#: In place of a word's number, for a piece that touches no word.
NO_WORD = -1
#: A word's start is pooled from this many of its first pieces, and its end from its last.
POOLED = 8
#: Cuts that lie deeper in a piece, counted in words, share the last of these logits.
DEPTHS = 4


@dataclass(frozen=True)
class Pieces:
    """One text's pieces. There is at least one."""

    ids: Numbers  # (pieces,)
    #: The first and the last word that each piece touches.
    first_words: Numbers  # (pieces,)
    last_words: Numbers  # (pieces,)
    #: The first and the last piece of each word. A word with none has the nearest.
    first_pieces: Numbers  # (words,)
    last_pieces: Numbers  # (words,)

    def __len__(self) -> int:
        return len(self.ids)

    def by_word(self) -> tuple[Numbers, Numbers]:
        """Each word's ids, end to end, and how many each word has."""
        counts = self.last_pieces - self.first_pieces + 1
        shifts = np.repeat(self.first_pieces - (counts.cumsum() - counts), counts)
        return self.ids[np.arange(len(shifts)) + shifts], counts


def align(ids: Numbers, piece_offsets: NDArray, word_offsets: NDArray) -> Pieces:
    """Find the words of each piece, and the pieces of each word.

    Args:
        ids: The pieces' ids.
        piece_offsets: Each piece's start and end in the text, in order, as (pieces, 2).
        word_offsets: The same for the words.
    """
    first_words, last_words = _overlapping(piece_offsets, word_offsets)
    apart = (first_words > last_words) | (piece_offsets[:, 0] == piece_offsets[:, 1])
    first_pieces, last_pieces = _overlapping(word_offsets, piece_offsets)
    first_pieces = first_pieces.clip(max=len(ids) - 1)
    return Pieces(
        ids,
        np.where(apart, NO_WORD, first_words),
        np.where(apart, NO_WORD, last_words),
        first_pieces,
        np.maximum(first_pieces, last_pieces),
    )


def _overlapping(spans: NDArray, others: NDArray) -> tuple[Numbers, Numbers]:
    """For each span, the first and last of `others` that it overlaps. With none, first > last."""
    first = others[:, 1].searchsorted(spans[:, 0], side="right")
    return first, others[:, 0].searchsorted(spans[:, 1]) - 1


@dataclass(frozen=True)
class Frame:
    """How a tokenizer joins a pair, such as `[CLS] question [SEP] passage [SEP]`.

    Both lists have five parts: before, the question, between, the passage, and after. The two
    texts have no ids here, and one type each.
    """

    ids: list[Numbers]
    types: list[Numbers]

    def __len__(self) -> int:
        return sum(map(len, self.ids))

    def around(self, question: Numbers, passage: Numbers) -> tuple[Numbers, Numbers]:
        """The pair's ids and types."""
        ids = [self.ids[0], question, self.ids[2], passage, self.ids[4]]
        types = [
            np.broadcast_to(kind, len(part)) for kind, part in zip(self.types, ids, strict=True)
        ]
        return np.concatenate(ids), np.concatenate(types)


class PieceTokenizer:
    """Cuts texts into pieces with `tokenizer`, whose settings it changes."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a passage is only text
        if isinstance(tokenizer.model, Unigram):
            _part_special_names(tokenizer)
        self.backend = tokenizer
        self.frame = _frame(tokenizer)

    def pieces(self, text: "AnnotatedText") -> Pieces:
        """The pieces of `text`. They are kept with it, since its questions share them."""
        return text.once(Pieces, self, lambda: self.cut(*text.respelled()))

    def cut(self, text: str, word_offsets: NDArray) -> Pieces:
        """Cut `text`, whose words start and end at the (words, 2) `word_offsets`."""
        encoding = self.backend.encode(text, add_special_tokens=False)
        if not len(encoding):  # nothing but characters that the tokenizer drops
            return align(self.frame.ids[0][:1], np.zeros((1, 2), np.int64), word_offsets)
        return align(np.array(encoding.ids), np.array(encoding.offsets), word_offsets)


def _part_special_names(tokenizer: Tokenizer) -> None:
    """Keep "</s>" in a text from becoming a special piece, by splitting off its "<"."""
    names = [each.content for each in tokenizer.get_added_tokens_decoder().values() if each.special]
    firsts = "|".join(f"{re.escape(name[0])}(?={re.escape(name[1:])})" for name in names)
    if firsts:
        steps = [tokenizer.pre_tokenizer, pre_tokenizers.Split(Regex(firsts), "isolated")]
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([step for step in steps if step])


def _frame(tokenizer: Tokenizer) -> Frame:
    pair = tokenizer.encode("a", "a")
    special = np.array(pair.special_tokens_mask)
    seams = np.flatnonzero(np.diff(special)) + 1
    if len(seams) != 4 or not special[0]:
        raise SetupError(
            "model.encoder.name must be an encoder whose tokenizer joins a pair as BERT's does: "
            "[CLS] question [SEP] passage [SEP]."
        )
    ids, types = np.split(np.array(pair.ids), seams), np.split(np.array(pair.type_ids), seams)
    for text in (1, 3):
        ids[text], types[text] = ids[text][:0], types[text][:1]
    return Frame(ids, types)


@dataclass(frozen=True)
class Pooling:
    """Which of the pieces' logits are summed for each word. Each array is (words, POOLED)."""

    positions: Numbers
    depths: Numbers
    present: NDArray[np.bool_]


@dataclass(frozen=True)
class Layout:
    """One question and its passage as an encoder reads them: windows that lie end to end."""

    ids: Numbers  # (positions,)
    types: Numbers
    #: The word whose features each position takes, or `NO_WORD`.
    question_words: Numbers
    passage_words: Numbers
    #: The number of positions in each window.
    lengths: list[int]
    #: The range of the passage's words that are read, and how their logits are pooled.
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
    """The most pieces of a question: half of what `frame` and `overlap` leave of `size`."""
    return (size - len(frame) - overlap) // 2


def training_stretch(
    passage: Pieces, span: tuple[int, int] | None, most: int, draw: float
) -> tuple[int, int]:
    """The range of the passage's pieces that training reads.

    Args:
        passage: The passage's pieces.
        span: The answer's first and last word, which the range holds, or None.
        most: About how many pieces the range has.
        draw: A random number from 0 to 1, which places the range.
    """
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
    """Arrange a question and its passage in windows.

    Args:
        question: The question's pieces, which every window repeats.
        passage: The passage's pieces.
        frame: The special pieces that go around the two.
        size: The most positions in a window.
        overlap: How many of the passage's pieces two neighbouring windows share.
        stretch: The range of the passage's pieces to read, or None for all.
    """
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
