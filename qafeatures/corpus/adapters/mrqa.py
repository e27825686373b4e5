"""MRQA: `detected_answers` holds spans whose ends are inclusive, and `answers` more spellings."""

import re
from collections.abc import Mapping
from typing import Any

from qafeatures.corpus.answers import Answer, parse_answers
from qafeatures.corpus.names import find_name, lower_keys
from qafeatures.corpus.record import Found

KEYS = ("detectedanswers",)
_UNSCORED = re.compile(r"\b(?:an?|the)\b|[\W_]")


def answers(row: Mapping[str, Any], passage: object) -> Found | None:
    key, others = find_name(row, *KEYS), find_name(row, "answers")
    if key is None or (not row[key] and others):
        return None
    detected = lower_keys(row[key])
    match detected:
        case {"text": [*texts], "char_spans": [*spans]}:  # Hugging Face's copy turns it inside out
            detected = [
                {"text": text, "char_spans": _pairs(span)}
                for text, span in zip(texts, spans, strict=False)
            ]
    if not isinstance(detected, list):
        return Found(detected, (key,))
    found = [answer for each in detected for answer in _at_first_span(each, passage)]
    if others and isinstance(row[others], list):
        found += [answer._replace(spelling=True) for answer in parse_answers(row[others])]
    return Found(found, (key, others) if others else (key,))


def _pairs(span: object) -> list[list[object]]:
    match span:
        case {"start": [start, *_], "end": [end, *_]}:
            return [[start, end]]
    return []


def _at_first_span(detected: object, passage: object) -> list[Answer]:
    match detected:
        case {"text": str(text), "char_spans": [[int(start), int(end)], *_]}:
            marked = passage[start : end + 1] if isinstance(passage, str) and start >= 0 else ""
            # A span with other words in it has drifted, and the text is the better evidence.
            agrees = _UNSCORED.sub("", marked.lower()) == _UNSCORED.sub("", text.lower())
            detected = {"text": marked if marked and agrees else text, "answer_start": start}
    return parse_answers(detected)
