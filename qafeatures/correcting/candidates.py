"""A model's likeliest spans for each question, with the answer that it really gave.

They come from a reader, or from ranked predictions: our lines with `top_answers`, or transformers'
n-best lists.

Asking a model is the slowest part of fitting a correction, so its candidates are kept in the user's
cache. They are stored as offsets and numbers, with none of the text.
"""

import hashlib
import math
import os
import pickle
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qafeatures import __version__
from qafeatures.corpus import Data, Example, LabelledData, fold, read_labelled
from qafeatures.corpus.alignment import whole_words
from qafeatures.corpus.example import quote
from qafeatures.corpus.folding import Span, find_exact, find_folded
from qafeatures.corpus.precomputed import require_features
from qafeatures.corpus.source import as_json_value, name_of, plain_value, read_bytes
from qafeatures.correcting.texts import progress
from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import Prediction, PredictionTable
from qafeatures.evaluation.scoring import Scores, score, score_table
from qafeatures.files import atomic_path, cache_directory
from qafeatures.loading import reader_key
from qafeatures.runtime.correction.options import MODEL_SPANS
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.decoding import EDGE_COUNT, Edges, Likeliest

#: In place of the model's answer, where that is an error or is not in the passage.
NOWHERE = -1
#: Raise this when the same inputs give other candidates, so that the cache forgets the old ones.
_CACHE_VERSION = 3


@dataclass(frozen=True)
class CandidateTable:
    """What a model could answer to each of some questions, and what it did answer.

    Each question's `Likeliest` is padded, with log probabilities of minus infinity.
    """

    #: (questions, spans, 2): the characters `passage[start:end]`.
    offsets: NDArray[np.int32]
    #: (questions, spans)
    log_probabilities: NDArray[np.float32]
    #: (questions,)
    log_no_answer: NDArray[np.float64]
    #: Both (questions, edges, 2).
    edge_offsets: NDArray[np.int32]
    edge_log_probabilities: NDArray[np.float32]
    #: (questions, 2): the model's real answer. That is (0, 0) where it abstains, or `NOWHERE`.
    answer: NDArray[np.int32]
    #: (questions,): the F1 that `score` gives that answer, from 0 to 100.
    answer_f1: NDArray[np.float64]
    #: (questions,): whether the model was trained on the question.
    trained_on: NDArray[np.bool_]

    @classmethod
    def of(cls, scores: Scores, found: Iterable[Likeliest]) -> "CandidateTable":
        """Join a model's scored answers with its likeliest spans for the same questions."""
        count = len(scores.examples)
        table = cls(
            np.zeros((count, MODEL_SPANS, 2), np.int32),
            np.full((count, MODEL_SPANS), -np.inf, np.float32),
            np.zeros(count),
            np.zeros((count, EDGE_COUNT, 2), np.int32),
            np.full((count, EDGE_COUNT, 2), -np.inf, np.float32),
            np.zeros((count, 2), np.int32),
            np.array(scores.f1s),
            np.array([prediction.trained_on for prediction in scores.predictions]),
        )
        questions = zip(scores.examples, scores.predictions, found, strict=True)
        for row, (example, prediction, likeliest) in enumerate(questions):
            kept = slice(min(MODEL_SPANS, len(likeliest.offsets)))
            table.offsets[row, kept] = likeliest.offsets[kept]
            table.log_probabilities[row, kept] = likeliest.log_probabilities[kept]
            table.log_no_answer[row] = likeliest.log_no_answer
            if edges := likeliest.edges:
                table.edge_offsets[row, : len(edges.offsets)] = edges.offsets
                table.edge_log_probabilities[row, : len(edges.offsets)] = edges.log_probabilities
            if prediction.answer != "":
                spans = likeliest.offsets.tolist()
                table.answer[row] = _span_of_answer(prediction, example.passage, spans) or NOWHERE
        return table

    @classmethod
    def joined(cls, tables: Sequence["CandidateTable"]) -> "CandidateTable":
        """The questions of each of the tables in turn."""
        parts = zip(*(vars(table).values() for table in tables), strict=True)
        return cls(*map(np.concatenate, parts))

    def take(self, places: Iterable[int]) -> "CandidateTable":
        """The candidates of the questions at these places."""
        rows = list(places)
        return CandidateTable(*(array[rows] for array in vars(self).values()))

    def likeliest(self, place: int) -> Likeliest:
        """What the model found for the question at this place."""
        logs, edge_logs = self.log_probabilities[place], self.edge_log_probabilities[place]
        edges = Edges(self.edge_offsets[place], edge_logs) if edge_logs.max() > -np.inf else None
        exist = logs > -np.inf
        return Likeliest(self.offsets[place, exist], logs[exist], self.log_no_answer[place], edges)


