"""Records from CSV and TSV, as spreadsheets export them and people type them."""

import ast
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from qafeatures.corpus import limits
from qafeatures.corpus.columns import find_columns, plain_name, row_record
from qafeatures.corpus.record import Fault, Record, quote
from qafeatures.corpus.source import REMARK_PREFIXES, decode_line
from qafeatures.errors import UserError

_DELIMITERS = "\t,;|"
#: How far down the header may stand, below titles and notes.
_HEADER_SEARCH_LINES = 50
#: An unclosed quote is read to the end of the file, so many of them take quadratic time.
_MAX_BROKEN_QUOTES = 100
_NUMBERED_ANSWER = re.compile(r"answer\d+")


class _Header(NamedTuple):
    line: int
    names: list[str]
    delimiter: str
    #: Whether a space follows each delimiter, as when the file was typed.
    spaced: bool


def read_sheet(path: Path, text: str) -> Iterator[Record]:
    # The module's own limit on a cell, 131,072 characters, is below a long passage.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_FILE_BYTES))
    lines = io.StringIO(text, newline="").readlines()
    header = _find_header(path, lines)
    plain_names = [plain_name(name) for name in header.names]
    for number, cells in _rows(path, lines, header):
        if isinstance(cells, Fault):
            yield Record(id=f"line {number}", fault=str(cells))
        elif not (_is_filler(cells) or _repeats_header(cells, plain_names)):
            yield _record(number, cells, header)


def _find_header(path: Path, lines: list[str]) -> _Header:
    """The first line that names a passage and a question column also shows the delimiter."""
    nearest: list[str] = []
    for index, line in enumerate(lines[:_HEADER_SEARCH_LINES]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            names = [cell.strip() for cell in cells]
            columns = find_columns(tuple(names))
            if {"passage", "question"} <= columns.keys():
                _check_distinct(path, index + 1, names)
                return _Header(index, names, delimiter, f"{delimiter} " in line)
            if columns and not nearest:
                nearest = names
    found = f"the columns are {quote(nearest)}" if nearest else f"it starts {quote(lines[0])}"
    raise UserError(
        f"{path}: no row names both a passage and a question column; {found}. Put a header row "
        "such as `context,question,answer` above the data."
    )


def _check_distinct(path: Path, line: int, names: list[str]) -> None:
    plain_names = [plain_name(name) for name in names]
    for name in find_columns(tuple(names)).values():
        if plain_names.count(plain_name(name)) > 1:
            raise UserError(
                f"{path}, line {line}: more than one column is named {quote(name)}. Rename the "
                "others; further answers go in `answer 2`, `answer 3` and so on."
            )


def _is_filler(cells: list[str]) -> bool:
    is_remark = len(cells) == 1 and cells[0].startswith(REMARK_PREFIXES)
    return is_remark or not any(cell.strip() for cell in cells)


def _repeats_header(cells: list[str], plain_names: list[str]) -> bool:
    """Sheets that were joined end to end have a header in the middle."""
    return len(cells) == len(plain_names) and all(
        len(cell) < 200 and plain_name(cell) == name
        for cell, name in zip(cells, plain_names, strict=True)
    )


def _rows(path: Path, lines: list[str], header: _Header) -> Iterator[tuple[int, list[str] | Fault]]:
    """Yield (line number, cells). A stray quote spoils its own row, and not those after it."""
    position, broken = header.line + 1, []
    while position < len(lines):
        reader = csv.reader(
            (lines[index] for index in range(position, len(lines))),
            delimiter=header.delimiter,
            skipinitialspace=header.spaced,
            strict=True,
        )
        first = position
        try:
            for cells in reader:
                yield position + 1, cells
                position = first + reader.line_num
        except csv.Error:
            cells = lines[position].rstrip("\r\n").split(header.delimiter)
            position += 1
            # Many programs write TSV with no quoting, and then a quote is plain text.
            literal = header.delimiter == "\t" and len(cells) == len(header.names)
            if not literal or first + reader.line_num > position + _MAX_BROKEN_QUOTES:
                broken.append(position)
            if len(broken) > _MAX_BROKEN_QUOTES:
                raise UserError(
                    f"{path}: the quotes do not pair up on line {broken[0]} and on over "
                    f"{_MAX_BROKEN_QUOTES} others. Export the sheet again as CSV."
                ) from None
            unpaired = 'the quotes do not pair up; inside a quoted cell, write a quote as ""'
            yield position, cells if literal else Fault(unpaired)


def _record(number: int, cells: list[str], header: _Header) -> Record:
    names = header.names
    columns = find_columns(tuple(names))
    row: dict[str, object] = dict(zip(names, cells + [""] * len(names), strict=False))
    fault = None
    if any(cell.strip() for cell in cells[len(names) :]):
        fault = f"put quotes around any cell that contains {header.delimiter!r}"
    # Editors drop empty cells at a row's end, but a row that was cut off is not "unanswerable".
    elif (
        "answers" in columns
        and len(cells) <= names.index(columns["answers"])
        and not str(row[columns["question"]]).rstrip().endswith(("?", "？", "؟"))
    ):
        fault = "it ends before the answer; an unanswerable question has an empty cell there"
    if fault:
        return Record(
            id=(names[0] == columns.get("id") and cells[0].strip()) or f"line {number}",
            fault=f"the row has {len(cells)} cells but the header has {len(names)}: {fault}",
        )
    if "answers" in columns:
        _read_answers(row, columns)
    record = row_record(row)
    if not str(record.passage).strip():
        record.fault = "the passage is blank; if its cell was merged, unmerge it and fill it down"
    return record


def _read_answers(row: dict[str, object], columns: dict[str, str]) -> None:
    """Replace the answer cell by the structure that a JSON row would hold."""
    passage, cell = str(row[columns["passage"]]), str(row[columns["answers"]])
    offset = str(row.pop(columns["offset"])).strip() if "offset" in columns else ""
    listed = _structure(cell) if cell.strip() == "[]" or cell.strip() not in passage else None
    if listed is not None:
        row[columns["answers"]] = listed
        if offset:
            row[columns["offset"]] = _structure(offset) or offset
        return
    # An offset beside an empty cell shows that an answer was lost, so that pair is kept.
    answers: list[object] = (
        [{"text": cell, "answer_start": offset}] if cell.strip() or offset else []
    )
    answers += [
        further
        for name, further in row.items()
        if name != columns["answers"]
        and _NUMBERED_ANSWER.fullmatch(plain_name(name))
        and str(further).strip()
    ]
    row[columns["answers"]] = answers


def _structure(cell: str) -> object:
    """The list or object in a cell, as JSON or as pandas prints it; None for plain text."""
    cell = cell.strip()
    if not cell.startswith(("[", "{")):
        return None
    try:
        return decode_line(cell)
    except Fault:
        pass
    try:
        return ast.literal_eval(_WithoutArrays().visit(ast.parse(cell[:100_000], mode="eval")))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None


class _WithoutArrays(ast.NodeTransformer):
    """Reduces numpy's `array([20], dtype=int32)` to `[20]`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_array = isinstance(node.func, ast.Name) and node.func.id == "array" and node.args
        return node.args[0] if is_array else node
