import pytest
import torch

from qafeatures.models.span_model import on_host
from qafeatures.runtime.spans.decoding import IMPOSSIBLE, Decoder


def spans(candidates, row):
    columns = (candidates.starts[row], candidates.ends[row], candidates.scores[row])
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return {(start, end): score for start, end, score in rows if score > IMPOSSIBLE / 2}


@pytest.mark.parametrize("conditional", [False, True])
@pytest.mark.parametrize(("longest", "beam"), [(1, None), (4, None), (50, None), (4, 3), (4, 99)])
def test_equals_brute_force(longest, beam, conditional):
    torch.manual_seed(0)
    lengths = [12, 1, 5, 2]
    padding = torch.arange(12) >= torch.tensor(lengths)[:, None]
    start = torch.randn(4, 12).masked_fill(padding, IMPOSSIBLE)
    end = torch.randn(4, 12 if conditional else 1, 12).masked_fill(padding[:, None], IMPOSSIBLE)
    end = end.expand(4, 12, 12)
    given = (lambda starts: end[torch.arange(4), starts.tolist()]) if conditional else end[:, 0]
    candidates = Decoder(longest, beam).candidates(*on_host(start, given))
    for row, length in enumerate(lengths):
        starts = sorted(range(length), key=lambda i: -start[row, i])[:beam]
        expected = {
            (i, j): float(start[row, i] + end[row, i, j])
            for i in starts
            for j in range(i, min(length, i + longest))
        }
        assert spans(candidates, row) == pytest.approx(expected)


def test_independent_ends_may_give_no_span():
    start, end = torch.tensor([[0.0, 3, 0], [0, 3, 0]]), torch.tensor([[0.0, 1, 2], [2, 1, 0]])
    candidates = Decoder(1, independent=True).candidates(*on_host(start, end))
    assert spans(candidates, 0) == {(1, 2): 5}
    assert spans(candidates, 1) == {}