def _span_of_answer(
    prediction: Prediction, passage: str, spans: list[list[int]]
) -> list[int] | None:
    """Where its own offset puts it, or else the likeliest of `spans` that has its text."""
    text, start = prediction.answer, prediction.start
    if not text:
        return None
    if start is not None and start >= 0 and passage.startswith(text, start):
        return [start, start + len(text)]
    letters = fold(text).replace(" ", "")
    return next((x for x in spans if fold(passage[x[0] : x[1]]).replace(" ", "") == letters), None)


def _with_abstaining(likeliest: Likeliest, prediction: Prediction) -> Likeliest:
    """A line's `no_answer_probability` sets abstaining against its likeliest span."""
    share = prediction.no_answer_probability
    if share is None or not len(likeliest.log_probabilities):
        return likeliest
    odds = max(share, 1e-30) / max(1 - share, 1e-30)
    return replace(likeliest, log_no_answer=likeliest.log_probabilities[0] + math.log(odds))


def ask_reader(reader: Reader, data: LabelledData | Sequence[Example], name: str) -> CandidateTable:
    """Ask a reader, whose `name` the progress bar shows, about each labelled question."""
    labelled = read_labelled(data)
    examples = require_features(labelled.examples, reader.precomputed, labelled.name)
    results = reader.answers_with_candidates(examples, MODEL_SPANS)
    lines, found = zip(*progress(results, f"asking {name}", len(examples)), strict=True)
    return CandidateTable.of(score(labelled, list(lines)), found)


def candidates_of_reader(reader: Reader, data: LabelledData, name: str) -> CandidateTable:
    """What `ask_reader` gives, from the cache if it is there."""
    return _cached(reader_key(reader), data.all_examples, partial(ask_reader, reader, data, name))


def candidates_of_predictions(predictions: Data, data: LabelledData) -> CandidateTable:
    """Take each labelled question's candidates from ranked predictions, in a file or in memory."""
    if isinstance(predictions, str | os.PathLike):
        key = digest(read_bytes(Path(predictions)))
    else:
        if not isinstance(predictions, list | dict):
            predictions = as_json_value(predictions, name_of(predictions, "the predictions"))
        key = digest(pickle.dumps(predictions))

    def read() -> CandidateTable:
        table = PredictionTable(predictions, questions=data.all_examples)
        found, scores = read_ranked(table, data), score_table(data, table)
        return CandidateTable.of(scores, map(_with_abstaining, found, scores.predictions))

    return _cached(key, data.all_examples, read)


def _cached(
    model_key: str, examples: Sequence[Example], find: Callable[[], CandidateTable]
) -> CandidateTable:
    key = digest(ascii((__version__, _CACHE_VERSION, model_key, examples)).encode())
    path = cache_directory() / "candidates" / f"{key}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as kept:
        return CandidateTable(**kept)
    candidates = find()
    # A cache that cannot be written only makes the next screen slower.
    with suppress(OSError), atomic_path(path) as unfinished, unfinished.open("wb") as file:
        np.savez(file, **vars(candidates))
    return candidates


