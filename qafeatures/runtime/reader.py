"""A trained reader, ready to answer."""

import copy
import math
import os
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import constrained_batches

from qafeatures.corpus import Example, parse_request
from qafeatures.errors import check_count
from qafeatures.features.base import Feature, Vocabulary
from qafeatures.features.function import FunctionFeature
from qafeatures.features.marks import Marks, find_marks, shown
from qafeatures.runtime import calls
from qafeatures.runtime.calibration import (
    NOT_ENGLISH,
    CalibratedVerdict,
    Calibration,
    export_fingerprint,
    is_foreign,
    read_calibration,
)
from qafeatures.runtime.correction.columns import THRESHOLD
from qafeatures.runtime.correction.correction import Correction, Explanation, read_corrections
from qafeatures.runtime.documents.index import Index, LastIndex
from qafeatures.runtime.documents.search import (
    UNCALIBRATED,
    Contender,
    Source,
    contenders,
    indexed,
    merged_line,
    with_unread_files,
    without_places,
)
from qafeatures.runtime.engine import Engine
from qafeatures.runtime.inputs import TextInputs
from qafeatures.runtime.manifest import LinkedVectors, read_manifest
from qafeatures.runtime.spans.decoding import Decoder, Likeliest, Logits, likeliest
from qafeatures.runtime.spans.lines import (
    Answers,
    Line,
    PassageVerdict,
    check_options,
    error_line,
    find_candidates,
    write_line,
)
from qafeatures.text.pair import Metadata

#: A passage of more characters than this is searched, and only its best parts are read.
LONG_PASSAGE = 5000
#: With more threads than this, they mostly wait for Python's share of the work.
_MOST_DEFAULT_THREADS = 4
#: Questions are annotated together, and held in memory, up to these numbers.
_CHUNK_QUESTIONS, _CHUNK_CHARACTERS = 256, 500_000
_NO_SPANS = Likeliest(np.zeros((0, 2), np.int32), np.zeros(0), 0.0)


