"""The keys of `model.decoder`, and the way from a model's tensors to the decoder's arrays."""

from collections.abc import Callable

from allennlp.common import FromParams
from numpy.typing import NDArray
from torch import Tensor

from qafeatures.runtime.spans.decoding import Decoder, EndLogits


class SpanDecoder(Decoder, FromParams):
    """A `Decoder` that a config can build."""


def on_host(
    start_logits: Tensor, end_logits: Tensor | Callable[[NDArray], Tensor]
) -> tuple[NDArray, EndLogits]:
    starts = start_logits.numpy(force=True)
    if isinstance(end_logits, Tensor):
        return starts, end_logits.numpy(force=True)
    return starts, lambda given: end_logits(given).numpy(force=True)
