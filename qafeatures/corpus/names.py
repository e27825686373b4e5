"""The names under which files keep each role, and how a name that the user gives is looked up.

One table serves columns, and keys at any depth. A dotted name such as `meta.question` reaches into
a row's objects.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from more_itertools import map_reduce

from qafeatures.corpus.cells import unpack

#: For each role that is present, the names that may hold it, from the most to the least telling.
Roles = Mapping[str, tuple[str, ...]]


_NAMES = {
    "id": "id qid questionid qasid exampleid uid",
    "title": "title documenttitle articletitle documentid docid",
    "passage": "context passage paragraph contexts passages document text texts "
    "contexttext passagetext paragraphtext documenttext",
    "question": "question questions questiontext query metaquestion metadataquestion",
    "answers": "answers answer answertext answerstext goldanswer correctanswer expectedanswer "
    "groundtruth answertexts goldanswers origanswertext answerresponses",
    "offset": "answerstart answersanswerstart answerstarts answeroffset startchar start offset",
    "metadata": "metadata meta",
    "is_impossible": "isimpossible impossible unanswerable isunanswerable",
    "features": "features",
    "status": "status annotationstatus",
    # What nests, from the inside out.
    "qas": "qas questions qapairs",
    "paragraphs": "paragraphs",
    "data": "data",
}
#: In a file of predictions, these names may hold the gold answers instead.
PREDICTION_OR_GOLD = ("answer", "answers", "answertext", "text")
_PREDICTION_NAMES = {
    "id": _NAMES["id"],
    "answer": "predictiontext prediction predictions predictionstring predicted "
    "predictedanswer predictedtext pred answer bestspanstr answers answertext text",
    "no_answer_probability": "noanswerprobability",
    "confidence": "confidence",
    "error": "error",
    "start": "start",
    "trained_on": "trainedon",
}
#: The role "position" goes by any run of these words that tells a place, such as `start_char_idx`.
#: Under such names some tools count characters and others tokens.
_POSITION = re.compile(
    r"(?=.*(?:start|begin|offset|span)|(?:ans|char).*(?:index|idx|pos|loc|range))"
    r"(?:(?:a|ans|answer|gold|label|span|char|character|tok|token|word|start|starting|begin"
    r"|beginning|offset|index|idx|pos|position|loc|location|range|indocument|incontext)s?)+"
)
_DIGITS = re.compile(r"\d+")
_ABSENT = object()


@lru_cache(maxsize=1024)
def plain_name(name: object) -> str:
    """`Answer Start`, `answer_start` and `answerStart (chars)` all give `answerstart`."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", normalize("NFKC", str(name)[:100]).casefold())


def find_name(names: Iterable[str], *wanted: str) -> str | None:
    """The first of `names` that is one of the plain names `wanted`."""
    return next((name for name in names if plain_name(name) in wanted), None)


def find_given(names: Collection[str], given: str) -> str | None:
    """The name that a user means, however they spelled it.

    Beside a column `doc`, the name `doc.id` means a key inside it, and never the column `doc_id`.
    """
    if given in names:
        return given
    root, dot, _ = given.partition(".")
    if dot and find_given(names, root):
        names = [name for name in names if "." in str(name)]
    return find_name(names, plain_name(given) or given)


def _match(names: tuple[str, ...], table: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """The names that each role of the table has, in the table's order."""
    by_plain_name = map_reduce(names, plain_name)
    roles = {
        role: tuple(name for plain in known.split() for name in by_plain_name.get(plain, ()))
        for role, known in table.items()
    }
    return {role: found for role, found in roles.items() if found}


def _is_named(plain: str, role: str) -> bool:
    if role == "position":
        return not _is_named(plain, "offset") and bool(_POSITION.fullmatch(plain))
    return plain in _NAMES[role].split()


def _doubt(name: str) -> tuple[bool, ...]:
    """Puts first the names that speak of characters, and last those that speak of tokens."""
    plain = plain_name(name)
    return "char" not in plain, "tok" in plain or "word" in plain, "start" not in plain


@lru_cache(maxsize=256)
def find_roles(names: tuple[str, ...], passage_known: bool = False) -> Roles:
    """The roles among one row's or one object's names. `passage_known` is for those inside one."""
    roles = _match(names, _NAMES)
    positions = (name for name in names if _is_named(plain_name(name), "position"))
    roles["position"] = tuple(sorted(positions, key=_doubt))
    roles["numbered"] = tuple(name for name in names if number_of(name, "answers"))
    roles.setdefault("question", tuple(name for name in names if number_of(name, "question")))
    if passage_known and "id" in roles:  # MRQA scores by `qid`, and keeps its source's `id` too
        roles["id"] = tuple(sorted(roles["id"], key=lambda name: plain_name(name) != "qid"))
    passages = roles.get("passage", ())
    # Flattened SQuAD keeps `text`, the key of an answer's text, beside the passage.
    beside = passage_known or (
        passages and plain_name(passages[0]) not in ("text", "texts", "document")
    )
    unanswered = "answers" not in roles and not roles["numbered"]
    if beside and unanswered and (text := find_name(passages, "text", "texts")):
        roles["answers"] = (text,)
        roles["passage"] = tuple(name for name in passages if name != text)
        if index := find_name(names, "index"):
            roles.setdefault("id", (index,))
    return {role: found for role, found in roles.items() if found}


@lru_cache(maxsize=64)
def find_prediction_roles(names: tuple[str, ...]) -> Roles:
    """The roles among the names of a prediction's columns or keys."""
    return _match(names, _PREDICTION_NAMES)


@lru_cache(maxsize=1024)
def number_of(name: object, *roles: str) -> str | None:
    """The number in a name such as `answer 2` or `answer_2_start`, if the rest is a role's name."""
    plain = plain_name(name)
    number = _DIGITS.search(plain)
    if number and any(_is_named(_DIGITS.sub("", plain), role) for role in roles):
        return number[0]
    return None


def root_of(names: Collection[str], dotted: str) -> str | None:
    """The column that holds `dotted`, unless a column has that very name."""
    root, dot, _ = dotted.partition(".")
    return find_given(names, root) if dot and not find_given(names, dotted) else None


def lift(row: Mapping[str, Any], dotted_names: Iterable[str]) -> dict[str, Any]:
    """The row with a key of its own for each dotted name that it holds."""
    found = {name: _reach(row, name.split(".")) for name in dotted_names if root_of(row, name)}
    return {**row, **{name: value for name, value in found.items() if value is not _ABSENT}}


def _reach(value: object, steps: list[str]) -> object:
    """A number picks from a list. Any other step is taken in each of the list's members."""
    if not steps:
        return value
    value, (step, *rest) = unpack(value), steps
    if isinstance(value, Mapping):
        key = find_given(value, step)
        return _ABSENT if key is None else _reach(value[key], rest)
    if not isinstance(value, list):
        return _ABSENT
    if step.isdecimal():
        return _reach(value[int(step)], rest) if int(step) < len(value) else _ABSENT
    found = [each for member in value if (each := _reach(member, steps)) is not _ABSENT]
    if value and not found:
        return _ABSENT
    return [item for each in found for item in (each if isinstance(each, list) else [each])]