class Reader:
    """An exported reader, which threads may share. `qafeatures.load` is the usual way to get one.

    Args:
        folder: A folder that `qafeatures export` or `qafeatures adapt` wrote.
        threads: How many threads to compute with. By default, one for each core, up to four.
        packages: Packages of your own whose code the reader may run.

    Example:
        >>> reader = qafeatures.load("squad1")
        >>> reader(question="Who rowed?", context="Ann Lee rowed home.")["answer"]
        'Ann Lee'
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        threads: int | None = None,
        packages: Sequence[str] = (),
    ) -> None:
        if threads is not None:
            check_count("threads", threads)
        self.folder = Path(folder)
        self.threads = threads or min(_cores(), _MOST_DEFAULT_THREADS)
        self.manifest = manifest = read_manifest(self.folder)
        self.packages = tuple(packages)
        self.calibration = read_calibration(self.folder)
        self.fingerprint = export_fingerprint(self.folder)
        self._inputs = TextInputs(self.folder, manifest, self.packages)
        self.engine = Engine(self.folder, manifest, self._inputs, self.threads, self.packages)
        self.corrections: tuple[Correction, ...] = ()
        expected = self.calibration.corrections if self.calibration else 0
        for correction in read_corrections(self.folder, self.packages, expected):
            self._add(correction)

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickling stores only the folder's path, so another process loads the reader again."""
        return Reader, (self.folder.absolute(), self.threads, self.packages)

    def with_calibration(self, calibration: Calibration | None) -> "Reader":
        """A copy that shares this reader's network, with another calibration. It lasts only in
        memory: pickling it gives the reader that is in the folder."""
        twin = object.__new__(Reader)
        vars(twin).update(vars(self), calibration=calibration)
        return twin

    def with_correction(self, correction: Correction) -> "Reader":
        """Like `with_calibration`, but with one more correction, and so with no calibration."""
        twin = self.with_calibration(None)
        twin._add(correction)
        return twin

    def _add(self, correction: Correction) -> None:
        self.corrections += (correction,)
        self.engine = copy.copy(self.engine)
        self.engine.inputs = self._inputs = self._inputs.with_layers(correction.layers)

    @property
    def functions(self) -> list[FunctionFeature]:
        """The features that are plain functions, both the network's and the corrections'."""
        own = (x for x in self._inputs.features.values() if isinstance(x, FunctionFeature))
        return [*own, *(x.feature for each in self.corrections for x in each.features)]

    @property
    def provenance(self) -> list[object]:
        """What its answers depend on other than the files in its folder, for a cache's key."""
        added = (x.feature.key for each in self.corrections for x in each.features)
        return [*self._inputs.provenance, self.calibration, *added]

    @property
    def learnt_to_abstain(self) -> bool:
        """Whether its last correction, or else its network, was trained to abstain."""
        return self.corrections[-1].may_abstain if self.corrections else self.manifest.abstains

    @property
    def precomputed(self) -> set[str]:
        """The names of the features whose values it takes from its input."""
        return {name for feature in self._inputs.features.values() for name in feature.needs}

    @property
    def threshold(self) -> float:
        """By default it abstains when `no_answer_probability` is above this."""
        if self.calibration and self.calibration.threshold is not None:
            return self.calibration.threshold
        return THRESHOLD if self.corrections else self.manifest.no_answer_threshold

    def __call__(
        self,
        question: Any = None,
        context: Any = None,
        *more: Any,
        top_k: int | None = None,
        threshold: float | None = None,
        handle_impossible_answer: bool | None = None,
        max_answer_len: int | None = None,
        whole: bool = False,
        topk: int | None = None,
        **ignored: object,
    ) -> Any:
        """Answer one question or several, called as transformers' pipeline was.

        Args:
            question: A question, a `{"question", "context"}` dict, or a list of either.
            context: The passage, or a list of them. After a dict, it may be another dict.
            *more: Further dicts.
            top_k: Above 1, give a list of this many answers for each question. So does `topk`.
            threshold: Abstain when `no_answer_probability` is above this. None is the reader's own.
            handle_impossible_answer: False never abstains. True abstains at the reader's own
                threshold, or at 0.5 if that is 1.
            max_answer_len: The longest answer, in tokens.
            whole: Read all of a long passage, where by default it is searched.
            **ignored: The pipeline's other keywords, which have no effect here.

        Returns:
            A dict with `answer`, `start`, `end`, `score`, `confidence` and `no_answer_probability`,
            or a list of them for several questions. An abstention has an empty `answer`.

        Raises:
            QuestionError: A question or its passage cannot be read. This is a ValueError.
        """
        calls.check_ignored(ignored)
        top_k = next(count for count in (top_k, topk, 1) if count is not None)
        requests, many = calls.requests_of(question, context, *more)
        if threshold is None and handle_impossible_answer is not None:
            own = self.threshold if self.threshold < 1 else 0.5
            threshold = own if handle_impossible_answer else 1
        examples = [parse_request(request) for request in requests]
        calls.require_sound((example.error for example in examples), many)
        listed = None if top_k == 1 else top_k
        lines = list(self.answer(examples, threshold, listed, max_answer_len, whole))
        _pass_on_faults(lines, many)
        results = [calls.result_of(line, top_k) for line in lines]
        return results if many else results[0]

    def search(
        self,
        question: str,
        sources: Source | Iterable[Source],
        top_k: int = 3,
        threshold: float | None = None,
    ) -> list[Line]:
        """Find the best answers in some texts, files or folders.

        Args:
            question: The question.
            sources: A text as a `str`, a file or a folder as a `Path`, or a list of those.
            top_k: How many answers to give at most.
            threshold: Abstain when `no_answer_probability` is above this. None is the reader's own.

        Returns:
            The answers, best first, or none if the reader abstains. Each has the keys that a call
            gives, and its `source`, `page`, `paragraph`, `line` and `sentence`.
        """
        check_count("top_k", top_k)
        given = calls.listed(sources)
        line = self.answer_from(
            question, given if isinstance(given, list) else [given], threshold, top_k
        )
        _pass_on_faults([line], many=False)
        return line["top_answers"] if line["answer"] else []

    def answer(
        self,
        examples: Iterable[Example],
        threshold: float | None = None,
        top_k: int | None = None,
        max_answer_tokens: int | None = None,
        whole: bool = False,
    ) -> Iterator[Line]:
        """Answer many questions, in constant memory.

        Args:
            examples: The questions, as `read_examples` or `parse_request` gives them.
            threshold: Abstain when `no_answer_probability` is above this. None is the reader's own.
            top_k: Add `top_answers` to each line, with this many distinct spans.
            max_answer_tokens: The longest answer. None is the reader's own limit.
            whole: Read all of a long passage, where by default it is searched.

        Returns:
            An output line for each example, in order. A question that cannot be read gets a line
            with an `error`. A line has `"trained_on": True` if `trained_on` holds for its example.
        """
        check_options(threshold, top_k)
        if max_answer_tokens is not None:
            check_count("The longest answer", max_answer_tokens)
        for line, _ in self._read(examples, max_answer_tokens, threshold, top_k, whole, count=None):
            yield line

    def answers_with_candidates(
        self, examples: Iterable[Example], count: int
    ) -> Iterator[tuple[Line, Likeliest]]:
        """Each example's output line, and the `count` likeliest spans that it was chosen among.

        In a long passage those are the spans of the part that has the answer.
        """
        check_count("count", count)
        return self._read(examples, None, None, None, False, count)

    def trained_on(self, examples: Iterable[Example]) -> list[bool]:
        """Whether the reader, or a model that it started from, was trained on each example.

        A question counts only on the same passage. Its id, letter case, spacing and punctuation
        make no difference. Nothing is known of what a Hugging Face checkpoint was trained on.
        """
        return [example in self.fingerprint for example in examples]

    def answer_from(
        self,
        question: str,
        sources: Sequence[Source],
        threshold: float | None = None,
        top_k: int | None = None,
    ) -> Line:
        """Like `search`, but gives one output line, with the answers in its `top_answers`."""
        check_options(threshold, top_k)
        example = Example(None, "", calls.checked_question(question))
        limit = self.threshold if threshold is None else threshold
        with indexed(sources) as indexes:
            line, _ = self._search(example, indexes, None, limit, top_k)
            return with_unread_files(line, indexes)

    def candidates(self, examples: Iterable[Example], count: int) -> Iterator[Likeliest]:
        """Each example's `count` likeliest spans, as the network scores them.

        Unlike `top_answers`, they may overlap, and markup is not trimmed from them. An example that
        cannot be read has none.
        """
        check_count("count", count)
        for chunk in _chunks(examples):
            for found in self.engine.run(chunk, partial(self._likeliest, count)):
                yield _NO_SPANS if isinstance(found, Example) else found

    def marks(self, example: Example) -> Marks:
        """What each feature gives each token of the passage, those of its corrections first."""
        (question,) = self._inputs.prepare([example])
        calls.require_sound([question.example.error], many=False)
        added = (x for correction in reversed(self.corrections) for x in correction.features)
        features: dict[str, tuple[Feature, Vocabulary]]
        features = {x.name: (x.feature, x.vocabulary) for x in added}
        for name, feature in shown(self._inputs.features).items():
            features.setdefault(name, (feature, self._inputs.vocabulary))
        return find_marks(question.pair, features)

    def explain(self, example: Example) -> Explanation | None:
        """Which features of its last correction moved the best span in this passage, and how far.

        It is None if the reader has no correction, or if that leaves the answer as it was. The best
        span is explained even where the reader would abstain. A long passage is searched, as for an
        answer, and the explanation is of the part that has the best span.
        """
        if not self.corrections:
            return None
        if is_long(example.passage) and not example.error:
            with closing(LastIndex()) as index_of:
                line, found = self._search(example, [index_of(example.passage)], None, 1, None)
            calls.require_sound([line.get("error")], many=False)
            if not found:
                return None
            example = _part_with_answer(line, found).verdict.answers.question.example
        (answers,) = self.engine.read([example], self._decoder(), lambda answers: answers)
        if isinstance(answers, Example):
            raise calls.QuestionError(answers.error)
        *earlier, last = self.corrections
        for correction in earlier:
            answers = correction(answers)
        threshold = THRESHOLD if earlier else self.manifest.no_answer_threshold
        return last.explain(answers, abstained=answers.no_answer > threshold)

    def judge(self, answers: Answers, longest: int | None = None) -> PassageVerdict:
        """Correct what the network found in one passage, and give the result its confidence.

        A long passage that is read whole gets no confidence, since none was fitted on such.
        """
        for correction in self.corrections:
            answers = correction(answers, longest)
        if self.calibration is None or is_long(answers.question.example.passage):
            return PassageVerdict(answers)
        return CalibratedVerdict(self.calibration, self.engine.network.word_vectors, answers)

    def line(self, verdict: PassageVerdict, threshold: float, top_k: int | None = None) -> Line:
        """The output line for what `judge` gave."""
        return write_line(verdict, threshold, top_k) | self._warning(verdict.answers)

    def _read(
        self,
        examples: Iterable[Example],
        longest: int | None,
        threshold: float | None,
        top_k: int | None,
        whole: bool,
        count: int | None,
    ) -> Iterator[tuple[Line, Likeliest]]:
        """Each example's output line and, if there is a `count`, that many candidates."""
        limit = self.threshold if threshold is None else threshold

        def finish(answers: Answers) -> tuple[Line, Likeliest]:
            verdict = self.judge(answers, longest)
            spans = verdict.answers.likeliest(count) if count else _NO_SPANS
            return self.line(verdict, limit, top_k), spans

        def is_searched(example: Example) -> bool:
            return is_long(example.passage) and not (whole or example.error)

        with closing(LastIndex()) as index_of:
            for chunk in _chunks(examples):
                short = [example for example in chunk if not is_searched(example)]
                results = iter(self.engine.read(short, self._decoder(longest), finish))
                for example in chunk:
                    if is_searched(example):
                        indexes = [index_of(example.passage)]
                        line, found = self._search(example, indexes, longest, limit, top_k)
                        line = without_places(line)
                        spans = _searched_spans(line, found, count) if count else _NO_SPANS
                    elif isinstance(result := next(results), Example):
                        line, spans = error_line(result), _NO_SPANS
                    else:
                        line, spans = result
                    yield line | self.fingerprint.mark(example), spans

    def _likeliest(self, count: int, question: Metadata, logits: Logits) -> Likeliest:
        keys, beam = self.manifest.decoder, None
        if self.manifest.conditional_end:  # then each start that is tried costs a run of a graph
            beam = max(keys["beam"] or 1, math.isqrt(count))
        decoder = Decoder(keys["max_answer_tokens"], beam)
        found = find_candidates(decoder, *logits, self.manifest.null_token)
        return likeliest(*found, question.pair.passage.offsets, count)

    def _search(
        self,
        example: Example,
        indexes: Sequence[Index],
        longest: int | None,
        threshold: float,
        top_k: int | None,
    ) -> tuple[Line, list[Contender]]:
        """The output line, and the passages that were read for it."""
        judge = partial(self.judge, longest=longest)
        try:
            found = contenders(example, indexes, self.engine, self._decoder(longest), judge)
        except calls.QuestionError as error:
            return error_line(replace(example, error=str(error))), []
        weights = self.calibration.passage if self.calibration else UNCALIBRATED
        line = merged_line(example, found, weights, threshold, top_k)
        if self.calibration and line["confidence"] is None:
            line["confidence"] = 0.0
        return line | (self._warning(found[0].verdict.answers) if found else {}), found

    def _warning(self, answers: Answers) -> Line:
        is_strict = self.calibration and self.calibration.by_confidence
        if is_strict and is_long(answers.question.example.passage):
            return {"warning": "A long text that is read whole has no confidence to abstain by."}
        vectors, passage = self.manifest.vectors, answers.question.pair.passage
        english = isinstance(vectors, LinkedVectors) and vectors.pipeline.startswith("en_")
        check = partial(is_foreign, passage.lowercase_words)
        return {"warning": NOT_ENGLISH} if english and passage.once(Reader, None, check) else {}

    def _decoder(self, max_answer_tokens: int | None = None) -> Decoder:
        keys = dict(self.manifest.decoder)
        if max_answer_tokens is not None:
            keys["max_answer_tokens"] = max_answer_tokens
        return Decoder(**keys)


