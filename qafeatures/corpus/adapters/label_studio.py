"""Label Studio: its full export nests a task's `data` and `annotations`; the others are flat."""

from collections.abc import Mapping
from typing import Any

from qafeatures.corpus.answers import Answer, cut_answer, parse_answers, tag_of
from qafeatures.corpus.cells import is_blank, unpack
from qafeatures.corpus.names import find_name, find_roles, lower_keys
from qafeatures.corpus.record import Fault, Found

_FULL = ("annotations", "completions")
KEYS = (*_FULL, "annotationid")
_ON_THE_QUESTION = Answer("", None, tag="words of the question")


def flatten(task: Mapping[str, Any]) -> dict[str, Any] | None:
    """A task of the full export as one row. An id among its data wins over the task's own."""
    data, annotations = find_name(task, "data"), find_name(task, *_FULL)
    if not (data and annotations and isinstance(task[data], dict)):
        return None
    row = {**task[data], annotations: task[annotations]}
    if "id" not in find_roles(tuple(row)) and (task_id := find_name(task, "id")):
        row[task_id] = task[task_id]
    return row


def answers(row: Mapping[str, Any], passage: object) -> Found | None:
    full, annotation = find_name(row, *_FULL), find_name(row, "annotationid")
    if full and (results := _results(lower_keys(row[full]))) is not None:
        annotated, regions = bool(results), {full: _regions(results)}
    elif annotation and find_name(row, "annotator"):
        # The spans stand under whatever name the project's form gave them.
        annotated, regions = not is_blank(row[annotation]), _span_columns(row)
    else:
        return None
    roles = find_roles(tuple(row))
    question = row[roles["question"][0]] if "question" in roles else ""
    spans = [span for spans in regions.values() for span in spans]
    if found := [answer for span in spans for answer in _span(span, passage, question)]:
        return Found(found, tuple(regions))
    typed = roles.get("answers", ())
    if not all(is_blank(row[name]) for name in typed):
        return None
    if not annotated:
        raise Fault("the task was never annotated, or was skipped")
    return Found("", tuple(regions) or typed)


def _results(annotations: object) -> list[object] | None:
    """The result of each annotation that was submitted."""
    if not isinstance(annotations, list):
        return None
    if not all(isinstance(each, dict) and "result" in each for each in annotations):
        return None
    return [each["result"] for each in annotations if not each.get("was_cancelled")]


def _regions(results: list[object]) -> list[object]:
    """The marked spans, and whatever was typed into a box that is named as an answer is."""
    found: list[object] = []
    for result in results:
        for region in result if isinstance(result, list) else ():
            match region:
                case {"to_name": str(name), "value": {"start": _}} if _is_question(name):
                    found.append(_ON_THE_QUESTION)
                case {"value": {"start": _} as span}:
                    found.append(span)
                case {"from_name": str(name), "value": {"text": _} as typed}:
                    found += [typed] if "answers" in find_roles((name,)) else []
    return found


def _is_question(name: str) -> bool:
    return "question" in find_roles((name,))


def _span_columns(row: Mapping[str, Any]) -> dict[str, list[object]]:
    found = {}
    for key, cell in row.items():
        match lower_keys(unpack(cell)):
            case [{"start": _, "end": _, "labels": _}, *_] as spans:
                found[key] = list(spans)
    return found


def _span(span: Any, passage: object, question: object) -> list[Answer]:
    match span:
        case {"start": int(start), "text": str(text)} if str(question).startswith(text, start):
            if not str(passage).startswith(text, start):
                return [_ON_THE_QUESTION]
        case dict() if span.get("text") is None:  # a project may be set to save no text
            answer = cut_answer(passage, span.get("start"), span.get("end"))
            return [answer._replace(tag=tag_of(span))]
    return parse_answers(span)
