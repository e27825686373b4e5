"""A sheet of an Excel workbook, as the CSV text that shows what its user sees."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

from qafeatures.corpus import limits
from qafeatures.corpus.cells import UNSAVED
from qafeatures.corpus.delimited import FindRoles, NoHeader, read_table
from qafeatures.corpus.number_formats import shown
from qafeatures.corpus.record import quote
from qafeatures.corpus.source import check_size
from qafeatures.errors import UserError

#: How a zip archive and Excel's older format start.
SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def sheet_text(
    path: Path, content: bytes, find_roles: FindRoles, required: Set[str], name: str | None = None
) -> str:
    """The sheet called `name`, or else the one visible sheet whose header has the roles."""
    sheets = {sheet.title: sheet for sheet in _load(path, content).worksheets}
    if name is not None and name not in sheets:
        raise UserError(f"{path} has no sheet {quote(name)}. Choose from {quote(list(sheets))}.")
    texts = {
        title: text
        for title, sheet in sheets.items()
        if (sheet.sheet_state == "visible" if name is None else title == name)
        and (text := _as_csv(path, sheet))
    }
    if not texts:
        raise UserError(f"{path} is empty. Check that it was saved or downloaded whole.")
    fitting = [title for title in texts if _has_header(path, texts[title], find_roles, required)]
    if len(fitting) > 1:
        raise UserError(
            f"{path} has data on several sheets: {quote(fitting)}. Save each on its own, or name "
            "one, as in `qafeatures convert --sheet NAME`."
        )
    return texts[fitting[0]] if fitting else max(texts.values(), key=len)


def _load(path: Path, content: bytes) -> Any:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_size(path, size, limits.MAX_WORKBOOK_BYTES)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(content), data_only=True, keep_links=False)
            _mark_unsaved(book, openpyxl.load_workbook(io.BytesIO(content), read_only=True))
            return book
    except UserError:
        raise
    except Exception as error:  # whatever the zip and XML readers raise
        raise UserError(
            f"{path} is not a whole .xlsx workbook ({quote(str(error))}). Save it as .xlsx or as "
            '"CSV UTF-8", without a password; or unzip it, if it is an archive.'
        ) from None


def _mark_unsaved(values: Any, formulas: Any) -> None:
    """A formula with no saved value reads as an empty cell, which would mean "no answer"."""
    for sheet in values.worksheets:
        if sheet.max_row * sheet.max_column <= limits.MAX_SHEET_CELLS:
            rows = formulas[sheet.title].iter_rows(max_row=sheet.max_row, max_col=sheet.max_column)
            for formula in (cell for row in rows for cell in row if cell.data_type == "f"):
                cell = sheet[formula.coordinate]
                if cell.value is None and cell.data_type == "n":  # a saved "" is typed as text
                    cell.value = UNSAVED


def _has_header(path: Path, text: str, find_roles: FindRoles, required: Set[str]) -> bool:
    try:
        read_table(path, text, find_roles, required)
    except NoHeader:
        return False
    return True


def _as_csv(path: Path, sheet: Any) -> str:
    from openpyxl.utils.escape import unescape

    if sheet.max_row * sheet.max_column > limits.MAX_SHEET_CELLS:
        raise UserError(
            f"{path}: the sheet {quote(sheet.title)} reaches over {sheet.dimensions}, more than "
            f'the limit of {limits.MAX_SHEET_CELLS:,} cells. Save it as "CSV UTF-8".'
        )
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    for cells in _rows(sheet):
        if any(cell.value is not None for cell in cells):
            texts = [cell.value for cell in cells if isinstance(cell.value, str)]
            writer.writerow(
                unescape(shown(cell.value, cell.number_format, texts)) for cell in cells
            )
    return file.getvalue()


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """A cell that is merged downwards counts in each of its rows."""
    tops = {
        (row, area.min_col): sheet.cell(area.min_row, area.min_col)
        for area in sheet.merged_cells.ranges
        for row in range(area.min_row, area.max_row + 1)
    }
    for cells in sheet.iter_rows():
        yield [tops.get((cell.row, cell.column), cell) for cell in cells]
