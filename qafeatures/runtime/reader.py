"""A trained reader, ready to answer."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import constrained_batches, flatten, sliced

from qafeatures.corpus import Example, parse_request
from qafeatures.errors import check_count
from qafeatures.features.marks import Marks, find_marks
from qafeatures.runtime.calls import QuestionError, requests_of, result_of
from qafeatures.runtime.encoders.network import PieceNetwork
from qafeatures.runtime.inputs import Inputs
from qafeatures.runtime.manifest import read_manifest
from qafeatures.runtime.spans.decoding import Decoder, Likeliest, likeliest
from qafeatures.runtime.spans.lines import (
    Line,
    check_options,
    error_line,
    find_candidates,
    write_lines,
)
from qafeatures.runtime.trust import check_export
from qafeatures.runtime.words import Each, WordNetwork
from qafeatures.text.pair import Metadata

#: With more threads than this, they mostly wait for Python's share of the work.
_MOST_DEFAULT_THREADS = 4
#: Questions are annotated together, and held in memory, up to these numbers.
_CHUNK_QUESTIONS, _CHUNK_CHARACTERS = 256, 500_000
#: Each step is done for this many questions in turn, while its code and weights are in the cache.
_GROUP = 16


class Reader:
    """An exported reader. Threads may share one. `qafeatures.load` also finds others by name."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        threads: int | None = None,
        packages: Sequence[str] = (),
    ) -> None:
        """It may run code from `packages`, beside the plugins."""
        if threads is not None:
            check_count("threads", threads)
        self.folder = Path(folder)
        self.threads = threads or min(_cores(), _MOST_DEFAULT_THREADS)
        self.manifest = manifest = read_manifest(self.folder)
        self._packages = tuple(packages)
        check_export(self.folder, manifest, self._packages)
        self._inputs = Inputs(self.folder, manifest)
        self._network = (
            WordNetwork(self.folder, manifest, self._inputs)
            if manifest.kind == "words"
            else PieceNetwork(self.folder, manifest, self._inputs, self.threads)
        )

    def __reduce__(self) -> tuple[type, tuple]:
        """Another process opens the folder again."""
        return Reader, (self.folder.absolute(), self.threads, self._packages)

    @property
    def precomputed(self) -> set[str]:
        """The names of the features whose values it takes from its input."""
        return {name for feature in self._inputs.features.values() for name in feature.needs}

    def __call__(
        self,
        question: Any = None,
        context: Any = None,
        *,
        top_k: int | None = 1,
        threshold: float | None = None,
        handle_impossible_answer: bool | None = None,
        max_answer_len: int | None = None,
    ) -> Any:
        """`{"score", "start", "end", "answer", "no_answer_probability"}`, or a list for a list.

        Give a question and a context, lists of them, or `{"question", "context"}` dicts. Raises
        QuestionError, a ValueError, for one that cannot be read. docs/asking.md has the options.
        """
        top_k = 1 if top_k is None else top_k
        requests, many = requests_of(question, context)
        if threshold is None and handle_impossible_answer is not None:
            own = self.manifest.no_answer_threshold
            threshold = (own if own < 1 else 0.5) if handle_impossible_answer else 1
        examples = [parse_request(request) for request in requests]
        _require_sound((example.error for example in examples), many)
        lines = list(
            self.answer(examples, threshold, None if top_k == 1 else top_k, max_answer_len)
        )
        _require_sound((line.get("error") for line in lines), many)
        results = [result_of(line, top_k) for line in lines]
        return results if many else results[0]

    def answer(
        self,
        examples: Iterable[Example],
        threshold: float | None = None,
        top_k: int | None = None,
        max_answer_tokens: int | None = None,
    ) -> Iterator[Line]:
        """An output line for each example, in order, as `allennlp predict` gives them."""
        check_options(threshold, top_k)
        manifest = self.manifest
        limit = manifest.no_answer_threshold if threshold is None else threshold
        keys = dict(manifest.decoder)
        if max_answer_tokens is not None:
            check_count("The longest answer", max_answer_tokens)
            keys["max_answer_tokens"] = max_answer_tokens
        decoder = Decoder(**keys)

        def lines(questions: Sequence[Metadata], each: Each = map) -> list[Line]:
            sound = [question for question in questions if not question.example.error]
            readings = [self._network.prepare(question.pair) for question in sound]
            logits = [read(each) for read in readings]
            found = (find_candidates(decoder, *x, manifest.null_token) for x in logits)
            return [
                error_line(question.example)
                if question.example.error
                else write_lines(*next(found), [question], limit, top_k)[0]
                for question in questions
            ]

        for chunk in _chunks(examples):
            questions = self._inputs.prepare(chunk)
            with self._workers() as each:
                # Threads take a group of questions each or, if there is one group, its windows.
                groups = list(sliced(questions, min(_GROUP, -(-len(questions) // self.threads))))
                answered = [lines(questions, each)] if len(groups) == 1 else each(lines, groups)
                whole = list(flatten(answered))
            yield from whole

    def candidates(self, examples: Iterable[Example], count: int) -> Iterator[Likeliest]:
        """Each example's likeliest spans, as the network scores them: overlapping ones too, and
        none cleaned. An example that cannot be read has none."""
        check_count("count", count)
        manifest = self.manifest
        # Where the end depends on the start, each start that is tried costs a run of a graph.
        beam = max(manifest.decoder["beam"] or 1, math.isqrt(count))
        decoder = Decoder(
            manifest.decoder["max_answer_tokens"], beam if manifest.conditional_end else None
        )
        for chunk in _chunks(examples):
            for question in self._inputs.prepare(chunk):
                if question.example.error:
                    yield Likeliest(np.zeros((0, 2), np.int32), np.zeros(0), 0.0)
                    continue
                logits = self._network.prepare(question.pair)(map)
                found = find_candidates(decoder, *logits, manifest.null_token)
                yield likeliest(*found, question.pair.passage.offsets, count)

    def marks(self, example: Example) -> Marks:
        """What each feature gives each token of the passage."""
        (question,) = self._inputs.prepare([example])
        _require_sound([question.example.error], many=False)
        return find_marks(question.pair, self._inputs.features, self._inputs.vocabulary)

    @contextmanager
    def _workers(self) -> Iterator[Each]:
        if self.threads == 1 or self._network.shares_threads:
            yield map
            return
        with ThreadPoolExecutor(self.threads) as pool:
            yield lambda function, items: (pool.map if len(items) > 1 else map)(function, items)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _chunks(examples: Iterable[Example]) -> Iterator[Sequence[Example]]:
    return constrained_batches(
        examples, _CHUNK_CHARACTERS, _CHUNK_QUESTIONS, lambda e: len(e.passage), strict=False
    )


def _require_sound(errors: Iterable[str | None], many: bool) -> None:
    for place, error in enumerate(errors):
        if error:
            raise QuestionError(f"Item {place} of the list: {error}" if many else error)
