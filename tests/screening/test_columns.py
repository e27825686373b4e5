"""The fast columns, against plain loops."""

import numpy as np
import pytest

from qafeatures.screening.candidates import CandidateTable
from qafeatures.screening.columns import MEANS, Block
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.tokenizer import tokenize

PASSAGES = ["Ivo sold figs. Mara bought them all, in May. " * 3, "Tess rowed.", "Odo"]
TEXTS = [AnnotatedText.from_offsets(text, tokenize(text)) for text in PASSAGES] * 10


@pytest.fixture(scope="module")
def spans():
    rng = np.random.default_rng(0)
    return [np.sort(rng.integers(len(text), size=(8, 2))) for text in TEXTS]


@pytest.fixture(scope="module")
def block(spans):
    rng = np.random.default_rng(1)
    offsets = [
        np.c_[t.offsets[s[:, 0], 0], t.offsets[s[:, 1], 1]]
        for t, s in zip(TEXTS, spans, strict=True)
    ]
    f1 = rng.choice([0, 0.4, 1, np.nan], (len(TEXTS), 8), p=[0.5, 0.2, 0.2, 0.1])
    logs, zeros = rng.normal(size=f1.shape).astype("f"), np.zeros(len(TEXTS))
    candidates = CandidateTable(np.array(offsets), logs, f1, zeros, zeros, zeros)
    return Block(0, range(len(TEXTS)), TEXTS, candidates)


def test_the_columns_equal_a_loop_over_their_definition(block, spans):
    rng = np.random.default_rng(2)
    values = [rng.normal(size=len(text)) for text in TEXTS]
    expected = np.zeros((10, *block.exists.shape))
    for question, place in zip(*np.nonzero(block.exists[:, 1:]), strict=True):
        (first, last), own = spans[question][place + 1], values[question]
        sentences = [s for s in TEXTS[question].sentences if s.start <= last and first < s.stop]
        sentence = own[sentences[0].start : sentences[-1].stop]
        before, after = own[:first][::-1], own[last + 1 :]
        expected[:, question, place + 1] = [
            *(
                own[first : last + 1].mean(),
                own[first],
                own[last],
                before[:1].sum(),
                after[:1].sum(),
            ),
            *(
                before[:4].sum() / 4,
                after[:4].sum() / 4,
                (before[:12].sum() + after[:12].sum()) / 24,
            ),
            *(sentence.mean(), np.arcsinh(sentence.sum())),
        ]
    whole, weights = np.concatenate(values), rng.normal(size=block.exists.shape)
    np.testing.assert_allclose(block.columns(whole), expected, atol=1e-5)
    for number in range(MEANS):
        np.testing.assert_allclose(block.mean(number, whole), expected[number], atol=1e-5)
        weighted = (weights * expected[number]).sum()
        assert block.spread(number, weights) @ whole == pytest.approx(weighted, abs=1e-4)