def is_long(passage: str) -> bool:
    """Whether a passage is searched. An accented letter counts as one, however it is encoded."""
    return len(passage) > LONG_PASSAGE and len(unicodedata.normalize("NFC", passage)) > LONG_PASSAGE


def _part_with_answer(line: Line, found: Sequence[Contender]) -> Contender:
    """Of the parts of a long passage that were read, that with the answer, or else the first."""
    start = found[0].passage.start if line["start"] is None else line["start"]
    return next(x for x in found if 0 <= start - x.passage.start < len(x.passage.text))


def _searched_spans(line: Line, found: Sequence[Contender], count: int) -> Likeliest:
    """The likeliest spans of the part with the answer, as offsets in the whole passage."""
    if not found:
        return _NO_SPANS
    part = _part_with_answer(line, found)
    return part.verdict.answers.likeliest(count).moved(part.passage.start)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _chunks(examples: Iterable[Example]) -> Iterator[Sequence[Example]]:
    return constrained_batches(
        examples, _CHUNK_CHARACTERS, _CHUNK_QUESTIONS, lambda e: len(e.passage), strict=False
    )


def _pass_on_faults(lines: Sequence[Line], many: bool) -> None:
    """Raise the first line's error, and issue the lines' warnings to the reader's caller."""
    calls.require_sound((line.get("error") for line in lines), many)
    for message in {line["warning"] for line in lines if "warning" in line}:
        warnings.warn(message, calls.ReaderWarning, stacklevel=3)
