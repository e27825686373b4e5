"""CSV and TSV, as spreadsheets export them and people type them.

`read_table` finds the header and the rows under it, and `read_sheet` turns those into records.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator, Set
from pathlib import Path
from typing import NamedTuple

from qafeatures.corpus import limits
from qafeatures.corpus.answers import Answer
from qafeatures.corpus.cells import UNSAVED, is_blank, is_error_value
from qafeatures.corpus.columns import Columns
from qafeatures.corpus.example import Fault, Record, quote
from qafeatures.corpus.names import Roles, plain_name
from qafeatures.corpus.source import REMARK_PREFIXES
from qafeatures.errors import UserError

REQUIRED = frozenset({"passage", "question"})
_TOTAL = re.compile(
    r"\W*(grand |sub-?)?(totals?|totale|sum|summe|gesamt|count|average|mean)\b[^?]{0,20}", re.I
)
_DELIMITERS = "\t,;|"
#: How far down the header may stand, below titles and notes.
_HEADER_SEARCH_LINES = 50
#: An unclosed quote is read to the end of the file, so many of them take quadratic time.
_MAX_BROKEN_QUOTES = 100
_SENTENCE = re.compile(r"\S \S|[?？]")
_UNPAIRED = 'the quotes do not pair up; inside a quoted cell, write a quote as ""'

FindRoles = Callable[[tuple[str, ...]], Roles]
Rows = Iterator[tuple[int, list[str] | Fault]]


class Header(NamedTuple):
    """A sheet's row of column names."""

    line: int
    names: list[str]
    delimiter: str
    #: Whether a space follows each delimiter, as when the file was typed.
    spaced: bool
    roles: Roles


class NoHeader(UserError):
    """No line names the required columns. The message says what stands there instead."""


def read_table(
    path: Path, text: str, find_roles: FindRoles, required: Set[str]
) -> tuple[Header, Rows]:
    """Find the header, and read the rows under it.

    Args:
        path: The file, for messages.
        text: Its content.
        find_roles: Gives the roles among a line's cells, were it the header.
        required: The roles that a line must have to be the header.

    Returns:
        The header, and (line number, cells or a `Fault`) for each row of data.
    """
    # The module's own limit on a cell, 131,072 characters, is below a long passage.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_BYTES))
    lines = io.StringIO(text, newline="").readlines()
    header = _find_header(lines, find_roles, required)
    plain_names = [plain_name(name) for name in header.names]
    return header, (
        (number, cells)
        for number, cells in _rows(path, lines, header)
        if isinstance(cells, Fault) or not (_is_filler(cells) or _repeats(cells, plain_names))
    )


def _find_header(lines: list[str], find_roles: FindRoles, required: Set[str]) -> Header:
    """The last line above the data that names the required roles, since a title may name them."""
    header: Header | None = None
    nearest: list[str] = []
    for index, line in enumerate(lines[:_HEADER_SEARCH_LINES]):
        for delimiter in _DELIMITERS:
            names = _cells(line, delimiter)
            roles = find_roles(tuple(names))
            if required <= roles.keys():
                header = Header(index, names, delimiter, f"{delimiter} " in line, roles)
                break
            if roles and not nearest:
                nearest = names
        else:
            if header and _may_be_data(line, header, len(required)):
                break
    if header is None:
        raise NoHeader(
            f"the columns are {quote(nearest)}" if nearest else f"it starts {quote(lines[0])}"
        )
    return header


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _may_be_data(line: str, header: Header, least_cells: int) -> bool:
    cells = _cells(line, header.delimiter)
    is_wide = len(cells) >= len(header.names) and sum(map(bool, cells)) >= least_cells
    return is_wide or "?" in line or len(line) > 200


def _is_filler(cells: list[str]) -> bool:
    is_remark = len(cells) == 1 and cells[0].startswith(REMARK_PREFIXES)
    return is_remark or not any(cell.strip() for cell in cells)


def _repeats(cells: list[str], plain_names: list[str]) -> bool:
    """Sheets that were joined end to end have a header in the middle."""
    return len(cells) == len(plain_names) and all(
        len(cell) < 200 and plain_name(cell) == name
        for cell, name in zip(cells, plain_names, strict=True)
    )


def _rows(path: Path, lines: list[str], header: Header) -> Rows:
    """A stray quote spoils its own row, and not those after it."""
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
                stop = first + reader.line_num
                if stop > position + 1 and _are_rows(lines[position:stop], header):
                    raise csv.Error("a stray quote has paired up with one in a later row")
                yield position + 1, cells
                position = stop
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
            yield position, cells if literal else Fault(_UNPAIRED)


