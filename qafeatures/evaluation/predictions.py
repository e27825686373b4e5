"""Reading predictions: the official id-to-answer object, the predictor's lines, or a sheet."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qafeatures.corpus import workbook
from qafeatures.corpus.cells import is_blank, is_error_value, unpack
from qafeatures.corpus.delimited import NoHeader, read_table
from qafeatures.corpus.ids import parse_id
from qafeatures.corpus.markers import is_sentinel
from qafeatures.corpus.memory import Data, as_json_value, name_of
from qafeatures.corpus.names import Roles, find_given, find_prediction_roles
from qafeatures.corpus.nesting import lift, root_of
from qafeatures.corpus.record import Fault, quote
from qafeatures.corpus.source import RepeatedKey, decode_text, is_json, json_values, read_bytes
from qafeatures.errors import UserError

ROLES = ("id", "answer", "no_answer_probability", "confidence", "error")
_LAYOUTS = (
    'Give {"ID": "ANSWER", ...} or the file that `allennlp predict --output-file` writes, or name '
    "the columns with `--prediction-columns id=NAME answer=NAME`"
)
_REQUIRED = frozenset({"id", "answer"})


class Prediction(NamedTuple):
    #: "" is an abstention, and None an error line.
    answer: str | None
    no_answer_probability: float | None = None
    #: The chance that the answer is right.
    confidence: float | None = None
    #: Where the line says that the answer stands. Nothing has checked it against the passage.
    start: int | None = None
    #: Whether the model was trained on this question.
    trained_on: bool = False


class AbsentColumn(UserError):
    """The file lacks a column that the user named."""


def read_predictions(
    source: Data, columns: Mapping[str, str] | None = None, ids: Sequence[object] = ()
) -> dict[str, Prediction]:
    """The predictions by `str(id)`. `columns` names the column or key of any of `ROLES`."""
    path, names = name_of(source, "the predictions"), _Names(columns or {})
    found: dict[str, Prediction] = {}
    if isinstance(source, str | os.PathLike):
        values = _values(Path(source), names)
    else:
        values = _in_memory(source, path, names, ids)
    for place, value in values:
        where = f"{path}, {place}" if place else path
        try:
            pairs = _parse(value, names, is_whole=not place)
        except RepeatedKey as fault:
            raise UserError(f"{where}: {fault}. Remove that value.") from None
        except Fault as fault:
            names.require_seen(path)
            raise UserError(f"{where}: {fault}. {_LAYOUTS}.") from None
        # An error line may have no id. Its question then counts as missing, which scores the same.
        for key, line in ((str(key).strip(), line) for key, line in pairs if not is_blank(key)):
            if (first := found.setdefault(key, line)) != line:
                raise UserError(
                    f"{where}: the id {quote(key)} has two predictions, {_shown(first)} and "
                    f"{_shown(line)}. Give each question its own id, and each run its own file."
                )
    names.require_seen(path)
    return found


def _shown(line: Prediction) -> str:
    return "an error" if line.answer is None else quote(line.answer)


class _Names:
    """The roles of a file's columns, where the user's names replace the guesses."""

    def __init__(self, named: Mapping[str, str]) -> None:
        for role in named.keys() - set(ROLES):
            raise UserError(f"{quote(role)} is no role. Choose from {', '.join(ROLES)}.")
        self.named = named
        self._seen: dict[str, None] = {}

    def roles(self, names: Iterable[str]) -> Roles:
        """A dotted name counts as the column that holds it."""
        names = tuple(names)
        roles = {
            r: found for r, found in find_prediction_roles(names).items() if r not in self.named
        }
        for role, name in self.named.items():
            if name and (found := find_given(names, name) or root_of(names, name)):
                roles[role] = (found,)
        return roles

    def values(self, line: Mapping[str, Any]) -> dict[str, Any]:
        line = lift(line, self.named.values())
        self._seen |= dict.fromkeys(line)
        roles = self.roles(line).items()
        return {r: line[found[0]] for r, found in roles if not root_of(line, self.named.get(r, ""))}

    def require_seen(self, path: str) -> None:
        for name in self.named.values():
            if name and not find_given(self._seen, name):
                others = f" It has {quote(list(self._seen))}." if self._seen else ""
                raise AbsentColumn(f"{path} has no column or key {quote(name)}.{others}")


def _in_memory(
    source: Data, name: str, names: _Names, ids: Sequence[object]
) -> Iterator[tuple[str, object]]:
    value = as_json_value(source, name)
    if isinstance(value, list):
        lines = [each if isinstance(each, dict) else {"answer": each} for each in value]
        if len(lines) == len(ids) and all(is_blank(names.values(x).get("id")) for x in lines):
            value = [{**line, "id": key} for line, key in zip(lines, ids, strict=True)]
    yield "", value


def _values(path: Path, names: _Names) -> Iterator[tuple[str, object]]:
    """What `json_values` gives, with a sheet's rows as lines."""
    content = read_bytes(path)
    if content.startswith(workbook.SIGNATURES):
        return _rows(path, workbook.sheet_text(path, content, names.roles, _REQUIRED), names)
    text = decode_text(path, content)
    return json_values(path, text) if is_json(path, text) else _rows(path, text, names)


