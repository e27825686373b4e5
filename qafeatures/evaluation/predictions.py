"""Reading predictions: output lines, the official map from ids to answers, or a table."""

import contextlib
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qafeatures.corpus import Data, Example, workbook
from qafeatures.corpus.cells import is_blank, is_error_value, is_sentinel, unpack
from qafeatures.corpus.example import Fault, parse_id, quote
from qafeatures.corpus.names import Roles, find_given, find_prediction_roles, lift, root_of
from qafeatures.corpus.sheets import NoHeader, read_table
from qafeatures.corpus.source import (
    RepeatedKey,
    as_rows,
    collector_paused,
    decode_text,
    is_json,
    json_values,
    name_of,
    plain_value,
    read_bytes,
)
from qafeatures.errors import UserError

ROLES = ("id", "answer", "no_answer_probability", "confidence", "error")
PREDICT_FROM_GOLD = (
    "predict from the gold file, with `qafeatures ask --data` or "
    "`allennlp predict --use-dataset-reader`"
)
_REQUIRED = frozenset({"id", "answer"})

Line = Mapping[str, Any]


class Prediction(NamedTuple):
    """What a model gave for one question."""

    #: "" is an abstention, and None an error line or a missing one.
    answer: str | None
    no_answer_probability: float | None = None
    #: The chance that the answer is right.
    confidence: float | None = None
    #: Where the line says that the answer stands. Nothing has checked it against the passage.
    start: int | None = None
    #: Whether the line says that the model was trained on this question.
    trained_on: bool = False


class AbsentColumn(UserError):
    """The predictions lack a column that the user named."""


class _RepeatedId(Fault):
    """One id has two different predictions."""


