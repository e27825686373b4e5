"""A sheet of an Excel workbook, as the CSV text that shows what its user sees.

A spreadsheet turns a typed answer into a value and a format, and displays it by the viewer's
locale. So `shown` lists the ways in which a cell may be displayed, and takes the one that the
row's passage has.
"""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Set
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from math import isfinite
from pathlib import Path
from typing import Any

from qafeatures.corpus import limits
from qafeatures.corpus.cells import UNSAVED
from qafeatures.corpus.example import quote
from qafeatures.corpus.sheets import FindRoles, NoHeader, read_table
from qafeatures.corpus.source import check_size
from qafeatures.errors import UserError

#: How a zip archive and Excel's older format start.
SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DATES = (
    *("{d} %B %Y", "%B {d}, %Y", "%B {d} %Y", "{d} %b %Y", "%b {d}, %Y", "%Y-%m-%d"),
    *("%d/%m/%Y", "%m/%d/%Y", "{d}/{m}/%Y", "{m}/{d}/%Y", "%d.%m.%Y", "{d}.{m}.%Y", "%Y/%m/%d"),
    *("%d-%b-%Y", "{d}-%b-%y", "%d/%m/%y", "%m/%d/%y", "{d}/{m}/%y", "{m}/{d}/%y"),
    *("%B %Y", "%b %Y", "{d} %B", "%B {d}", "{d} %b", "%b {d}", "{d}-%b", "%b-%y"),
    *("{m}/{d}", "{d}/{m}", "{m}-{d}", "{d}-{m}"),  # a fraction or a score, taken for a date
)
_CURRENCY = re.compile("[$£€¥₹₩]")
_DECIMAL_COMMA = str.maketrans(".,", ",.")
#: In a format: a currency with its locale, a colour or condition, quoted text, an escape, padding.
_LITERAL = re.compile(r'\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|"([^"]*)"|\\(.)|[_*].')
_DIGITS = re.compile(r"[#0?](?:[#0?,-]*[#0?])?(?:\.([0#?]+))?(E[+-]0+)?")
_FRACTION = re.compile(r"\?+/(\?+|\d+)")


def sheet_text(
    path: Path, content: bytes, find_roles: FindRoles, required: Set[str], name: str | None = None
) -> str:
    """The sheet called `name`, or else the one visible sheet whose header has the roles.

    Args:
        path: The file, for messages.
        content: Its bytes.
        find_roles: Gives the roles among a row's cells, were it the header.
        required: The roles that a header must have.
        name: The sheet's name.
    """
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


def shown(value: object, number_format: str, texts: list[str]) -> str:
    """A cell's value as text.

    Args:
        value: A number, date, time or text.
        number_format: The cell's Excel format code.
        texts: The row's other cells. A spelling that stands in one of them is preferred.
    """
    if isinstance(value, datetime.date):
        days = [value.strftime(form.format(d=value.day, m=value.month)) for form in _DATES]
        usual, spellings = value.strftime("%Y-%m-%d"), days
        if isinstance(value, datetime.datetime) and "h" in number_format.lower():
            times = _times(value.hour, value.minute, value.second, number_format)
            spellings = [f"{day} {time}" for day in days for time in times]
            if value.time() == datetime.time():
                spellings += days
            else:
                usual = f"{usual} {times[0]}"
    elif isinstance(value, datetime.time | datetime.timedelta):
        if isinstance(value, datetime.time):
            value = datetime.timedelta(hours=value.hour, minutes=value.minute, seconds=value.second)
        minutes, second = divmod(round(value.total_seconds()), 60)
        spellings = _times(*divmod(minutes, 60), second, number_format)
        usual = spellings[0]
    elif isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value):
        spellings = list(_numbers(value, number_format))
        usual = spellings[0]
    else:
        return "" if value is None else str(value)
    return next((each for each in spellings if _stands_in(each, texts)), usual)


