"""doccano and Prodigy: spans of characters with no text, as `[start, end, label]` or as objects."""

from collections.abc import Mapping
from typing import Any

from qafeatures.corpus.answers import Answer, cut_answer, tag_of
from qafeatures.corpus.cells import unpack
from qafeatures.corpus.names import find_name, find_roles, lower_keys
from qafeatures.corpus.record import Fault, Found
from qafeatures.corpus.review import VERDICT_KEYS, verdict

_DOCCANO = ("label", "labels", "entities", "annotations")
KEYS = (*_DOCCANO, *VERDICT_KEYS)


def answers(row: Mapping[str, Any], passage: object) -> Found | None:
    if verdict(row):
        return _prodigy(row, passage)
    key, roles = find_name(row, *_DOCCANO), find_roles(tuple(row))
    # Beside an answer column, such spans are something else, such as the passage's entities.
    if key is None or not find_name(row, "text") or roles.keys() & {"answers", "numbered"}:
        return None
    found = _cut(row[key], passage, "start_offset", "end_offset")
    return None if found is None else Found(found, (key,))


def _prodigy(row: Mapping[str, Any], passage: object) -> Found:
    key, view = find_name(row, "spans"), find_name(row, "viewid")
    if key and (found := _cut(row[key], passage, "start", "end")) is not None:
        return Found(found, (key,))
    if not key and view and row[view] in ("ner_manual", "spans_manual"):
        return Found([], ())
    raise Fault(
        '"answer" is the annotator\'s verdict, and no "spans" give the label; name its key, as in '
        "`qafeatures convert --columns answer=NAME`"
    )


def _cut(cell: object, passage: object, start: str, end: str) -> list[Answer] | None:
    spans = lower_keys(unpack(cell))
    if not isinstance(spans, list):
        return None
    found = []
    for span in spans:
        match span:
            case [first, stop, str(tag)]:
                found.append(cut_answer(passage, first, stop)._replace(tag=tag))
            case dict() if start in span and end in span:
                found.append(cut_answer(passage, span[start], span[end])._replace(tag=tag_of(span)))
            case _:
                return None
    return found
