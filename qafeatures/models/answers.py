"""`qafeatures.spans.lines`, for a model that holds its candidates as tensors."""

from collections.abc import Sequence

from torch import Tensor

from qafeatures.spans.decoding import Candidates
from qafeatures.spans.lines import Line, write_lines
from qafeatures.text.pair import Metadata


def answer_lines(
    candidates: Candidates,
    null_scores: Tensor,
    metadata: Sequence[Metadata],
    threshold: float,
    top_k: int | None,
) -> list[Line]:
    columns = Candidates(*(column.numpy(force=True) for column in vars(candidates).values()))
    return write_lines(columns, null_scores.numpy(force=True), metadata, threshold, top_k)
