"""Our readers' peer: DistilBERT, in ONNX Runtime with int8 weights, and in transformers.

None of our code lies on its way from raw text to an answer.
"""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from more_itertools import chunked
from tokenizers import Encoding, Tokenizer

NAME = "distilbert/distilbert-base-cased-distilled-squad"
WINDOW, STRIDE, LONGEST_ANSWER = 384, 128, 30
_GRAPH, _TOKENIZER = "int8.onnx", "tokenizer.json"


def export(checkpoint: Path, folder: Path) -> None:
    """`folder` appears only when it is whole. No window is padded, so the graph takes no mask."""
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    model = AutoModelForQuestionAnswering.from_pretrained(checkpoint).eval()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        plain, made = Path(scratch, "fp32.onnx"), Path(scratch, "made")
        AutoTokenizer.from_pretrained(checkpoint).save_pretrained(made)
        torch.onnx.export(
            model,
            (torch.ones(1, 8, dtype=torch.long),),
            plain,
            input_names=["input_ids"],
            dynamic_axes={"input_ids": {1: "pieces"}},
            opset_version=17,
            dynamo=False,
        )
        quantize_dynamic(plain, made / _GRAPH)
        made.rename(folder)


class DistilBert:
    """Threads take whole questions, as ours do, so that none waits for another."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._threads = threads
        self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(WINDOW, stride=STRIDE, strategy="only_second")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            folder / _GRAPH, options, ["CPUExecutionProvider"]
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
