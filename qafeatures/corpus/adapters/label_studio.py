"""Label Studio: its full export nests a task's `data` and `annotations`; the others are flat."""

from collections.abc import Mapping
from typing import Any

from qafeatures.corpus.answers import Answer, cut_answer, parse_answers
from qafeatures.corpus.cells import is_blank, unpack
from qafeatures.corpus.names import find_name, find_roles
from qafeatures.corpus.record import Fault, Found

_FULL = ("annotations", "completions")
KEYS = (*_FULL, "annotationid")
_NEVER_ANNOTATED = "the task was never annotated, or was skipped"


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
    if key := find_name(row, *_FULL):
        return _from_annotations(key, row[key], passage)
    annotation = find_name(row, "annotationid")
    if not (annotation and find_name(row, "annotator")):
        return None
    # The spans stand under whatever name the project's form gave them.
    for key, cell in row.items():
        match spans := unpack(cell):
            case [{"start": _, "end": _, "labels": _}, *_]:
                return Found([each for span in spans for each in _span(span, passage)], (key,))
    typed = find_roles(tuple(row)).get("answers", ())
    if not all(is_blank(row[name]) for name in typed):
        return None
    if is_blank(row[annotation]):
        raise Fault(_NEVER_ANNOTATED)
    return Found("", typed)


def _from_annotations(key: str, annotations: object, passage: object) -> Found | None:
    if not isinstance(annotations, list):
        return None
    if not all(isinstance(each, dict) and "result" in each for each in annotations):
        return None
    results = [each["result"] for each in annotations if not each.get("was_cancelled")]
    if not results:
        raise Fault(_NEVER_ANNOTATED)
    found = []
    for result in results:
        for region in result if isinstance(result, list) else ():
            match region:
                case {"value": {"start": _} | {"text": _} as span}:
                    found += _span(span, passage)
    return Found(found, (key,))


def _span(span: Any, passage: object) -> list[Answer]:
    """A project may be set to save no text with its spans."""
    if isinstance(span, dict) and span.get("text") is None:
        return [cut_answer(passage, span.get("start"), span.get("end"))]
    return parse_answers(span)
