import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import processors

from qafeatures.errors import SetupError
from qafeatures.runtime.pieces import (
    NO_WORD,
    PieceTokenizer,
    align,
    lay_out,
    training_stretch,
)
from qafeatures.text.tokenizer import tokenize
from tests.models.encoders.tiny_encoders import (
    byte_pairs,
    fixture_texts,
    sentence_pieces,
    word_pieces,
)

TOKENIZERS = [word_pieces, byte_pairs, sentence_pieces]
CUTTERS = [PieceTokenizer(make(fixture_texts())) for make in TOKENIZERS]
TEXTS = st.lists(
    st.sampled_from([*"ab .,'\n\u200b\u0301é北😀ﬁ", "don't", "mill", " the ", "1790", "  "]),
    max_size=40,
).map("".join)


def cut(cutter, text):
    return cutter.cut(text, tokenize(text))


def test_a_word_may_have_several_pieces_share_one_or_have_none():
    words = np.array([(0, 4), (5, 6), (6, 7), (8, 9), (12, 13)])
    pieces = align(np.arange(10, 15), np.array([(0, 2), (2, 4), (4, 7), (10, 11), (12, 13)]), words)
    assert pieces.first_words.tolist() == [0, 0, 1, NO_WORD, 4]
    assert pieces.last_words.tolist() == [0, 0, 2, NO_WORD, 4]
    assert pieces.first_pieces.tolist() == [0, 2, 2, 3, 4]
    assert pieces.last_pieces.tolist() == [1, 2, 2, 3, 4]
    assert [each.tolist() for each in pieces.by_word()] == [
        [10, 11, 12, 12, 13, 14],
        [2, 1, 1, 1, 1],
    ]


@pytest.mark.parametrize("cutter", CUTTERS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(text=TEXTS)
def test_a_pair_is_the_tokenizers_own_and_alignment_equals_a_search(cutter, text):
    text, question = f"x{text}", "Who built it?"
    layout = lay_out(cut(cutter, question), pieces := cut(cutter, text), cutter.frame, 512, 0)
    whole = cutter.backend.encode(question, text)
    assert (layout.ids.tolist(), layout.types.tolist()) == (whole.ids, whole.type_ids)
    words = tokenize(text).tolist()
    for piece, (start, end) in enumerate(cutter.backend.encode(text).offsets[1:-1]):
        touched = [n for n, word in enumerate(words) if max(start, word[0]) < min(end, word[1])]
        expected = (touched[0], touched[-1]) if touched else (NO_WORD, NO_WORD)
        assert (pieces.first_words[piece], pieces.last_words[piece]) == expected
        assert all(pieces.first_pieces[n] <= piece <= pieces.last_pieces[n] for n in touched)


@pytest.mark.parametrize("cutter", CUTTERS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(text=TEXTS, size=st.integers(12, 30), most=st.integers(1, 50), draw=st.floats(0, 0.99))
def test_windows_fit_and_lead_each_word_to_its_own_pieces(cutter, text, size, most, draw):
    question, passage = cut(cutter, "Who built it? " * 9), cut(cutter, f"mill {text} mill")
    word = int(draw * len(passage.first_pieces))
    for stretch in None, training_stretch(passage, (word, word), most, draw):
        layout = lay_out(question, passage, cutter.frame, size, 3, stretch)
        assert max(layout.lengths) <= size
        assert sum(layout.lengths) == len(layout.ids)
        low, high = layout.words
        assert low <= word < high
        assert stretch or (low, high) == (0, len(passage.first_pieces))
        for pooling, own in (
            (layout.starts, passage.first_pieces),
            (layout.ends, passage.last_pieces),
        ):
            position = pooling.positions[word - low, 0]
            assert layout.ids[position] == passage.ids[own[word]]
            assert layout.passage_words[position] == passage.first_words[own[word]]


def test_the_words_of_one_piece_start_and_end_at_their_own_depths():
    passage = align(np.array([7]), np.array([(0, 3)]), np.array([(0, 1), (1, 2), (2, 3)]))
    layout = lay_out(passage, passage, CUTTERS[0].frame, 20, 0)
    assert layout.starts.depths[layout.starts.present].tolist() == [0, 1, 2]
    assert layout.ends.depths[layout.ends.present].tolist() == [2, 1, 0]


@pytest.mark.parametrize("cutter", CUTTERS)
def test_a_special_tokens_name_in_a_text_is_only_text(cutter):
    separator = cutter.frame.ids[4][0]
    assert separator not in cut(cutter, "a [SEP] b </s> c").ids


def test_a_text_that_the_tokenizer_drops_whole_still_has_a_piece():
    assert cut(CUTTERS[0], "\u200b").first_words.tolist() == [NO_WORD]


def test_a_tokenizer_that_does_not_join_pairs_is_refused():
    tokenizer = byte_pairs(["a b"])
    tokenizer.post_processor = processors.ByteLevel()
    with pytest.raises(SetupError, match="joins a pair"):
        PieceTokenizer(tokenizer)


def test_pieces_and_windows_need_no_torch():
    code = (
        "import sys, qafeatures.runtime.pieces, qafeatures.models.encoders.source;"
        "assert not {'torch', 'allennlp', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
