"""Records from a sheet's rows."""

import re
from collections.abc import Iterator
from pathlib import Path

from qafeatures.corpus.answers import Answer
from qafeatures.corpus.cells import UNSAVED, is_blank, is_error_value
from qafeatures.corpus.columns import Columns
from qafeatures.corpus.delimited import Header, NoHeader, read_table
from qafeatures.corpus.names import plain_name
from qafeatures.corpus.record import Fault, Record, quote
from qafeatures.errors import UserError

REQUIRED = frozenset({"passage", "question"})
_TOTAL = re.compile(
    r"\W*(grand |sub-?)?(totals?|totale|sum|summe|gesamt|count|average|mean)\b[^?]{0,20}", re.I
)


def read_sheet(path: Path, text: str, columns: Columns) -> Iterator[Record]:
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
