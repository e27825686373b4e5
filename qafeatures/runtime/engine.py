"""Runs an export's network on questions, over several threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from more_itertools import flatten, sliced
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.runtime.encoder_network import PieceNetwork
from qafeatures.runtime.inputs import TextInputs
from qafeatures.runtime.manifest import SECOND_STAGE, ExportManifest, part_path, read_manifest
from qafeatures.runtime.spans.decoding import Decoder, Logits, best_overlap
from qafeatures.runtime.spans.lines import Answers, find_candidates
from qafeatures.runtime.stages import SecondReading
from qafeatures.runtime.word_network import Each, WordNetwork
from qafeatures.text.pair import Metadata

T = TypeVar("T")

#: Each step is done for this many questions in turn, while its code and weights are in the cache.
_GROUP = 16


class Engine:
    """An export's network and any second stage, with the threads that run them.

    Args:
        folder: The export's folder.
        manifest: Its description.
        inputs: What turns examples into the network's inputs.
        threads: How many threads to use.
        packages: The packages whose code a second stage may run.
    """

    def __init__(
        self,
        folder: Path,
        manifest: ExportManifest,
        inputs: TextInputs,
        threads: int,
        packages: Sequence[str] = (),
    ) -> None:
        self.manifest, self.inputs, self._threads = manifest, inputs, threads
        self.network: WordNetwork | PieceNetwork
        if manifest.kind == "pieces":
            self.network = PieceNetwork(folder, manifest, inputs, threads)
        else:
            self.network = WordNetwork(folder, manifest, inputs)
        self.second_stage: SecondReading | None = None
        if manifest.second_stage:
            # The encoder reads too little at a time to share, so threads take whole questions.
            encoder = read_manifest(inner := part_path(folder, SECOND_STAGE))
            engine = Engine(inner, encoder, TextInputs(inner, encoder, packages), threads=1)
            self.second_stage = SecondReading(manifest, engine)

    def run(
        self, examples: Sequence[Example], finish: Callable[[Metadata, Logits], T]
    ) -> list[T | Example]:
        """Run the network on each example, and call `finish` on its logits in a worker thread.

        Returns:
            What `finish` gave for each example. An example that cannot be read comes back itself,
            with its `error` set.
        """

        def run_group(questions: Sequence[Metadata], each: Each = map) -> list[T | Example]:
            pairs = [question.pair for question in questions if not question.example.error]
            readings = [self.network.prepare(pair) for pair in pairs]
            logits = [read(each) for read in readings]
            found = iter(self.second_stage.revise(pairs, logits) if self.second_stage else logits)
            return [
                question.example if question.example.error else finish(question, next(found))
                for question in questions
            ]

        if not examples:
            return []
        questions = self.inputs.prepare(examples)
        # Threads take a group of questions each or, if there is one group, its windows.
        groups = list(sliced(questions, min(_GROUP, -(-len(questions) // self._threads))))
        with self._workers() as each:
            if len(groups) == 1:
                return run_group(questions, each)
            return list(flatten(each(run_group, groups)))

    def read(
        self, examples: Sequence[Example], decoder: Decoder, finish: Callable[[Answers], T]
    ) -> list[T | Example]:
        """Like `run`, but `finish` gets the answers that `decoder` finds in the logits."""
        return self.run(examples, lambda *output: finish(self.decode(decoder, *output)))

    def decode(self, decoder: Decoder, question: Metadata, logits: Logits) -> Answers:
        """The answers that `decoder` finds in one question's logits."""
        spans, null_scores = find_candidates(decoder, *logits, self.manifest.null_token)
        if not (self.second_stage and self.second_stage.keys.by_overlap):
            return Answers(question, spans, null_scores)
        chances = np.exp(spans.scores - spans.scores.max())
        (best,), _ = best_overlap(spans.starts, spans.ends + 1, chances)
        return Answers(question, spans, null_scores, preferred=int(best))

    def start_logits(self, example: Example) -> tuple[NDArray, NDArray]:
        """For each token of the passage, its first character and its logit as an answer's start.

        A search compares sentences by these. It has chosen the sentences already, so a reader with
        two stages skips its first stage here.
        """
        if self.second_stage:
            return self.second_stage.engine.start_logits(example)
        (question,) = self.inputs.prepare([example])
        starts, _ = self.network.prepare(question.pair)(map)
        return question.pair.passage.offsets[:, 0], starts[0, self.manifest.null_token :]

    @contextmanager
    def _workers(self) -> Iterator[Each]:
        if self._threads == 1 or self.network.shares_threads:
            yield map
            return
        with ThreadPoolExecutor(self._threads) as pool:
            yield lambda function, items: (pool.map if len(items) > 1 else map)(function, items)
