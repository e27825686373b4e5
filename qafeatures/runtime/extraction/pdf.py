"""The text of a PDF, in reading order.

LiteParse analyses the layout: it finds the columns, blocks, tables and running headers, and puts a
form's values in their places. This module writes its blocks out as paragraphs, from characters that
`Glyphs` has corrected, and carries a sentence on to the next column or page.
"""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from statistics import median

import pypdfium2
from liteparse import LiteParse
from liteparse.types import AnnotationRect, LayoutBlock, LayoutCell, ParsedPage, TextItem
from more_itertools import consecutive_groups, split_when

from qafeatures.runtime.extraction.document import (
    NEXT_PLACE,
    PAGE_NUMBER,
    Document,
    finish,
    raised,
    run_together,
    runs_on,
)
from qafeatures.runtime.extraction.glyphs import Glyphs, has_large_picture
from qafeatures.runtime.extraction.tables import Cell, write_rows

#: PDFium may not be entered by two threads, even for different files.
_ONE_PDF_AT_A_TIME = threading.Lock()
#: The share of a page's height, at its top and at its bottom, in which headers and footers stand.
_MARGIN = 0.1
#: A page that is mostly picture is taken for a scan if it has fewer characters than this.
_STAMP = 200
#: What LiteParse adds to the text of its blocks, or changes in it.
_NOT_COMPARED = re.compile(r"</?su[bp]>|[\W_]+")


def read_pdf(content: bytes) -> Document:
    """A PDF's text, placed by page. Pages that cannot be read are named in its warning."""
    parser = LiteParse(
        ocr_enabled=False,
        quiet=True,
        max_pages=2**31,
        continue_on_page_error=True,
        extract_links=False,
        extract_blocks=True,
        extract_annotations=True,
        extract_vector_graphics=True,
        include_complexity=True,
    )
    pages, unread = [], []
    with _ONE_PDF_AT_A_TIME, pypdfium2.PdfDocument(content) as document:
        parsed = {page.page_num: page for page in parser.parse(content).pages}
        for number in range(1, len(document) + 1):
            if number not in parsed:
                pages.append([])
                unread.append(number)
                continue
            with closing(document[number - 1]) as page:
                layout = parsed.pop(number)
                pages.append(_Page(layout, Glyphs(page, layout)).paragraphs())
                if _is_unreadable(layout, page):
                    unread.append(number)
    return finish(_flow(pages), "page", _name_pages(unread) if unread else None)


@dataclass(frozen=True)
class _Line:
    text: str
    left: float
    top: float
    right: float
    bottom: float
    #: Its font's, in points.
    size: float


@dataclass(frozen=True)
class _Paragraph:
    text: str
    #: LiteParse's kind of block, or "aside" for a header, footer or footnote, which a sentence
    #: passes over on its way to the next page.
    kind: str
    size: float = 0


