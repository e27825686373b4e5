"""Texts that a file gives as lists of tokens. They are joined with spaces."""

import re
from collections.abc import Mapping
from statistics import median

from qafeatures.corpus.answers import Answer
from qafeatures.corpus.cells import unpack
from qafeatures.corpus.names import find_name
from qafeatures.corpus.record import Found

_TAG = re.compile(r"O|([BI])(?:-(.+))?")
#: Unspaced passages have no spaces either, but are longer than this.
_LONG_TOKEN = 8


def as_tokens(cell: object) -> list[str] | None:
    """The tokens of one text, as against a text or a list of whole texts."""
    tokens = unpack(cell)
    if not (isinstance(tokens, list) and tokens and all(type(each) is str for each in tokens)):
        return None
    if any(len(each.split()) > 1 for each in tokens) or median(map(len, tokens)) > _LONG_TOKEN:
        return None
    return None if all(each.endswith((".", "?", "。", "？")) for each in tokens) else tokens


def joined_answer(cell: object, passage: object) -> object:
    """One answer's tokens stand together in the passage, which several answers do not."""
    value = unpack(cell, passage)
    if tokens := as_tokens(value):
        return text if (text := " ".join(tokens)) in str(passage) else value
    return [joined_answer(each, passage) for each in value] if isinstance(value, list) else value


def tagged_answers(row: Mapping[str, object], tokens: list[str]) -> Found | None:
    """The runs of tokens that a column of B, I and O marks."""
    name = find_name(row, "label", "labels", "tags", "answertags", "bio")
    cells = unpack(row[name]) if name else None
    if not (name and isinstance(cells, list) and len(cells) == len(tokens)):
        return None
    answers: list[Answer] = []
    place, inside = 0, False
    for token, cell in zip(tokens, cells, strict=True):
        if not (tag := _TAG.fullmatch(str(cell))):
            return None
        if inside and tag[1] == "I":
            answers[-1] = answers[-1]._replace(text=f"{answers[-1].text} {token}")
        elif tag[1]:
            answers.append(Answer(token, place, tag=tag[2] or ""))
        place, inside = place + len(token) + 1, bool(tag[1])
    return Found(answers, (name,))