def _stands_in(spelling: str, texts: list[str]) -> bool:
    return any(
        spelling in text and re.search(rf"(?<!\d){re.escape(spelling)}(?!\d)", text)
        for text in texts
    )


def _times(hour: int, minute: int, second: int, number_format: str) -> list[str]:
    """The way that the format shows comes first."""
    code = number_format.lower()
    ends = [f":{minute:02}:{second:02}", *([] if second else [f":{minute:02}"])]
    ends = ends if "s" in code else ends[::-1]
    plain = [
        f"{hour:0{width}}{end}" for end in ends for width in (2, 1)[:: 1 if "hh" in code else -1]
    ]
    half = "PM" if hour >= 12 else "AM"
    halves = [f" {half}", f" {half.lower()}", half.lower(), half, f" {half[0].lower()}.m."]
    ends += [] if minute or second else [""]
    twelve = [f"{(hour - 1) % 12 + 1}{end}{each}" for end in ends for each in halves]
    if "h" not in code:
        return [f"{60 * hour + minute:0{width}}:{second:02}" for width in (2, 1)] + plain
    return twelve + plain if "am/pm" in code or "a/p" in code else plain + twelve


def _numbers(value: float, number_format: str) -> Iterator[str]:
    """As the format shows it, and then with its currency elsewhere, bare, and unrounded."""
    exact = f"{value:.15g}" if isinstance(value, float) else str(value)
    sections = number_format.split(";")
    own_sign = value < 0 and len(sections) > 1
    section = sections[own_sign]
    masked = _LITERAL.sub(lambda found: " " * len(found[0]), section)
    if fraction := _FRACTION.search(masked):
        yield _fraction(value, fraction[1])
    elif digits := _DIGITS.search(masked):
        before, after = (
            _LITERAL.sub(lambda found: "".join(filter(None, found.groups())), side)
            for side in (section[: digits.start()], section[digits.end() :])
        )
        percent = "%" if "%" in masked else ""
        number = _digits(abs(Decimal(exact)) * (100 if percent else 1), digits)
        sign = "-" if value < 0 else ""
        yield f"{'' if own_sign else sign}{before}{number}{after}".strip()
        currency = _CURRENCY.search(before + after)
        for form in ("{1}{0}", "{0} {1}", "{0}{1}", "{0}") if currency else ("{0}",):
            for each in (number, number.translate(_DECIMAL_COMMA)):
                yield sign + form.format(each + percent, currency and currency[0])
        if percent:
            yield f"{value * 100:.15g}%"
        if not value % 1:  # an id such as 007 must not become a 7 that the passage happens to have
            return
    yield from (exact, exact.translate(_DECIMAL_COMMA))


def _digits(value: Decimal, digits: re.Match[str]) -> str:
    whole, places = digits[0].partition(".")[0], digits[1] or ""
    if digits[2]:
        return f"{float(value):.{len(places)}E}"
    # A spreadsheet rounds a half upwards, and Python to the even neighbour.
    value = value.quantize(Decimal(10) ** -len(places), ROUND_HALF_UP, Context(prec=999))
    head, _, tail = f"{value:{',' if ',' in whole else ''}f}".partition(".")
    head = head.zfill(whole.count("0"))
    if "-" in whole and len(head) == len(whole.replace("-", "")):  # a telephone or postal code
        head = re.sub("[#0?]", "{}", whole).format(*head)
    tail = tail.rstrip("0").ljust(places.count("0"), "0")
    return f"{head}.{tail}" if tail else head


def _fraction(value: float, denominator: str) -> str:
    whole, part = divmod(Fraction(abs(value)), 1)
    if denominator.isdigit():
        above, below = round(part * int(denominator)), int(denominator)
    else:
        above, below = part.limit_denominator(10 ** len(denominator) - 1).as_integer_ratio()
    if above in (0, below):
        return str(round(value))
    return f"{'-' if value < 0 else ''}{whole or ''} {above}/{below}".strip().replace("- ", "-")
