"""The usual rival: a SQuAD transformer, fine-tuned on the labels with a plain transformers loop.

No code of qafeatures is involved. The rate, the epochs and the windows are those of transformers'
question-answering example, and were not tuned. Two things favour the rival: batches hold windows
of like length, which saves it time, and its answers may be as long as these domains' are.
"""

import random
from collections.abc import Sequence

import torch
from more_itertools import chunked
from transformers import (
    AutoModelForQuestionAnswering,
    AutoTokenizer,
    BatchEncoding,
    get_linear_schedule_with_warmup,
)

from qafeatures.corpus import Example

RATE, EPOCHS, BATCH_SIZE = 3e-5, 2, 8
#: In word pieces.
WINDOW, STRIDE, LONGEST_ANSWER = 384, 128, 100


class Rival:
    """A question-answering checkpoint, which computes in bf16 on the CPU."""

    def __init__(self, name: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForQuestionAnswering.from_pretrained(name)

    def train(self, examples: Sequence[Example], seed: int) -> None:
        torch.manual_seed(seed)
        shuffler = random.Random(seed)
        rows = [row for example in examples for row in self._labelled_windows(example)]
        batches = list(chunked(sorted(rows, key=lambda row: len(row["input_ids"])), BATCH_SIZE))
        optimizer = torch.optim.AdamW(self._model.parameters(), RATE, weight_decay=0, fused=True)
        schedule = get_linear_schedule_with_warmup(optimizer, 0, EPOCHS * len(batches))
        self._model.train()
        for _ in range(EPOCHS):
            for batch in shuffler.sample(batches, len(batches)):
                with torch.autocast("cpu", torch.bfloat16):
                    loss = self._model(**self._tokenizer.pad(batch, return_tensors="pt")).loss
                loss.backward()
                torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()

    def answers(self, examples: Sequence[Example]) -> list[str]:
        """The best span of each passage. It never abstains, since every question has an answer."""
        self._model.eval()
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            return [self._answer(example) for example in examples]

    def _windows(self, example: Example) -> BatchEncoding:
        return self._tokenizer(
            [example.question.strip()],
            [example.passage],
            truncation="only_second",
            max_length=WINDOW,
            stride=STRIDE,
            return_overflowing_tokens=True,
        )

    def _labelled_windows(self, example: Example) -> list[dict]:
        """A window that lacks part of the answer points at its first piece, as is usual."""
        assert example.label
        start, end = example.label
        rows = []
        for window in self._windows(example).encodings:
            first, last = window.char_to_token(start, 1), window.char_to_token(end - 1, 1)
            if first is None or last is None:
                first = last = 0
            rows.append({"input_ids": window.ids, "start_positions": first, "end_positions": last})
        return rows

    def _answer(self, example: Example) -> str:
        spans = []
        for window in self._windows(example).encodings:
            output = self._model(torch.tensor([window.ids]))
            inside = [place for place, side in enumerate(window.sequence_ids) if side == 1]
            scores = output.start_logits[0, inside, None].float() + output.end_logits[0, inside]
            allowed = torch.ones_like(scores, dtype=torch.bool).triu().tril(LONGEST_ANSWER - 1)
            scores = scores.masked_fill(~allowed, -torch.inf)
            first, last = divmod(int(scores.argmax()), len(inside))
            start, end = window.offsets[inside[first]][0], window.offsets[inside[last]][1]
            spans.append((float(scores.max()), example.passage[start:end]))
        return max(spans)[1]
