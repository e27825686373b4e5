"""Writes each row of a table as a sentence that holds the row's headings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import regex
from more_itertools import flatten, map_reduce

from qafeatures.runtime.extraction.document import AFTER_HEADING, NEXT_PLACE
from qafeatures.text.spelling import english_words, respell

#: In characters. A longer cell is no heading, and is not repeated in the rows that it spans.
_LONGEST_REPEATED = 100
#: A cell covers no more columns than this, and a table has no more rows of headings.
_WIDEST_SPAN, _MOST_HEADING_ROWS = 50, 3
_LABEL = regex.compile(r"(?:19|20)\d\d|(?:\p{L}\S*|#)(?: [^\s\d]+| (?:19|20)\d\d){0,3}(?<!:)")
#: A word is common if the dictionary counts it this often, as it counts almost no name.
_COMMON = 10_000
#: A number, or a name of several words.
_VALUE = regex.compile(r"\d|\p{Lu}\S* \p{Lu}")


@dataclass(frozen=True, eq=False)
class Cell:
    """A table's cell.

    Attributes:
        paragraphs: A draft of what it holds.
        is_heading: Whether the file marks it as a heading, by its kind or by bold type.
        columns: How many columns it covers.
        rows: How many rows it covers.
    """

    paragraphs: Sequence[str]
    is_heading: bool = False
    columns: int = 1
    rows: int = 1

    @cached_property
    def text(self) -> str:
        """What it holds, on one line."""
        return " ".join(respell(" ".join(self.paragraphs).replace(NEXT_PLACE, "")).text.split())

    def repeated(self) -> "Cell":
        """The cell that continues this one in the next row."""
        kept = [self.text] if len(self.text) <= _LONGEST_REPEATED else []
        return Cell(kept, self.is_heading, self.columns)


#: A row's cells that hold text, by column. One that covers several columns stands under each.
_GridRow = dict[int, Cell]


def read_table(rows: Sequence[Sequence[Cell]], is_layout: bool = False) -> list[str]:
    """A draft's paragraphs: one for each row, or the cells' own if the table only lays text out.

    Args:
        rows: The cells of each row, without those that a cell above covers.
        is_layout: Whether the table is known to be a layout, as one that holds another table is.

    Example:
        The row `Chair | Agnes` under `Role | Name` becomes "Role: Chair; Name: Agnes."
    """
    if is_layout or _looks_like_layout(rows):
        return [paragraph for row in rows for cell in row for paragraph in cell.paragraphs]
    sentences = write_rows(rows)
    return [NEXT_PLACE * _pages_turned(row) + x for row, x in zip(rows, sentences, strict=True)]


def write_rows(rows: Sequence[Sequence[Cell]]) -> list[str]:
    """A sentence for each row. That of a row of headings has only those that no row repeats."""
    grid = _grid(rows)
    # Rows of one cell above the headings are the table's title.
    first = next((n for n, row in enumerate(grid) if len(set(row.values())) > 1), len(grid))
    after = first + _count_heading_rows(grid[first:])
    cells = (item for row in grid[first:after] for item in row.items())
    above = map_reduce(cells, lambda item: item[0], lambda item: item[1].text)
    headings = {column: " ".join(dict.fromkeys(texts)) for column, texts in above.items()}
    filled = {column for row in grid[after:] for column in _first_columns(row).values()}
    repeated = {row[column] for row in grid[first:after] for column in row.keys() & filled}
    for row in grid[first:after]:
        for column in [column for column, cell in row.items() if cell in repeated]:
            del row[column]
    return [_sentence(row, headings if n >= after else {}) for n, row in enumerate(grid)]


def _looks_like_layout(rows: Sequence[Sequence[Cell]]) -> bool:
    """It is if it has one column, or if it has no headings and begins with cells of many lines."""
    filled = [[cell for cell in row if cell.text] for row in rows]
    wide = [row for row in filled if len(row) > 1]
    if not wide:
        return True
    if any(cell.is_heading for cell in wide[0]):
        return False
    cells = flatten(wide) if len(wide) < 3 else wide[0]
    return any("\n".join(cell.paragraphs).count("\n") >= min(len(wide), 2) for cell in cells)


def _pages_turned(row: Sequence[Cell]) -> int:
    """Each cell of a row that runs over a page's end records the same break."""
    return max(("".join(cell.paragraphs).count(NEXT_PLACE) for cell in row), default=0)


