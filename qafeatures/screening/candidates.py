"""A model's likeliest spans for each question, with their F1 and the answer that it really gave.

They come from a reader, or from ranked predictions: our lines with `top_answers`, or transformers'
n-best lists.

Asking a model is the slowest part of a screen, so its candidates are kept in the user's cache. They
are stored as offsets and numbers, with none of the text.
"""

import hashlib
import math
import os
import pickle
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qafeatures import __version__
from qafeatures.corpus import Data, Example, LabelledData, fold
from qafeatures.corpus.alignment import whole_words
from qafeatures.corpus.example import quote
from qafeatures.corpus.folding import Span, find_exact, find_folded
from qafeatures.corpus.precomputed import require_features
from qafeatures.corpus.source import as_json_value, name_of, plain_value, read_bytes
from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import Prediction, PredictionTable
from qafeatures.evaluation.scoring import Scores, score, score_table
from qafeatures.files import atomic_path, cache_directory
from qafeatures.loading import reader_key
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.decoding import Likeliest
from qafeatures.screening.texts import progress

#: How many of the likeliest spans of each question are reordered.
COUNT = 100
#: No candidate's log probability counts as less. A model that cannot abstain has this for it.
FLOOR = -30.0
#: The place of abstaining among a question's candidates. The spans follow it.
ABSTAIN = 0
#: In place of the model's answer, where that is an error or is not in the passage.
NOWHERE = -1
#: Raise this when the same inputs give other candidates, so that the cache forgets the old ones.
_CACHE_VERSION = 2


@dataclass(frozen=True)
class CandidateTable:
    """What a model could answer to each of some questions, and what it did answer."""

    #: (questions, candidates, 2): the characters `passage[start:end]`.
    offsets: NDArray[np.int32]
    #: (questions, candidates)
    log_probabilities: NDArray[np.float32]
    #: (questions, candidates), from 0 to 1. It is NaN where a question has fewer candidates.
    f1: NDArray[np.float32]
    #: (questions,): the place of the model's real answer among the candidates, or `NOWHERE`.
    answer: NDArray[np.int64]
    #: (questions,): the F1 that `score` gives that answer, from 0 to 100.
    answer_f1: NDArray[np.float64]
    #: (questions,): whether the model was trained on the question.
    trained_on: NDArray[np.bool_]

    @classmethod
    def of(cls, scores: Scores, found: Iterable[Likeliest]) -> "CandidateTable":
        """Join a model's scored answers with its likeliest spans for the same questions.

        Abstaining is a candidate only if some of the questions have no answer.
        """
        examples = scores.examples
        shape = len(examples), COUNT + 2  # with abstaining, and an answer that is none of the spans
        offsets, logs = np.zeros((*shape, 2), np.int32), np.full(shape, FLOOR, np.float32)
        f1, answer = np.full(shape, np.nan, np.float32), np.full(len(examples), NOWHERE)
        may_abstain, most = not all(example.answer_texts for example in examples), 0
        questions = zip(examples, scores.predictions, found, strict=True)
        for row, (example, prediction, likeliest) in enumerate(questions):
            spans = likeliest.offsets[:COUNT].tolist()
            span_logs = likeliest.log_probabilities[:COUNT].tolist()
            given = _span_of_answer(prediction, example.passage, spans)
            if given and given not in spans:  # it was trimmed, or found by searching
                spans.append(given)
                span_logs.append(max(span_logs, default=0))
            if given:
                answer[row] = 1 + spans.index(given)
            elif prediction.answer == "":
                answer[row] = ABSTAIN
            places, most = slice(1, 1 + len(spans)), max(most, len(spans))
            offsets[row, places], logs[row, places] = np.reshape(spans, (-1, 2)), span_logs
            logs[row, ABSTAIN] = _log_of_abstaining(prediction, likeliest)
            texts = (example.passage[start:end] for start, end in spans)
            f1[row, places] = scores.scorer.f1s(texts, example)
            if may_abstain or not spans:
                f1[row, ABSTAIN] = scores.scorer("", example).f1
        used = slice(1 + most)
        return cls(
            offsets[:, used],
            logs[:, used].clip(min=FLOOR),
            f1[:, used],
            answer,
            np.array(scores.f1s),
            np.array([prediction.trained_on for prediction in scores.predictions]),
        )

    def take(self, places: Sequence[int]) -> "CandidateTable":
        """The candidates of the questions at these places."""
        return CandidateTable(*(array[list(places)] for array in vars(self).values()))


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


def _log_of_abstaining(prediction: Prediction, likeliest: Likeliest) -> float:
    """A `no_answer_probability` sets abstaining against the likeliest span.

    It comes first, since a calibrated reader may abstain although its network cannot.
    """
    share = prediction.no_answer_probability
    if share is None or not len(likeliest.log_probabilities):
        return likeliest.log_no_answer
    least = math.exp(FLOOR)
    return likeliest.log_probabilities[0] + math.log(max(share, least) / max(1 - share, least))


def candidates_of_reader(reader: Reader, data: LabelledData, name: str) -> CandidateTable:
    """Ask a reader, whose `name` the progress bar shows, about each labelled question."""

    def ask() -> CandidateTable:
        examples = require_features(data.examples, reader.precomputed, data.name)
        results = reader.answers_with_candidates(examples, COUNT)
        lines, found = zip(*progress(results, f"asking {name}", len(examples)), strict=True)
        return CandidateTable.of(score(data, list(lines)), found)

    return _cached(reader_key(reader), data.all_examples, ask)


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
        found = read_ranked(table, data)
        return CandidateTable.of(score_table(data, table), found)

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
    with suppress(OSError), atomic_path(path) as partial, partial.open("wb") as file:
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
