"""Records from JSON: SQuAD's articles, MRQA's paragraphs and Hugging Face's rows.

The three nest inside one another, so one walk reads them all, as a document or as lines.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qafeatures.corpus.columns import row_record
from qafeatures.corpus.ids import content_id
from qafeatures.corpus.record import Fault, Record, quote
from qafeatures.corpus.source import json_values
from qafeatures.errors import UserError


def read_json(path: Path, text: str) -> Iterator[Record]:
    for place, value in json_values(path, text):
        if isinstance(value, Fault):
            yield _unreadable(place, str(value))
            continue
        try:
            yield from walk(value, place)
        except Fault as fault:
            if not place:
                raise UserError(f"{path}: {fault}. Mend it there.") from None
            yield _unreadable(place, str(fault).removeprefix(f"{place}."))


def walk(value: object, place: str, title: object = None) -> Iterator[Record]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from walk(item, f"{place}[{index}]", title)
    elif not isinstance(value, dict):
        yield _unreadable(place, f"expected a JSON object, not {quote(value)}")
    elif "qas" in value:
        yield from _paragraph(value, place, title)
    elif "paragraphs" in value:
        paragraphs, place = _members(value, "paragraphs", place)
        yield from walk(paragraphs, place, value.get("title") or _article_name(paragraphs))
    elif "data" in value and "question" not in value:
        yield from walk(*_members(value, "data", place))
    elif value.keys() != {"header"}:  # MRQA's first line
        record = row_record(value, title)
        if "detected_answers" in value:
            record.answers = _mrqa_answers(value)
        if record.passage is None and record.question is None:
            record.fault = f"no passage or question among the keys {quote(list(value))}"
            record.id = record.id or place or None
        yield record


def _members(parent: dict[str, Any], key: str, place: str) -> tuple[list[Any], str]:
    members, place = parent[key], f"{place}.{key}".lstrip(".")
    if isinstance(members, dict):  # PowerShell and XML converters unwrap a list of one
        return [members], place
    if not isinstance(members, list):
        raise Fault(f"{place} must be a list, not {quote(members)}")
    return members, place


def _article_name(paragraphs: list[Any]) -> str | None:
    """A name that keeps the paragraphs of an untitled article together."""
    first = paragraphs[0] if paragraphs else None
    if isinstance(first, dict) and isinstance(first.get("context"), str):
        return content_id("passage", first["context"])
    return None


def _paragraph(paragraph: dict[str, Any], place: str, title: object) -> Iterator[Record]:
    questions, place = _members(paragraph, "qas", place)
    passage = paragraph.get("context", paragraph.get("passage"))
    title = paragraph.get("title", title)
    for index, qa in enumerate(questions):
        if not isinstance(qa, dict):
            yield _unreadable(f"{place}[{index}]", f"expected a JSON object, not {quote(qa)}")
            continue
        yield Record(
            id=qa.get("qid", qa.get("id")),
            passage=passage,
            question=qa.get("question"),
            title=title,
            answers=_mrqa_answers(qa) if "detected_answers" in qa else qa.get("answers"),
            is_impossible=qa.get("is_impossible"),
            features=qa.get("features"),
            passage_features=paragraph.get("features"),
        )


def _mrqa_answers(qa: dict[str, Any]) -> object:
    """The detected answers at their first spans, then the other spellings that scoring accepts."""
    detected, accepted = qa["detected_answers"], qa.get("answers")
    match detected:
        case {"text": [*texts], "char_spans": [*spans]}:  # Hugging Face's copy turns it inside out
            detected = [
                {"text": text, "char_spans": [span.get("start")] if isinstance(span, dict) else []}
                for text, span in zip(texts, spans, strict=False)
            ]
    if not detected:
        return detected if accepted is None else accepted
    if not isinstance(detected, list):
        return detected
    answers = []
    for answer in detected:
        match answer:
            case {"text": text, "char_spans": [[start, *_], *_]}:
                answers.append({"text": text, "answer_start": start})
            case _:
                answers.append(answer)
    return answers + (accepted if isinstance(accepted, list) else [])


def _unreadable(place: str, reason: str) -> Record:
    return Record(id=place or None, fault=reason)
