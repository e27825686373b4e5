"""The encoder's peer: the loops that a user of transformers would write."""

import random
from typing import Any

import torch
from more_itertools import chunked
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from qafeatures.corpus import Example, read_examples
from qafeatures.models.encoders.source import encoder_folder
from scripts.benchmarks.jobs import Config, timed
from scripts.benchmarks.measuring import Figures, Turn
from scripts.benchmarks.turns import TurnClock


class PlainLoop:
    """Takes its encoder, precision, sizes and data from one of our configs."""

    def __init__(self, config: Config) -> None:
        self.config, self.windows = config, config["model"]["windows"]
        self.batch_size = config["data_loader"]["batch_size"]
        device = config["trainer"]["cuda_device"]
        self.device = torch.device("cpu" if device < 0 else device)
        folder = encoder_folder(config["model"]["encoder"]["name"])
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = AutoModelForQuestionAnswering.from_pretrained(folder, num_labels=2)
        self.model.to(self.device)

    def encode(self, examples: list[Example], **options: Any) -> Any:
        return self.tokenizer(
            [example.question for example in examples],
            [example.passage for example in examples],
            truncation="only_second",
            max_length=self.windows["size"],
            padding="longest",
            return_tensors="pt",
            **options,
        )

    def run(self, inputs: Any, **labels: torch.Tensor) -> Any:
        tensors = {name: inputs[name] for name in self.tokenizer.model_input_names} | labels
        bf16 = self.config["model"]["precision"] == "bf16"
        with torch.autocast(self.device.type, torch.bfloat16, enabled=bf16):
            return self.model(**{name: each.to(self.device) for name, each in tensors.items()})

    def loss(self, examples: list[Example]) -> torch.Tensor:
        inputs = self.encode(examples)
        spans = [example.label or (0, 1) for example in examples]
        labels = [
            [inputs.char_to_token(row, at, sequence_index=1) or 0 for at in (start, end - 1)]
            for row, (start, end) in enumerate(spans)
        ]
        starts, ends = torch.tensor(labels).T
        return self.run(inputs, start_positions=starts, end_positions=ends).loss

    @torch.no_grad()
    def answer(self, examples: list[Example]) -> list[str]:
        """Each window's likeliest start and end. A real decoder would take longer."""
        inputs = self.encode(
            examples, stride=self.windows["overlap"], return_overflowing_tokens=True
        )
        outputs = self.run(inputs)
        spans = torch.stack([outputs.start_logits.argmax(1), outputs.end_logits.argmax(1)], dim=1)
        rows = zip(inputs["input_ids"], spans.tolist(), strict=True)
        return [self.tokenizer.decode(ids[start : end + 1]) for ids, (start, end) in rows]


def train_in_turns(config: Config, turn: Turn) -> Figures:
    loop, examples = PlainLoop(config), read_examples(config["train_data_path"])
    random.Random(0).shuffle(examples)
    optimizer = torch.optim.AdamW(loop.model.train().parameters(), lr=1e-4, fused=True)
    with TurnClock(turn) as clock:
        for batch in chunked(examples, loop.batch_size):
            optimizer.zero_grad()
            loop.loss(batch).backward()
            torch.nn.utils.clip_grad_norm_(loop.model.parameters(), 1.0)
            optimizer.step()
            clock.on_batch()
    return {"seconds": clock.seconds}


def predict(config: Config, path: str) -> Figures:
    loop, examples = PlainLoop(config), read_examples(path)
    loop.answer(examples[-1:])
    seconds = timed(lambda: list(map(loop.answer, chunked(examples, loop.batch_size))))
    singles = sorted(timed(lambda: loop.answer([each])) for each in examples[:31])  # noqa: B023
    return {"seconds": seconds, "latency_ms": 1000 * singles[len(singles) // 2]}