def _are_rows(lines: list[str], header: Header) -> bool:
    """Whether these lines, which quotes have joined into one row, are each a row themselves."""
    delimiter, asked = header.delimiter, header.roles.get("question")
    column = header.names.index(asked[0]) if asked else None

    def is_row(line: str) -> bool:
        cells = line.split(delimiter)
        spare = len(cells) - len(header.names)
        if delimiter == "\t":
            # A table that was pasted into a passage has tabs too, but no sentence in that column.
            return not spare and (column is None or bool(_SENTENCE.search(cells[column])))
        # Prose has commas too, but with a space after them.
        if column is None or spare < 0 or (f"?{delimiter} " in line and not header.spaced):
            return False
        return any(cells[place].rstrip().endswith("?") for place in (column, column + spare))

    found = [is_row(line) for line in lines if line.strip(f"{header.delimiter} \r\n")]
    return is_row(lines[0]) and sum(found) > max(1, len(found) / 2)


def read_sheet(path: Path, text: str, columns: Columns) -> Iterator[Record]:
    """The records in a CSV or TSV file, whose content is `text`."""
    try:
        header, rows = read_table(path, text, columns.header_roles, REQUIRED)
    except NoHeader as found:
        raise UserError(
            f"{path}: no row names both a passage and a question column; {found}. Put a header "
            "row such as `context,question,answer` above the data, or name the columns, as in "
            "`qafeatures convert --columns passage=NAME question=NAME`."
        ) from None
    _check_distinct(path, header)
    for number, cells in rows:
        if isinstance(cells, Fault):
            yield Record(id=f"line {number}", fault=str(cells))
        elif not _is_total(cells, header):
            yield from _records(number, cells, header, columns)


def _is_total(cells: list[str], header: Header) -> bool:
    """Whether the row has a heading such as "Total", and no words for a passage or a question."""
    row = dict(zip(header.names, cells, strict=False))
    texts = (row.get(header.roles[role][0], "") for role in REQUIRED)
    return all(
        _TOTAL.fullmatch(text) or is_error_value(text) or not any(map(str.isalpha, text))
        for text in texts
    ) and any(map(_TOTAL.fullmatch, cells))


def _check_distinct(path: Path, header: Header) -> None:
    for found in header.roles.values():
        alike = [name for name in found if plain_name(name) == plain_name(found[0])]
        if len(alike) > 1 or header.names.count(found[0]) > 1:
            raise UserError(
                f"{path}, line {header.line + 1}: more than one column is named {quote(found[0])}. "
                "Rename the others; further answers go in `answer 2`, `answer 3` and so on."
            )


def _records(number: int, cells: list[str], header: Header, columns: Columns) -> Iterator[Record]:
    names, roles = header.names, header.roles
    row = dict(zip(names, cells + [""] * len(names), strict=False))
    answers = roles.get("answers") or roles.get("numbered")
    fault = None
    if any(cell.strip() for cell in cells[len(names) :]):
        fault = f"put quotes around any cell that contains {header.delimiter!r}"
    # Editors drop empty cells at a row's end, but a row that was cut off is not "unanswerable".
    elif (
        answers
        and len(cells) <= min(map(names.index, answers))
        and not row[roles["question"][0]].rstrip().endswith(("?", "？", "؟"))
    ):
        fault = "it ends before the answer; an unanswerable question has an empty cell there"
    if fault:
        yield Record(
            id=(names[0] in roles.get("id", ())[:1] and cells[0].strip()) or f"line {number}",
            fault=f"the row has {len(cells)} cells but the header has {len(names)}: {fault}",
        )
        return
    for record in columns.records(row):
        if is_blank(record.passage):
            record.fault = (
                "the passage is blank; if its cell was merged, unmerge it and fill it down"
            )
        for role in ("id", "passage", "question"):
            if is_error_value(value := getattr(record, role)):
                record.fault = _no_result(role, value)
        for answer in record.answers if isinstance(record.answers, list) else ():
            if isinstance(answer, Answer) and is_error_value(answer.text):
                if answer.text not in str(record.passage):
                    record.answers, record.unlabelled = None, _no_result("answer", answer.text)
                break
        yield record


def _no_result(role: str, shown: str) -> str:
    if shown == UNSAVED:
        return f"the {role} is a formula with no saved value; open the workbook and save it again"
    return f"the {role} is a formula that gives {shown}"