def _grid(rows: Sequence[Sequence[Cell]]) -> list[_GridRow]:
    grid: list[_GridRow] = []
    #: By column, the cell that reaches down from above, and the first row that it does not cover.
    reaching: dict[int, tuple[Cell, int]] = {}
    for number, cells in enumerate(rows):
        reaching = {column: held for column, held in reaching.items() if held[1] > number}
        row = {c: cell for c, (cell, _) in reaching.items() if len(cell.text) <= _LONGEST_REPEATED}
        column = 0
        for cell in cells:
            while column in reaching:
                column += 1
            for _ in range(min(cell.columns, _WIDEST_SPAN)):
                row[column] = cell
                if cell.rows > 1 and column < _WIDEST_SPAN:
                    reaching[column] = cell, number + cell.rows
                column += 1
        grid.append({column: row[column] for column in sorted(row) if row[column].text})
    return grid


def _count_heading_rows(grid: Sequence[_GridRow]) -> int:
    def is_marked(row: _GridRow) -> bool:
        cells = row.values()
        return all(cell.is_heading and len(cell.text) <= _LONGEST_REPEATED for cell in cells)

    if len(grid) < 2:
        return 0
    if not is_marked(grid[0]):
        return int(_looks_like_headings(grid[0], grid[1:]))
    count = 1
    while count < min(len(grid) - 1, _MOST_HEADING_ROWS) and is_marked(grid[count]):
        if all(cell.columns == 1 for cell in grid[count - 1].values()):
            break  # only a heading over several columns has others beneath it
        count += 1
    return count


def _looks_like_headings(row: _GridRow, below: Sequence[_GridRow]) -> bool:
    """For a first row that the file does not mark."""
    cells = row.values()
    if any(c.is_heading or len(c.text) > _LONGEST_REPEATED for c in cells):
        return False
    if not all(_LABEL.fullmatch(cell.text) and not _is_name(cell.text) for cell in cells):
        return False
    if len(row) > 2 or 0 not in row:
        return True
    # Two columns are as often a list of labels and values, whose first row is like the others.
    last = max(row)
    values = [bool(_VALUE.search(each[last].text)) for each in below if last in each]
    return not _VALUE.search(row[last].text) and all(values)


def _is_name(text: str) -> bool:
    """Tells "Ida Brandt" from "Expiry Date", which has a common word."""
    words = text.lower().split()
    is_capitalised = len(words) > 1 and text.istitle() and "".join(words).isalpha()
    return is_capitalised and all(english_words().get(word, 0) < _COMMON for word in words)


def _first_columns(row: _GridRow) -> dict[Cell, int]:
    """Each of the row's cells once, in order, with the first column that it covers."""
    columns: dict[Cell, int] = {}
    for column, cell in row.items():
        columns.setdefault(cell, column)
    return columns


def _sentence(row: _GridRow, headings: dict[int, str]) -> str:
    columns = _first_columns(row)
    if len(columns) == 1 and (len(row) > 1 or not headings):  # a title across the table
        return next(iter(columns)).text
    parts = [
        f"{headings[column].rstrip(':')}{AFTER_HEADING}{cell.text}"
        if column in headings
        else cell.text
        for cell, column in columns.items()
    ]
    if len(parts) > 1 and min(row) not in headings:
        parts[:2] = [f"{parts[0].rstrip(':')}{',' if headings else ':'} {parts[1]}"]
    sentence = "; ".join(parts)
    return sentence if sentence.endswith((".", "!", "?")) or not parts else f"{sentence}."