class _Page:
    """Writes out the blocks that LiteParse found on one page."""

    def __init__(self, layout: ParsedPage, glyphs: Glyphs) -> None:
        self._layout, self._glyphs, self._items = layout, glyphs, layout.text_items
        self._unused = set(range(len(self._items)))

    def paragraphs(self) -> list[_Paragraph]:
        """The page's paragraphs in reading order, and then whatever stands outside its blocks."""
        blocks = [block for block in self._layout.blocks or () if block.bbox]
        blocks = [block for block in blocks if block.kind not in ("rule", "figure")]
        found = [paragraph for block in blocks for paragraph in self._block(block)]
        _set_footnotes_aside(found)
        others = [line.text for line in self._lines(sorted(self._unused))]
        annotations = self._layout.annotations or ()
        others += [
            x.contents for x in annotations if x.subtype.lower() == "freetext" and x.contents
        ]
        return found + [_Paragraph(" ".join(text.split()), "aside") for text in others]

    def _block(self, block: LayoutBlock) -> Iterator[_Paragraph]:
        indices = block.text_item_indices
        if block.kind == "table":
            rows = [*filter(None, [block.header]), *(block.rows or ())]
            # A frame around running text comes as a table too, and without all of its items.
            indices = [i for i in sorted(self._unused) if _holds(block.bbox, self._items[i])]
            if len(rows) > 1 and len(rows[0]) > 1:
                cells = [[self._cell(x, row is block.header) for x in row] for row in rows]
                written = _compared(" ".join(cell.text for row in rows for cell in row))
                self._unused -= {i for i in indices if _compared(self._items[i].text) in written}
                yield from (_Paragraph(row, "table") for row in write_rows(cells))
                return
        lines = self._lines(self._in_reading_order(indices, block.text or ""))
        if len(lines) == 1 and self._is_in_margin(lines[0]):
            yield _Paragraph(lines[0].text, "aside")
        elif block.kind in ("code", "grid_fallback"):
            yield _Paragraph("\n".join(line.text for line in lines), block.kind)
        else:
            yield from _paragraphs(lines, block.kind)

    def _cell(self, cell: LayoutCell, is_heading: bool) -> Cell:
        own = "".join(self._items[index].text for index in cell.text_item_indices)
        if _compared(own) == _compared(cell.text):
            text = run_together(line.text for line in self._lines(cell.text_item_indices))
        else:  # it shares an item with its neighbour
            text = re.sub(r"<sup>(.*?)</sup>", lambda found: raised(found[1]), cell.text)
            text = re.sub(r"</?sub>|\\(?=[\W_])", "", text)
        return Cell([text], is_heading)

    def _in_reading_order(self, indices: Sequence[int], text: str) -> list[int]:
        """A block lists its items from top to bottom, even if its `text` runs over two columns."""
        waiting = {index: _compared(self._items[index].text) for index in indices}
        text, ordered, place = _compared(text), [], 0
        if "".join(waiting.values()).endswith(text):  # a list's marker is not in the text
            return list(indices)
        while waiting:
            index = next(iter(waiting))
            fitting = [i for i, own in waiting.items() if text.startswith(own, place)]
            if waiting[index] and any(waiting[i] for i in fitting):
                index = max(fitting, key=lambda i: len(waiting[i]))
            place = max(place, text.find(waiting[index], place, place + 200) + len(waiting[index]))
            ordered.append(index)
            del waiting[index]
        return ordered

    def _lines(self, indices: Iterable[int]) -> list[_Line]:
        """The items, with those that stand side by side joined."""
        indices = list(indices)
        self._unused -= set(indices)
        lines = []
        for items in split_when((self._items[index] for index in indices), _begins_a_line):
            text, right = "", items[0].x
            for item in items:
                text += " " * (abs(item.x - right) > 0.1 * item.height) + self._glyphs.read(item)
                right = item.x + item.width
            main = max(items, key=lambda item: item.width)
            size = main.font_height or main.height
            lines.append(_Line(text, items[0].x, main.y, right, main.y + main.height, size))
        return [line for line in lines if line.text.strip()]

    def _is_in_margin(self, line: _Line) -> bool:
        """For the headers and footers that differ from page to page, which LiteParse keeps."""
        share = (line.top + line.bottom) / 2 / self._layout.height
        has_number = re.search(r"^\W*\d+\b|\b\d+[\s-]*$", line.text)
        return bool(has_number) and not _MARGIN < share < 1 - _MARGIN and "." not in line.text[-1]


def _paragraphs(lines: Sequence[_Line], kind: str) -> Iterator[_Paragraph]:
    """A block's lines as paragraphs. LiteParse joins even those that have a gap between them."""
    widest = max((line.right - line.left for line in lines), default=0)

    def is_full(line: _Line, following: _Line) -> bool:
        """Whether the following line's first word would not have fitted on this one."""
        per_character = (following.right - following.left) / len(following.text)
        word = per_character * (len(following.text.split()[0]) + 2)
        return line.right - line.left + word > 0.9 * widest

    def ends_paragraph(line: _Line, following: _Line) -> bool:
        has_gap = following.top - line.bottom > 0.45 * line.size
        return has_gap and not runs_on(line.text, following.text, is_full(line, following))

    def ends_line(line: _Line, following: _Line) -> bool:
        return not is_full(line, following) and not runs_on(line.text, following.text, True)

    for paragraph in split_when(lines, ends_paragraph):
        parts = (run_together(x.text for x in part) for part in split_when(paragraph, ends_line))
        yield _Paragraph("\n".join(parts), kind, median(line.size for line in paragraph))


