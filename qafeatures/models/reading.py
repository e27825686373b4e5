"""Running a network over a long passage's overlapping windows, and merging their outputs.

Windows are run in chunks with a bounded number of tokens, so memory does not grow with the passage.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from allennlp.common import FromParams
from allennlp.data import TextFieldTensors
from more_itertools import chunked
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map

from qafeatures.errors import SetupError
from qafeatures.models.hardware import send
from qafeatures.runtime.spans.windows import Window, cover, stretch_around


class Windows(FromParams):
    """How a passage that is too long to read at once is cut up.

    Args:
        size: The tokens in a window.
        overlap: The tokens that two neighbouring windows share.
        max_training_tokens: Of a longer passage, training reads only a stretch of this length that
            holds the answer, which bounds a step's memory.
    """

    def __init__(self, size: int = 800, overlap: int = 128, max_training_tokens: int = 800) -> None:
        if not 0 <= overlap < size or max_training_tokens < 1:
            raise SetupError(
                f"windows.overlap ({overlap}) must be at least 0 and below windows.size ({size}), "
                "and windows.max_training_tokens at least 1."
            )
        self.size, self.overlap, self.max_training_tokens = size, overlap, max_training_tokens

    def cover(self, start: int, end: int) -> list[Window]:
        """The windows that cover the tokens from `start` to `end`."""
        return cover(start, end, self.size, self.overlap)

    def training_stretch(
        self, length: int, span: tuple[int, int] | None, draw: float
    ) -> tuple[int, int]:
        """The part of a passage that training reads. `draw`, from 0 to 1, places it."""
        return stretch_around(length, span, self.max_training_tokens, draw)


#: The most tokens in one forward pass outside training. Larger chunks overflow a CPU's cache.
CHUNK_TOKENS = {"cpu": 1 << 13, "cuda": 1 << 17}


@dataclass(frozen=True)
class Reading:
    """A network's outputs for each token of a passage. The null token, if any, is position 0."""

    start_logits: Tensor  # (batch, tokens)
    #: The end logits, or, where those depend on the start, what they are computed from.
    end_states: Tensor  # (batch, tokens, width)


Read = Callable[[TextFieldTensors, TextFieldTensors], Reading]


def read_windows(
    read: Read,
    passage: TextFieldTensors,
    question: TextFieldTensors,
    windows: Sequence[Sequence[Window]],
    null_token: bool,
) -> Reading:
    """Run `read` on every window of every passage in a batch, and merge each passage's outputs.

    Args:
        read: Runs the network on a batch of windows and their questions.
        passage: The batch's padded passages.
        question: The batch's padded questions.
        windows: For each passage, the windows that cover the tokens to be read.
        null_token: Whether `read` puts a null token before each window.

    Returns:
        One row for each passage, which starts at its first window's first token.
    """
    tensor = next(iter(next(iter(passage.values())).values()))
    device, longest = tensor.device, max(each[0].end - each[0].start for each in windows)
    per_chunk = max(1, CHUNK_TOKENS.get(device.type, CHUNK_TOKENS["cuda"]) // longest)
    jobs = [(row, window) for row, each in enumerate(windows) for window in each]
    if len(jobs) == len(windows) and (torch.is_grad_enabled() or len(jobs) <= per_chunk):
        whole = longest == tensor.size(1) and all(window.start == 0 for _, window in jobs)
        return read(passage, question) if whole else read(*_cut(passage, question, jobs, device))

    offset = int(null_token)
    nulls: list[list[Tensor]] = [[] for _ in windows]
    owned: list[list[Tensor]] = [[] for _ in windows]
    for chunk in chunked(jobs, per_chunk):
        reading = read(*_cut(passage, question, chunk, device))
        states = torch.cat([reading.start_logits.unsqueeze(2), reading.end_states], dim=2)
        for (row, window), state in zip(chunk, states, strict=True):
            nulls[row].append(state[:offset])
            owned[row].append(state[window.kept(offset)])
    rows = [torch.cat([_lowest_null(null), *kept]) for null, kept in zip(nulls, owned, strict=True)]
    # The gradient of `pad_sequence` copies the whole batch once for each row.
    tokens = max(map(len, rows))
    merged = torch.stack([functional.pad(row, (0, 0, 0, tokens - len(row))) for row in rows])
    return Reading(merged[..., 0], merged[..., 1:])


def _lowest_null(nulls: list[Tensor]) -> Tensor:
    """The null token's outputs from the window with the lowest no-answer logit.

    Most windows of an answerable passage lack the answer, so their high logits must not count.
    """
    states = torch.cat(nulls)
    if len(states) <= 1:
        return states
    return states.index_select(0, states[:, 0].argmin(keepdim=True))


def _cut(
    passage: TextFieldTensors,
    question: TextFieldTensors,
    chunk: list[tuple[int, Window]],
    device: torch.device,
) -> tuple[TextFieldTensors, TextFieldTensors]:
    """A padded batch of the windows in `chunk`, and their questions. Each names its batch row."""
    rows, starts, ends = send([(row, w.start, w.end) for row, w in chunk], device).T
    longest = max(window.end - window.start for _, window in chunk)
    positions = starts.unsqueeze(1) + torch.arange(longest, device=device)
    inside = positions < ends.unsqueeze(1)

    def window(values: Tensor) -> Tensor:
        cut = values[rows.unsqueeze(1), positions * inside]
        return cut * inside.view(*inside.shape, *[1] * (cut.dim() - 2))

    return tree_map(window, passage), tree_map(lambda values: values[rows], question)
