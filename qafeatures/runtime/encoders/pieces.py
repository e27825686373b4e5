"""An encoder's pieces, and which words they belong to.

The tokenizer reads the raw text, as it did in pretraining, and knows nothing of our words. The two
meet by character offsets alone. So a word may have several pieces, share one with its neighbours,
or have none.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, pre_tokenizers
from tokenizers.models import Unigram

from qafeatures.errors import SetupError

Numbers = NDArray[np.int64]

#: In place of a word's number, for a piece that touches no word.
NO_WORD = -1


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
    """Offsets are (count, 2) arrays of starts and ends in the text, in order."""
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


class Cutter:
    """Cuts texts into pieces. It takes the tokenizer over, and changes its settings."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a passage is only text
        if isinstance(tokenizer.model, Unigram):
            _part_special_names(tokenizer)
        self.tokenizer = tokenizer
        self.frame = _frame(tokenizer)

    def __call__(self, text: str, word_offsets: NDArray) -> Pieces:
        encoding = self.tokenizer.encode(text, add_special_tokens=False)
        if not len(encoding):  # nothing but characters that the tokenizer drops
            return align(self.frame.ids[0][:1], np.zeros((1, 2), np.int64), word_offsets)
        return align(np.array(encoding.ids), np.array(encoding.offsets), word_offsets)


def _part_special_names(tokenizer: Tokenizer) -> None:
    """SentencePiece also has "</s>" as an ordinary piece, so its first character is cut off."""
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