def _set_footnotes_aside(paragraphs: list[_Paragraph]) -> None:
    """They are the last paragraphs of a page, in smaller type than the running text above them."""
    prose = [each for each in paragraphs if each.kind in ("paragraph", "list_item")]
    usual = max((each.size for each in prose if len(each.text) > 40), default=0)
    for place, paragraph in reversed(list(enumerate(paragraphs))):
        if paragraph.kind != "aside" and not 0 < paragraph.size < 0.92 * usual:
            return
        paragraphs[place] = replace(paragraph, kind="aside")


def _flow(pages: Sequence[Sequence[_Paragraph]]) -> list[str]:
    """The draft. A running header is kept where it first appears, and a page number nowhere."""
    draft: list[list[str]] = []
    #: The last paragraph of running text, and its place in the draft.
    last, last_place = _Paragraph("", "table"), 0
    seen: set[str] = set()
    for number, page in enumerate(pages, 1):
        turn = NEXT_PLACE * (number > 1)
        for paragraph in (each for each in page if each.kind != "aside"):
            if _goes_on(last, paragraph, bool(turn)):
                # The page's notes then come before the paragraph, and so stay on their own page.
                draft.append([*draft.pop(last_place), turn + paragraph.text])
            else:
                draft.append([turn + paragraph.text])
            last, last_place, turn = paragraph, len(draft) - 1, ""
        if turn:  # a sentence does not leap over a page that has no text
            draft.append([turn])
            last = _Paragraph("", "table")
        for aside in (each.text for each in page if each.kind == "aside"):
            if aside not in seen and not PAGE_NUMBER.fullmatch(aside):
                seen.add(aside)
                draft.append([aside])
    return [run_together(parts) for parts in draft]


def _goes_on(before: _Paragraph, after: _Paragraph, turns_page: bool) -> bool:
    if before.kind not in ("paragraph", "list_item") or after.kind != "paragraph":
        return False
    at_margin = turns_page or after.text[:1].islower()
    same_type = abs(before.size - after.size) < 0.15 * before.size
    return same_type and runs_on(before.text, after.text, at_margin)


def _begins_a_line(item: TextItem, following: TextItem) -> bool:
    step = following.y + following.height / 2 - (item.y + item.height / 2)
    return abs(step) > 0.5 * max(item.height, following.height)


def _holds(box: AnnotationRect | None, item: TextItem) -> bool:
    x, y = item.x + item.width / 2, item.y + item.height / 2
    return box is not None and 0 < x - box.x < box.width and 0 < y - box.y < box.height


def _compared(text: str) -> str:
    return _NOT_COMPARED.sub("", text)


def _is_unreadable(layout: ParsedPage, page: pypdfium2.PdfPage) -> bool:
    """Whether it is a scan, a drawing, or in a font that hides its letters. A blank one is not."""
    length = sum(len(item.text) for item in layout.text_items)
    if layout.complexity and layout.complexity.is_garbled:
        return True
    if has_large_picture(layout):
        return length < _STAMP
    return not length and next(page.get_objects(), None) is not None


def _name_pages(numbers: Sequence[int]) -> str:
    if len(numbers) == 1:
        return f"page {numbers[0]} has no readable text, so if it is a scan, run OCR"
    runs = [list(run) for run in consecutive_groups(numbers)]
    names = (f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"pages {', '.join(names)} have no readable text, so if they are scans, run OCR"
