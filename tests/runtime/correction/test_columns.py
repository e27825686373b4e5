"""A correction's options, columns and decoding, against plain loops."""

import numpy as np
import pytest
from scipy.special import softmax

from qafeatures.runtime.correction.columns import Batch, Design, Encoding
from qafeatures.runtime.correction.options import MOST_SPANS, list_options, unscored_options
from qafeatures.runtime.spans.decoding import Likeliest
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair
from qafeatures.text.tokenizer import tokenize


def annotated(text):
    return AnnotatedText.from_offsets(text, tokenize(text))


PASSAGES = ["Ivo sold figs. Mara bought them all, in May. " * 3, "Tess rowed.", "Odo"]
TEXTS = list(map(annotated, PASSAGES)) * 10
RANDOM = np.random.default_rng(0)
#: For each text, the first and the last token of a few spans.
SPANS = [np.sort(RANDOM.integers(len(text), size=(RANDOM.integers(1, 9), 2))) for text in TEXTS]


@pytest.fixture(scope="module")
def batch():
    options = [
        unscored_options(text, np.c_[text.offsets[spans[:, 0], 0], text.offsets[spans[:, 1], 1]])
        for text, spans in zip(TEXTS, SPANS, strict=True)
    ]
    return Batch(options, [Pair(text, annotated("Who?"), {}) for text in TEXTS], may_abstain=True)


def test_the_columns_equal_a_loop_over_their_definition(batch):
    rng = np.random.default_rng(2)
    values = [rng.normal(size=(len(text), 2)) for text in TEXTS]
    expected = np.zeros((2, 10, *batch.is_span.shape))
    for question, (text, own) in enumerate(zip(TEXTS, values, strict=True)):
        for place, (first, last) in enumerate(SPANS[question], 1):
            sentences = [s for s in text.sentences if s.start <= last and first < s.stop]
            sentence = own[sentences[0].start : sentences[-1].stop]
            before, after = own[:first][::-1], own[last + 1 :]
            columns = [own[first : last + 1].mean(0), own[first], own[last]]
            columns += [before[:1].sum(0), after[:1].sum(0)]
            columns += [before[:4].sum(0) / 4, after[:4].sum(0) / 4]
            columns += [(before[:12].sum(0) + after[:12].sum(0)) / 24]
            columns += [sentence.mean(0), np.arcsinh(sentence.sum(0))]
            expected[:, :, question, place] = np.transpose(columns)
    found = batch.columns(np.concatenate(values))
    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-5)


def test_the_chosen_span_has_the_best_expected_overlap(batch):
    scores = batch.log_probabilities + np.random.default_rng(3).normal(size=batch.is_span.shape)
    best, no_answer = batch.choose(scores)
    for question, spans in enumerate(SPANS):
        abstaining, *chances = softmax(scores[question, : 1 + len(spans)])
        tokens = [set(range(first, last + 1)) for first, last in spans]
        worths = [
            np.dot(chances, [2 * len(a & b) / (len(a) + len(b)) for b in tokens]) for a in tokens
        ]
        assert worths[best[question] - 1] == pytest.approx(max(worths))
        assert no_answer[question] == pytest.approx(abstaining / (abstaining + max(worths)))


def test_each_category_has_its_own_weights_and_a_new_one_has_the_blanks(batch):
    ids = [np.arange(len(text)) % 6 for text in TEXTS]
    design = Design([Encoding.of(ids, are_ids=True)] * 2, words=True)
    whole = np.concatenate(ids)
    _, indicators = design.describe(batch, [whole, whole + 6])
    owners = design.owners[design.width + indicators]
    assert [np.unique(each).tolist() for each in owners] == [[1]] * 10 + [[2]] * 10 + [[3]] * 6
    assert indicators[0, 0, 1] == 1 + ids[0][SPANS[0][0, 0]]
    assert all(len(np.unique(each)) == 1 for each in indicators[10:20])


def texts_of_options(passage, answer):
    start = passage.index(answer)
    found = Likeliest(np.array([[start, start + len(answer)]]), np.zeros(1), -np.inf)
    options = list_options(Pair(annotated(passage), annotated("Who?"), {}), found)
    assert np.isfinite(options.columns).all() and options.log_probabilities.argmax() == 1
    return [passage[start:end] for start, end in options.offsets]


def test_the_options_are_abstaining_the_models_spans_and_whole_sentences_and_clauses():
    found = texts_of_options("ann: it broke, so i left\nbo: try a reboot. It helps.", "broke")
    assert found[:2] == ["", "broke"] and len(set(found)) == len(found)
    assert {"ann", "bo", "it broke", "ann: it broke, so i left", "bo: try a reboot"} <= {*found}


def test_a_wrapped_line_does_not_end_a_sentence():
    sentence = "The ferry that Mara bought in the spring of that year, with her\nsister, sank"
    assert texts_of_options(f"{sentence}. Ivo swam.", "Mara")[2] == sentence


@pytest.mark.parametrize("passage", ["?", "? !", "a", "a b. " * 3000])
def test_any_passage_has_a_bounded_number_of_options(passage):
    assert 2 <= len(texts_of_options(passage, passage[0])) <= 1 + MOST_SPANS
