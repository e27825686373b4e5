"""The fast columns and the fit, against plain loops and SciPy."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from qafeatures.screening import logit
from qafeatures.screening.blocks import MEANS, make_blocks
from qafeatures.screening.candidates import Candidates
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
    candidates = Candidates(np.array(offsets), rng.normal(size=f1.shape).astype("f"), f1)
    return make_blocks([range(len(TEXTS))], TEXTS, candidates)[0]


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


@pytest.mark.parametrize("start", [[], [5, -5, 5]])
def test_the_fit_reaches_scipys_optimum_from_anywhere(block, start):
    columns = np.random.default_rng(3).normal(size=(3, *block.exists.shape)).astype("f")
    columns[0] += block.good

    def loss(weights):
        scores = block.log_probabilities + np.tensordot(weights, columns, 1)
        rows = zip(scores, block.good, block.exists, strict=True)
        each = (logsumexp(s[exists]) - logsumexp(s[good]) for s, good, exists in rows if good.any())
        return sum(each) + logit.PENALTY * weights @ weights / 2

    found = logit.fit([block], [columns], np.array(start, float))
    assert loss(found) == pytest.approx(minimize(loss, np.zeros(3)).fun, abs=0.02)
