"""Our readers' peers: checkpoints in ONNX Runtime with int8 weights, and in transformers.

A peer gets the optimisations that an exported encoder gets: fused attention, the same quantizer and
the same session. None of our code lies on its way from raw text to an answer.
"""

import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from more_itertools import chunked
from tokenizers import Encoding, Tokenizer

from qafeatures.files import cache_directory, file_hash
from qafeatures.models.encoders.source import encoder_folder
from qafeatures.runtime.graphs import SLOWER_FUSIONS

DISTILBERT = "distilbert/distilbert-base-cased-distilled-squad"
PEERS = {"DistilBERT": DISTILBERT, "tinyroberta": "deepset/tinyroberta-squad2"}
WINDOW, STRIDE, LONGEST_ANSWER = 384, 128, 30
_GRAPH, _TOKENIZER = "int8.onnx", "tokenizer.json"


def exported_peer(name: str) -> Path:
    """The folder of one of `PEERS`. It is kept until the checkpoint, this file or ONNX Runtime
    changes."""
    checkpoint = encoder_folder(PEERS[name], download=True)
    key = f"{checkpoint.name[:12]}-{file_hash(__file__)[:12]}-{onnxruntime.__version__}"
    folder = cache_directory() / "benchmark" / f"{name}-{key}"
    if not folder.exists():
        print(f"Exporting {name}, which is done only once ...", file=sys.stderr)
        _export(checkpoint, folder)
    return folder


def _export(checkpoint: Path, folder: Path) -> None:
    """`folder` appears only when it is whole. No window is padded, so the graph takes no mask."""
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    from qafeatures.training.export.attention import fuse_attention
    from qafeatures.training.export.networks import quantize

    model = AutoModelForQuestionAnswering.from_pretrained(checkpoint).eval()
    fuse_attention(model.base_model)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        AutoTokenizer.from_pretrained(checkpoint).save_pretrained(made := Path(scratch, "made"))
        torch.onnx.export(
            model,
            (torch.ones(1, 8, dtype=torch.long),),
            made / _GRAPH,
            dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
            external_data=False,
            verbose=False,
        )
        quantize(made / _GRAPH)
        made.rename(folder)


class Peer:
    """An exported peer, which never abstains. Threads take whole questions, as ours do."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._threads = threads
        self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(WINDOW, stride=STRIDE, strategy="only_second")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            folder / _GRAPH, options, ["CPUExecutionProvider"], disabled_optimizers=SLOWER_FUSIONS
        )

    def __call__(self, questions: Sequence[str], passages: Sequence[str]) -> list[str]:
        with ThreadPoolExecutor(self._threads) as pool:
            return [answer for _, answer in pool.map(self.scored_answer, questions, passages)]

    def scored_answer(self, question: str, passage: str) -> tuple[float, str]:
        first = self._tokenizer.encode(question.strip(), passage)
        score, start, end = max(map(self._best_span, [first, *first.overflowing]))
        return score, passage[start:end]

    def _best_span(self, window: Encoding) -> tuple[float, int, int]:
        starts, ends = self._session.run(None, {"input_ids": np.array([window.ids], np.int64)})
        return best_span(window, starts[0], ends[0])


class InTransformers:
    """A question-answering checkpoint in PyTorch, run as transformers' documentation shows."""

    def __init__(self, name: str | Path, device: int = -1) -> None:
        from transformers import AutoModelForQuestionAnswering, AutoTokenizer

        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForQuestionAnswering.from_pretrained(name)
        self._model.to("cpu" if device < 0 else device).requires_grad_(False)
        self._batch_size = 1 if device < 0 else 64  # a CPU is quickest with no padding

    def __call__(self, requests: list[dict]) -> list[dict]:
        """An output line with an `answer` for each request's `question` and `passage`."""
        batches = chunked(requests, self._batch_size)
        return [{"answer": answer} for batch in batches for answer in self._answers(batch)]

    def _answers(self, requests: list[dict]) -> list[str]:
        windows = self._tokenizer(
            [each["question"].strip() for each in requests],
            [each["passage"] for each in requests],
            truncation="only_second",
            max_length=WINDOW,
            stride=STRIDE,
            return_overflowing_tokens=True,
            padding=True,
            return_tensors="pt",
        ).to(self._model.device)
        owners = windows.pop("overflow_to_sample_mapping").tolist()
        logits = self._model(**windows)
        starts, ends = logits.start_logits.cpu().numpy(), logits.end_logits.cpu().numpy()
        best = [(-np.inf, 0, 0)] * len(requests)
        for row, owner in enumerate(owners):
            best[owner] = max(
                best[owner], best_span(windows.encodings[row], starts[row], ends[row])
            )
        spans = zip(requests, best, strict=True)
        return [request["passage"][start:end] for request, (_, start, end) in spans]


def best_span(window: Encoding, starts: np.ndarray, ends: np.ndarray) -> tuple[float, int, int]:
    """The best span's summed logits, and its start and end in the passage."""
    inside = np.flatnonzero([side == 1 for side in window.sequence_ids])
    allowed = np.triu(np.tri(len(inside), k=LONGEST_ANSWER - 1, dtype=bool))
    scores = np.where(allowed, starts[inside, None] + ends[inside], -np.inf)
    first, last = inside[list(np.unravel_index(scores.argmax(), scores.shape))]
    offsets = window.offsets
    return float(scores.max()), offsets[first][0], offsets[last][1]
