"""Running a model over windows, in chunks of bounded size, and merging what it read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from allennlp.data import TextFieldTensors
from more_itertools import chunked
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map

from qafeatures.models.hardware import send
from qafeatures.runtime.spans.windows import Window

#: Tokens read at once outside training. More only fall out of the processor's cache.
CHUNK_TOKENS = {"cpu": 1 << 13, "cuda": 1 << 17}


@dataclass(frozen=True)
class Reading:
    """What a model makes of a passage. Where there is a null token, it is position 0."""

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
    """Read each row's windows. A row of the result starts at its first window's first token."""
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
    rows = [torch.cat([_weakest(null), *kept]) for null, kept in zip(nulls, owned, strict=True)]
    # The gradient of `pad_sequence` copies the whole batch once for each row.
    tokens = max(map(len, rows))
    merged = torch.stack([functional.pad(row, (0, 0, 0, tokens - len(row))) for row in rows])
    return Reading(merged[..., 0], merged[..., 1:])


def _weakest(nulls: list[Tensor]) -> Tensor:
    """Most windows rightly find no answer, so the one least sure of that speaks for the passage."""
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
    rows, starts, ends = send([(row, w.start, w.end) for row, w in chunk], device).T
    longest = max(window.end - window.start for _, window in chunk)
    positions = starts.unsqueeze(1) + torch.arange(longest, device=device)
    inside = positions < ends.unsqueeze(1)

    def window(values: Tensor) -> Tensor:
        cut = values[rows.unsqueeze(1), positions * inside]
        return cut * inside.view(*inside.shape, *[1] * (cut.dim() - 2))

    return tree_map(window, passage), tree_map(lambda values: values[rows], question)