def _rows(path: Path, text: str, names: _Names) -> Iterator[tuple[str, object]]:
    try:
        header, rows = read_table(path, text, names.roles, _REQUIRED)
    except NoHeader as found:
        raise (AbsentColumn if names.named else UserError)(
            f"{path}: no row names both an id and an answer column; {found}. {_LAYOUTS}."
        ) from None
    width = len(header.names)
    if header.names.count(name := header.roles["answer"][0]) > 1:
        raise UserError(f"{path}: more than one column is named {quote(name)}. Rename the others.")
    for number, cells in rows:
        if isinstance(cells, Fault):
            yield f"line {number}", cells
        elif any(cell.strip() for cell in cells[width:]):
            yield f"line {number}", Fault(f"put quotes around an answer with {header.delimiter!r}")
        else:
            values = map(_candidates, cells + [""] * width)
            yield f"line {number}", dict(zip(header.names, values, strict=False))


def _candidates(cell: str) -> object:
    """The ranked candidates or the object that a cell prints. An answer such as `[12]` is text."""
    value = unpack(cell)
    items = value if isinstance(value, list) else [value]
    return value if all(isinstance(item, str | dict) for item in items) else cell


def _parse(value: object, names: _Names, is_whole: bool) -> list[tuple[object, Prediction]]:
    match value:
        case Fault():
            raise value
        case [[*lines], [{"probability": _}, *_]]:  # the pair that simpletransformers returns
            return [_parse_line(line, names) for line in lines]
        case [*lines]:
            return [_parse_line(line, names) for line in lines]
        case dict() if is_whole and not _is_line(names.roles(value)):
            return _parse_map(value)
    return [_parse_line(value, names)]


def _is_line(roles: Roles) -> bool:
    """Whether a file's only object is one line of predictions, and not a map from ids."""
    return "id" in roles and bool(roles.keys() & {"error", "answer"})


def _parse_map(answers: dict[str, object]) -> list[tuple[object, Prediction]]:
    if isinstance(answers.get("data"), list):
        raise Fault("the answer for 'data' must be text, so this looks like a file of questions")
    return [(key, Prediction(_answer(key, answer))) for key, answer in answers.items()]


def _parse_line(line: object, names: _Names) -> tuple[object, Prediction]:
    if not isinstance(line, dict):
        raise Fault(f"expected a JSON object, not {quote(line)}")
    given = names.values(line)
    question_id = parse_id(given.get("id"))
    if given.get("error"):
        return question_id, Prediction(None)
    if "answer" not in given:
        raise Fault('the line has neither "answer" nor "error"')
    if is_blank(question_id):
        raise Fault(
            'the prediction has no "id" to match it to a question; give each input line one, '
            "or predict from the gold file with `--use-dataset-reader`"
        )
    return question_id, Prediction(
        _answer(question_id, given["answer"]),
        _probability(given, "no_answer_probability"),
        _confidence(given),
        start if type(start := line.get("start")) is int else None,
        line.get("trained_on") is True,
    )


def _probability(given: Mapping[str, object], role: str) -> float | None:
    value = given.get(role)
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = float(value.replace(",", ".")) if value.strip() else None
    if value is None or (isinstance(value, int | float) and 0 <= value <= 1):
        return value
    raise Fault(f"{role} must be from 0 to 1, not {quote(value)}")


def _confidence(given: Mapping[str, object]) -> float | None:
    """Other tools write logits or "high" under this name, which must not stop the scoring."""
    try:
        return _probability(given, "confidence")
    except Fault:
        return None


def _answer(question_id: object, value: object) -> str | None:
    """Of ranked candidates, the first counts."""
    if isinstance(value, list):
        return _answer(question_id, value[0]) if value else ""
    if isinstance(value, dict) and (names := find_prediction_roles(tuple(value)).get("answer")):
        return _answer(question_id, value[names[0]])
    if value is None or is_error_value(value):
        return None
    if isinstance(value, str):
        return "" if is_sentinel(value) else value
    if type(value) in (int, float) and not is_blank(value):  # a number that lost its quotes
        return str(value).removesuffix(".0")
    raise Fault(f"the answer for {quote(question_id)} must be text, not {quote(value)}")