def digest(*parts: bytes | NDArray) -> str:
    """A short hash of some bytes or arrays, for use as a cache's key."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else part.tobytes())
    return hashed.hexdigest()[:32]


#: One candidate, with its "text" and "probability", and perhaps its "start" or its logits.
Entry = dict[str, Any]

_LAYOUTS = (
    "Give transformers' nbest_predictions.json, or the lines of `qafeatures ask --data` with "
    "`--top-k 100`. For single answers, use `qafeatures errors`"
)
#: With more of the questions missing than this, the file is probably for other questions.
_MOST_MISSING = 0.5


def read_ranked(table: PredictionTable, data: LabelledData) -> list[Likeliest]:
    """Find the place of each ranked candidate in its passage.

    Args:
        table: The predictions.
        data: The questions.

    Returns:
        The candidates of each labelled question. One that the predictions lack has none.
    """
    examples = data.examples
    lists = [plain_value(table.ranked.get(str(each.id), [])) for each in examples]
    if not (table.ranked and all(isinstance(each, list) for each in lists)):
        raise UserError(f"{table.name}: these are not ranked candidates. {_LAYOUTS}.")
    missing = [example.id for example in examples if str(example.id) not in table.ranked]
    if len(missing) > _MOST_MISSING * len(examples):
        raise UserError(
            f"{table.name} has no candidates for {len(missing):,} of the {len(examples):,} "
            f"questions, such as {quote(missing[0])}. Predict from the gold file, so that the ids "
            "agree."
        )
    return [
        _likeliest([_entry(each, table.name) for each in entries], example.passage)
        for entries, example in zip(lists, examples, strict=True)
    ]


def _entry(given: Any, source: str) -> Entry:
    match given:
        case {"text": str(text)} | {"answer": str(text)}:
            chance = given.get("probability", given.get("score"))
            if isinstance(chance, int | float) and 0 <= chance <= 1.001:
                return {**given, "text": text, "probability": chance}
    raise UserError(
        f"{source}: the candidate {quote(given)} needs a text and a probability from 0 to 1. "
        f"{_LAYOUTS}."
    )


def _likeliest(entries: list[Entry], passage: str) -> Likeliest:
    entries = sorted(entries, key=lambda entry: -entry["probability"])
    logs = [math.log(max(entry["probability"], 1e-30)) for entry in entries]
    null = next((log for log, each in zip(logs, entries, strict=True) if not each["text"]), -np.inf)
    spans: dict[Span, float] = {}
    for span, log in zip(_place(entries, passage), logs, strict=True):
        if span:
            spans.setdefault(span, log)
    offsets = np.array(list(spans), np.int32).reshape(-1, 2)
    return Likeliest(offsets, np.array(list(spans.values())), null)


def _place(entries: list[Entry], passage: str) -> list[Span | None]:
    """Where each candidate stands, found with no help from the gold answer.

    transformers gives no offsets, and a short text may stand in several places. But candidates with
    one start logit share their start, and likewise for the end. What is still in doubt takes the
    place nearest to the likeliest candidate that is not.
    """
    # A model that lower-cases or respaces its answers does so to all of them.
    is_verbatim = all(entry["text"] in passage for entry in entries)
    places = [_occurrences(entry, passage, is_verbatim) for entry in entries]
    for side, key in 2 * [(0, "start_logit"), (1, "end_logit")]:
        groups = defaultdict(list)
        for number, entry in enumerate(entries):
            if places[number] and isinstance(entry.get(key), float):
                groups[entry[key]].append(number)
        for group in groups.values():
            shared = set.intersection(*({span[side] for span in places[n]} for n in group))
            for number in group if shared else ():
                places[number] = [span for span in places[number] if span[side] in shared]
    anchor = next((spans[0][0] for spans in places if len(spans) == 1), 0)
    return [min(spans, key=lambda span: abs(span[0] - anchor), default=None) for spans in places]


def _occurrences(entry: Entry, passage: str, is_verbatim: bool) -> list[Span]:
    """Whole words are preferred, but a model that reads pieces of words may answer with one."""
    text, start = entry["text"], entry.get("start")
    if not text.strip():
        return []
    if isinstance(start, int) and start >= 0 and passage.startswith(text, start):
        return [(start, start + len(text))]
    if is_verbatim:
        spans = list(find_exact(passage, text))
    else:
        spans = list(find_folded(passage, text, ignore_case=True, tight=True))
    return whole_words(passage, spans) or spans
