"""Ranked candidates from elsewhere: our lines with `top_answers`, or transformers' n-best lists."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from qafeatures.corpus import LabelledData
from qafeatures.corpus.alignment import whole_words
from qafeatures.corpus.example import quote
from qafeatures.corpus.folding import Span, find_exact, find_folded
from qafeatures.corpus.memory import plain_value
from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import PredictionTable
from qafeatures.runtime.spans.decoding import Likeliest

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