class PredictionTable:
    """The predictions in a file or in memory.

    Args:
        source: A path, a map from ids to answers, a list of lines or answers, or a table.
        columns: The column or key of any of `ROLES` whose name is not guessed.
        questions: The gold questions, whose ids a list in memory takes if it has none.
        name: What messages call predictions that have no path.
    """

    def __init__(
        self,
        source: Data,
        columns: Mapping[str, str] | None = None,
        questions: Sequence[Example] = (),
        name: str = "`predictions`",
    ) -> None:
        self.name, self._named = name_of(source, name), columns or {}
        #: Whether the answer's column was named, and not guessed.
        self.names_answer = "answer" in self._named
        self._is_file = isinstance(source, str | os.PathLike)
        for role in self._named.keys() - set(ROLES):
            raise UserError(f"{quote(role)} is no role. Choose from {', '.join(ROLES)}.")
        #: By `str(id)`.
        self.by_id: dict[str, Prediction] = {}
        #: By `str(id)`, for each answer that came in a line: its column, and the whole line.
        self.lines: dict[str, tuple[str, Line]] = {}
        #: By `str(id)`, the ranked candidates as they were given, where there are any.
        self.ranked: dict[str, object] = {}
        #: The column of each role, for each set of keys that a line had.
        self._layouts: dict[tuple[str, ...], dict[str, str]] = {}
        if self._is_file:
            values = self._file_values(Path(self.name))
        else:
            values = self._memory_values(source, questions)
        with collector_paused():
            self._add_values(values)
        self._require_named_columns()

    def naming(self, **columns: str) -> str:
        """How the user would name these columns: in a command for a file, and else in Python."""
        if not self._is_file:
            return f"`prediction_columns={columns}`"
        return f"`--prediction-columns {shlex.join(map('='.join, columns.items()))}`"

    def _layouts_advice(self) -> str:
        return (
            'Give {"ID": "ANSWER", ...} or a reader\'s output lines, or name the columns with '
            + self.naming(id="NAME", answer="NAME")
        )

    def _require_named_columns(self) -> None:
        seen = list(dict.fromkeys(name for names in self._layouts for name in names))
        for name in self._named.values():
            if name and not find_given(seen, name):
                others = f" It has {quote(seen)}." if seen else ""
                raise AbsentColumn(f"{self.name} has no column or key {quote(name)}.{others}")

    def _roles(self, names: Iterable[str]) -> Roles:
        """The user's names replace the guesses. A dotted name counts as its top column."""
        names = tuple(names)
        guessed = find_prediction_roles(names)
        roles = {role: found for role, found in guessed.items() if role not in self._named}
        for role, name in self._named.items():
            if name and (found := find_given(names, name) or root_of(names, name)):
                roles[role] = (found,)
        return roles

    def _fields(self, line: Line) -> tuple[dict[str, Any], str | None]:
        """The line's value for each role, and the name of its answer's column."""
        line = lift(line, self._named.values()) if self._named else line
        if (names := tuple(line)) not in self._layouts:
            self._layouts[names] = {
                role: found[0]
                for role, found in self._roles(names).items()
                if not root_of(names, self._named.get(role, ""))
            }
        layout = self._layouts[names]
        fields = {role: self._plain(line[name]) for role, name in layout.items()}
        return fields, layout.get("answer")

    def _plain(self, value: object) -> object:
        return value if self._is_file else plain_value(value)

    def _file_values(self, path: Path) -> Iterator[tuple[str, object]]:
        """What `json_values` gives, with a sheet's rows as lines."""
        content = read_bytes(path)
        if content.startswith(workbook.SIGNATURES):
            text = workbook.sheet_text(path, content, self._roles, _REQUIRED)
            return self._sheet_rows(path, text)
        text = decode_text(path, content)
        return json_values(path, text) if is_json(path, text) else self._sheet_rows(path, text)

    def _sheet_rows(self, path: Path, text: str) -> Iterator[tuple[str, object]]:
        try:
            header, rows = read_table(path, text, self._roles, _REQUIRED)
        except NoHeader as found:
            raise (AbsentColumn if self._named else UserError)(
                f"{path}: no row names both an id and an answer column; {found}. "
                f"{self._layouts_advice()}."
            ) from None
        width = len(header.names)
        if header.names.count(name := header.roles["answer"][0]) > 1:
            raise UserError(
                f"{path}: more than one column is named {quote(name)}. Rename the others."
            )
        for number, cells in rows:
            line: object
            if isinstance(cells, Fault):
                line = cells
            elif any(cell.strip() for cell in cells[width:]):
                line = Fault(f"put quotes around an answer with {header.delimiter!r}")
            else:
                line = dict(zip(header.names, map(_candidates, cells + [""] * width), strict=False))
            yield f"line {number}", line

    def _memory_values(
        self, source: Any, questions: Sequence[Example]
    ) -> Iterator[tuple[str, object]]:
        """What `json_values` would give. A list with no ids is in the order of the questions."""
        if hasattr(source, "iloc") and source.ndim == 1:
            if source.index.name is None and source.index.dtype.kind in "iu":
                raise UserError(
                    f"{self.name} is a Series whose index may hold ids or row numbers. Give its "
                    "to_dict() for ids, or its tolist() if it is in the order of the questions."
                )
            source = source.astype(object).where(source.notna(), "").items()
        items = _without_probabilities(as_rows(source, self.name))
        if isinstance(items, Mapping):
            yield "", items
        elif _are_id_answer_pairs(items, questions):
            yield from (("", {key: answer}) for key, answer in items)
        elif any(map(self._has_id, items)):
            yield from ((f"item {number}", item) for number, item in enumerate(items))
        else:
            self._require_order(items, questions)
            yield "", {example.id: item for item, example in zip(items, questions, strict=True)}

    def _has_id(self, item: object) -> bool:
        return isinstance(item, Mapping) and not is_blank(self._fields(item)[0].get("id"))

    def _require_order(self, items: list[Any], questions: Sequence[Example]) -> None:
        """Refuse to match by position where the count, or a line's other keys, speak against it."""
        if len(items) != len(questions):
            raise UserError(
                f"{self.name} has no ids, so it needs one answer for each question, in order. But "
                f"it has {len(items):,}, and there are {len(questions):,} distinct questions."
            )
        if not all(isinstance(item, Mapping) for item in items):
            return
        for field in ("id", "question", "passage"):
            expected = [str(getattr(example, field)).strip() for example in questions]
            for name in items[0]:
                found = [str(item.get(name)).strip() for item in items]
                if found != expected and set(found) == set(expected):
                    raise UserError(
                        f"{self.name} has no ids, and its {quote(name)} shows that it is not in "
                        f"the order of the questions. Sort it, or use {self.naming(id='NAME')}."
                    )

    def _add_values(self, values: Iterable[tuple[str, object]]) -> None:
        for place, value in values:
            where = f"{self.name}, {place}" if place else self.name
            try:
                self._add_value(value, is_whole=not place)
            except RepeatedKey as fault:
                raise UserError(f"{where}: {fault}. Remove that value.") from None
            except _RepeatedId as fault:
                advice = "Give each question its own id, and each run its own file"
                raise UserError(f"{where}: {fault}. {advice}.") from None
            except Fault as fault:
                self._require_named_columns()
                raise UserError(f"{where}: {fault}. {self._layouts_advice()}.") from None

    def _add_value(self, value: object, is_whole: bool) -> None:
        match value := _without_probabilities(value):
            case Fault():
                raise value
            case [*lines]:
                for line in lines:
                    self._add_line(line)
            case Mapping() if is_whole and not _is_line(self._roles(value)):
                self._add_map(value)
            case _:
                self._add_line(value)

    def _add_map(self, answers: Mapping[object, object]) -> None:
        if isinstance(answers.get("data"), list):
            raise Fault(
                "the answer for 'data' must be text, so this looks like a file of questions"
            )
        for key, value in answers.items():
            if isinstance(value, Mapping):
                self._add_line(value, self._plain(key))
            else:
                value = self._plain(value)
                ranked = value if isinstance(value, list) else None
                self._add(self._plain(key), Prediction(_answer_text(key, value)), ranked)

    def _add_line(self, line: object, question_id: object = None) -> None:
        if not isinstance(line, Mapping):
            raise Fault(f"expected a JSON object, not {quote(line)}")
        fields, column = self._fields(line)
        if question_id is None:
            question_id = parse_id(fields.get("id"))
        if fields.get("error"):
            # With no id, its question counts as missing, which scores the same.
            self._add(question_id, Prediction(None))
            return
        if column is None:
            raise Fault('the line has neither "answer" nor "error"')
        if is_blank(question_id):
            raise Fault(
                'the prediction has no "id" to match it to a question; give each input line one, '
                f"or {PREDICT_FROM_GOLD}"
            )
        prediction = Prediction(
            _answer_text(question_id, fields["answer"]),
            _probability(fields, "no_answer_probability"),
            _confidence(fields),
            start if type(start := fields.get("start")) is int else None,
            str(fields.get("trained_on")).strip().lower() in ("true", "1"),
        )
        self._add(question_id, prediction, line.get("top_answers"))
        self.lines[str(question_id).strip()] = column, line

    def _add(self, question_id: object, prediction: Prediction, ranked: object = None) -> None:
        if is_blank(question_id):
            return
        key = str(question_id).strip()
        if (first := self.by_id.setdefault(key, prediction)) != prediction:
            shown = f"{_shown(first)} and {_shown(prediction)}"
            raise _RepeatedId(f"the id {quote(key)} has two predictions, {shown}")
        if not is_blank(ranked):
            self.ranked.setdefault(key, ranked)


