"""doccano: spans of characters with no text, as `[start, end, label]` or as objects."""

from collections.abc import Mapping
from typing import Any

from qafeatures.corpus.answers import cut_answer
from qafeatures.corpus.cells import unpack
from qafeatures.corpus.names import find_name, find_roles, lower_keys
from qafeatures.corpus.record import Found

KEYS = ("label", "labels", "entities", "annotations")


def answers(row: Mapping[str, Any], passage: object) -> Found | None:
    key, roles = find_name(row, *KEYS), find_roles(tuple(row))
    # Beside an answer column, such spans are something else, such as the passage's entities.
    if key is None or not find_name(row, "text") or roles.keys() & {"answers", "numbered"}:
        return None
    spans = lower_keys(unpack(row[key]))
    if not isinstance(spans, list):
        return None
    found = []
    for span in spans:
        match span:
            case [start, end, str()] | {"start_offset": start, "end_offset": end}:
                found.append(cut_answer(passage, start, end))
            case _:
                return None
    return Found(found, (key,))
