"""Ranked candidates from a file: our lines with `top_answers`, or transformers' n-best object."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qafeatures.corpus import Example
from qafeatures.corpus.record import Fault, quote
from qafeatures.corpus.source import decode_text, json_values, read_bytes
from qafeatures.errors import UserError
from qafeatures.runtime.spans.decoding import Likeliest

Entry = dict[str, Any]
Span = tuple[int, int]

_LAYOUTS = (
    "Give transformers' nbest_predictions.json, or the lines of `allennlp predict` with "
    """--predictor-args '{"top_k": 100}'. For single answers, use `qafeatures errors`"""
)
#: With more of the questions missing than this, the file is probably for other questions.
_MOST_MISSING = 0.5


def read_ranked(path: Path, examples: Sequence[Example]) -> Iterator[Likeliest]:
    """For each example, in order. One that the file lacks has no candidates."""
    ranked: dict[str, list[Entry]] = {}
    for place, value in json_values(path, decode_text(path, read_bytes(path))):
        try:
            for key, entries in _lists(value):
                if ranked.setdefault(key, entries) != entries:
                    raise UserError(f"{path}: the id {quote(key)} has two lists of candidates.")
        except Fault as fault:
            raise UserError(f"{path}{place and ', '}{place}: {fault}. {_LAYOUTS}.") from None
    missing = [example.id for example in examples if str(example.id) not in ranked]
    if len(missing) > _MOST_MISSING * len(examples):
        raise UserError(
            f"{path} has no candidates for {len(missing):,} of the {len(examples):,} questions, "
            f"such as {quote(missing[0])}. Predict from the gold file, so that the ids agree."
        )
    if repeated := next((e for e in examples if e.renamed and str(e.id) not in ranked), None):
        own = str(repeated.id).rpartition("#")[0]
        raise UserError(f"Several gold questions have the id {quote(own)}. Give each its own.")
    return (_likeliest(ranked.get(str(each.id), []), each.passage) for each in examples)


def _lists(value: Any) -> Iterator[tuple[str, list[Entry]]]:
    match value:
        case Fault():
            raise value
        case [*lines]:
            for line in lines:
                yield from _lists(line)
        case {"id": key, "top_answers": [*entries]}:
            yield str(key), [*map(_entry, entries), *_abstaining(value)]
        case {"error": str()}:
            pass
        case dict() if value and all(isinstance(each, list) for each in value.values()):
            yield from ((key, list(map(_entry, entries))) for key, entries in value.items())
        case _:
            raise Fault("these are not ranked candidates")


def _entry(given: Any) -> Entry:
    match given:
        case {"text": str(text)} | {"answer": str(text)}:
            chance = given.get("probability", given.get("score"))
            if isinstance(chance, int | float) and 0 <= chance <= 1.001:
                return {**given, "text": text, "probability": chance}
    raise Fault(f"the candidate {quote(given)} needs a text and a probability from 0 to 1")


def _abstaining(line: Entry) -> list[Entry]:
    """A line that abstains scores that. Any other sets abstaining against its best span."""
    if line.get("answer") == "":
        return [_entry(line)]
    share = line.get("no_answer_probability")
    if not (isinstance(share, float) and 0 < share < 1 and line["top_answers"]):
        return []
    best = _entry(line["top_answers"][0])["probability"]
    return [{"text": "", "probability": best * share / (1 - share)}]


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
    places = [_occurrences(entry, passage) for entry in entries]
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


def _occurrences(entry: Entry, passage: str) -> list[Span]:
    text, start = entry["text"], entry.get("start")
    if not text.strip():
        return []
    if isinstance(start, int) and start >= 0 and passage.startswith(text, start):
        return [(start, start + len(text))]
    spans, at = [], -1
    while (at := passage.find(text, at + 1)) >= 0:
        spans.append((at, at + len(text)))
    # Older scripts put one space where the passage has any white space.
    pattern = r"\s+".join(map(re.escape, text.split()))
    spans = spans or [found.span() for found in re.finditer(pattern, passage)]
    whole = [
        (first, after)
        for first, after in spans
        if not (passage[first - 1 : first].isalnum() or passage[after : after + 1].isalnum())
    ]
    return whole or spans