def _shown(prediction: Prediction) -> str:
    return "an error" if prediction.answer is None else quote(prediction.answer)


def _without_probabilities(value: Any) -> Any:
    """simpletransformers returns a pair: its lines, and their probabilities."""
    match value:
        case [[*lines], [{"probability": [*_]}, *_]]:
            return lines
    return value


def _are_id_answer_pairs(items: list[Any], questions: Sequence[Example]) -> bool:
    """As from `zip(ids, answers)`, and not two ranked candidates for each question."""
    if not all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
        return False
    ids = {str(example.id) for example in questions}
    return all(isinstance(item, tuple) for item in items) or all(str(x[0]) in ids for x in items)


def _is_line(roles: Roles) -> bool:
    """Whether a file's only object is one line of predictions, and not a map from ids."""
    return "id" in roles and bool(roles.keys() & {"error", "answer"})


def _candidates(cell: str) -> object:
    """The ranked candidates or the object that a cell prints. An answer such as `[12]` is text."""
    value = unpack(cell)
    items = value if isinstance(value, list) else [value]
    return value if all(isinstance(item, str | dict) for item in items) else cell


def _probability(fields: Mapping[str, object], role: str) -> float | None:
    value = fields.get(role)
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = float(value.replace(",", ".")) if value.strip() else None
    if value is None or (isinstance(value, int | float) and 0 <= value <= 1):
        return value
    raise Fault(f"{role} must be from 0 to 1, not {quote(value)}")


def _confidence(fields: Mapping[str, object]) -> float | None:
    """Other tools write logits or "high" under this name, which must not stop the scoring."""
    try:
        return _probability(fields, "confidence")
    except Fault:
        return None


def _answer_text(question_id: object, value: object) -> str | None:
    """The answer that a field holds, as `Prediction.answer`. Of ranked candidates, the first."""
    if isinstance(value, list):
        return _answer_text(question_id, value[0]) if value else ""
    if isinstance(value, dict) and (names := find_prediction_roles(tuple(value)).get("answer")):
        return _answer_text(question_id, value[names[0]])
    if value is None or is_error_value(value):
        return None
    if isinstance(value, str):
        return "" if is_sentinel(value) else value
    if type(value) in (int, float) and not is_blank(value):  # a number that lost its quotes
        return str(value).removesuffix(".0")
    raise Fault(f"the answer for {quote(question_id)} must be text, not {quote(value)}")
