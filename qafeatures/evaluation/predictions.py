"""Reading predictions: the official id-to-answer object, the predictor's lines, or a sheet."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from qafeatures.corpus import workbook
from qafeatures.corpus.cells import is_blank, unpack
from qafeatures.corpus.delimited import NoHeader, read_table
from qafeatures.corpus.ids import make_unique, parse_id
from qafeatures.corpus.markers import is_sentinel
from qafeatures.corpus.names import find_prediction_roles
from qafeatures.corpus.record import Fault, quote
from qafeatures.corpus.source import decode_text, is_json, json_values, read_bytes
from qafeatures.errors import UserError

_LAYOUTS = (
    'Give {"ID": "ANSWER", ...}, a sheet with the columns id and answer, or the file that '
    "`allennlp predict --output-file` writes"
)
_REQUIRED = frozenset({"id", "prediction"})


class Prediction(NamedTuple):
    #: "" is an abstention, and None an error line.
    answer: str | None
    no_answer_probability: float | None = None


def read_predictions(path: str | os.PathLike[str]) -> dict[str, Prediction]:
    """The predictions by `str(id)`. Repeated ids get the suffixes that they get in a data file."""
    path = Path(path)
    found: list[tuple[object, Prediction]] = []
    for place, value in _values(path):
        try:
            if isinstance(value, Fault):
                raise value
            if not place and isinstance(value, dict) and not _is_line(value):
                found += _parse_map(value)
            else:
                found += map(_parse_line, _lines(value))
        except Fault as fault:
            where = f"{path}, {place}" if place else path
            raise UserError(f"{where}: {fault}. {_LAYOUTS}.") from None
    # An error line may have no id. Its question then counts as missing, which scores the same.
    named = [(str(key).strip(), prediction) for key, prediction in found if key is not None]
    names = make_unique([name for name, _ in named])
    return {name: prediction for name, (_, prediction) in zip(names, named, strict=True)}


def _values(path: Path) -> Iterator[tuple[str, object]]:
    """What `json_values` gives, with a sheet's rows as lines."""
    content = read_bytes(path)
    if content.startswith(workbook.SIGNATURES):
        return _rows(path, workbook.sheet_text(path, content, find_prediction_roles, _REQUIRED))
    text = decode_text(path, content)
    return json_values(path, text) if is_json(path, text) else _rows(path, text)


def _rows(path: Path, text: str) -> Iterator[tuple[str, object]]:
    try:
        header, rows = read_table(path, text, find_prediction_roles, _REQUIRED)
    except NoHeader as found:
        raise UserError(
            f"{path}: no row names both an id and an answer column; {found}. {_LAYOUTS}."
        ) from None
    names = header.names
    for number, cells in rows:
        if isinstance(cells, Fault):
            yield f"line {number}", cells
        elif any(cell.strip() for cell in cells[len(names) :]):
            yield f"line {number}", Fault(f"put quotes around an answer with {header.delimiter!r}")
        else:
            values = map(_candidates, cells + [""] * len(names))
            yield f"line {number}", dict(zip(names, values, strict=False))


def _candidates(cell: str) -> object:
    """The ranked candidates or the object that a cell prints. An answer such as `[12]` is text."""
    value = unpack(cell)
    items = value if isinstance(value, list) else [value]
    return value if all(isinstance(item, str | dict) for item in items) else cell


def _is_line(value: dict[str, object]) -> bool:
    """Whether a file's only object is one line of predictions, and not a map from ids."""
    roles = find_prediction_roles(tuple(value))
    return "id" in roles and bool(roles.keys() & {"error", "prediction"})


def _lines(value: object) -> list[object]:
    match value:
        case [[*answers], [{"probability": _}, *_]]:  # the pair that simpletransformers returns
            return answers
    return value if isinstance(value, list) else [value]


def _parse_map(answers: dict[str, object]) -> list[tuple[object, Prediction]]:
    if isinstance(answers.get("data"), list):
        raise Fault("the answer for 'data' must be text, so this looks like a file of questions")
    return [(key, Prediction(_answer(key, answer))) for key, answer in answers.items()]


def _parse_line(line: object) -> tuple[object, Prediction]:
    if not isinstance(line, dict):
        raise Fault(f"expected a JSON object, not {quote(line)}")
    given = {role: line[names[0]] for role, names in find_prediction_roles(tuple(line)).items()}
    question_id = parse_id(given.get("id"))
    if given.get("error"):
        return question_id, Prediction(None)
    if "prediction" not in given:
        raise Fault('the line has neither "answer" nor "error"')
    if is_blank(question_id):
        raise Fault(
            'the prediction has no "id" to match it to a question; give each input line one, '
            "or predict from the gold file with `--use-dataset-reader`"
        )
    answer = _answer(question_id, given["prediction"])
    return question_id, Prediction(answer, _probability(given.get("no_answer_probability")))


def _probability(value: object) -> float | None:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = float(value.replace(",", ".")) if value.strip() else None
    if value is None or (isinstance(value, int | float) and 0 <= value <= 1):
        return value
    raise Fault(f"no_answer_probability must be from 0 to 1, not {quote(value)}")


def _answer(question_id: object, value: object) -> str | None:
    """Of ranked candidates, the first counts."""
    if isinstance(value, list):
        return _answer(question_id, value[0]) if value else ""
    if isinstance(value, dict) and (names := find_prediction_roles(tuple(value)).get("prediction")):
        return _answer(question_id, value[names[0]])
    if value is None or isinstance(value, str):
        return "" if value and is_sentinel(value) else value
    if type(value) is int:
        return str(value)
    raise Fault(f"the answer for {quote(question_id)} must be text, not {quote(value)}")
