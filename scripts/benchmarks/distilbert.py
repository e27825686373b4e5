"""The shipped reader's peer: DistilBERT in ONNX Runtime, with int8 weights.

No part of our runtime is in its way from raw text to an answer.
"""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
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
        """Its summed logits, and its characters in the passage."""
        inside = np.flatnonzero([side == 1 for side in window.sequence_ids])
        logits = self._session.run(None, {"input_ids": np.array([window.ids], np.int64)})
        starts, ends = (each[0, inside] for each in logits)
        allowed = np.triu(np.tri(len(inside), k=LONGEST_ANSWER - 1, dtype=bool))
        scores = np.where(allowed, starts[:, None] + ends, -np.inf)
        first, last = inside[list(np.unravel_index(scores.argmax(), scores.shape))]
        offsets = window.offsets
        return float(scores.max()), offsets[first][0], offsets[last][1]
