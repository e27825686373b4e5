"""The text of a PDF, in reading order.

LiteParse analyses the layout: it finds the columns, blocks, tables and running headers. This module
writes its blocks out as paragraphs, from the characters that `glyphs` has corrected and the values
that `forms` has filled in, and carries a sentence on to the next column or page.
"""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import pypdfium2
from liteparse import LiteParse
from liteparse.types import AnnotationRect, LayoutBlock, LayoutCell, ParsedPage, TextItem
from more_itertools import consecutive_groups, flatten, map_reduce, split_when

from qafeatures.runtime.extraction.document import (
    NEXT_PLACE,
    Document,
    finish,
    is_running_text,
    run_together,
    runs_on,
)
from qafeatures.runtime.extraction.forms import fill_in
from qafeatures.runtime.extraction.glyphs import ACCENT, Glyphs, picture_share
from qafeatures.runtime.extraction.tables import Cell, write_rows

#: PDFium may not be entered by two threads, even for different files.
_ONE_PDF_AT_A_TIME = threading.Lock()
#: The share of a page's height, at its top and at its bottom, in which headers and footers stand.
_MARGIN = 0.1
#: A page with a picture is taken for a scan if it has fewer characters than this.
_STAMP = 200
#: Type is small if its size is below this share of the usual size.
_SMALL = 0.92
_FULL_STOP = re.compile(r"\w{3}\.(?: (?=[A-Z])|$)")
#: A bare number must stand apart, or "1 May" on page 1 would lose its day.
_NUMBER = r"(?:(?P<page>[Pp]age \d+)|(?:(?<![^\t])|^\W+|\| )(?P<number>\w+))(?: ?(?:/|of) ?\d+)?"
_NUMBER_FIRST, _NUMBER_LAST = re.compile(rf"^{_NUMBER}\t"), re.compile(rf"{_NUMBER}\W*$")
#: What LiteParse adds to the text of its blocks, or changes in it.
_NOT_COMPARED = re.compile(r"</?su[bp]>|[\s\\*`•-]")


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
        extract_form_fields=True,
        extract_text_metadata=True,
        extract_vector_graphics=True,
        include_complexity=True,
    )
    # A download may have put something before the header, which viewers pass over.
    content = content[max(content.find(b"%PDF-", 0, 1024), 0) :]
    pages: list[list[_Paragraph]] = []
    unread = []
    with _ONE_PDF_AT_A_TIME, pypdfium2.PdfDocument(content) as document:
        parsed = {page.page_num: page for page in parser.parse(content).pages}
        for number in range(1, len(document) + 1):
            if number not in parsed:
                pages.append([])
                unread.append(number)
                continue
            with closing(document[number - 1]) as page:
                layout = parsed.pop(number)
                pages.append(_Page(layout, page).paragraphs())
                if _is_unreadable(layout, page, pages[-1]):
                    unread.append(number)
    _set_footnotes_aside(pages)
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
class _Block:
    """One of LiteParse's blocks, with its lines or, if it is a table, its cells."""

    kind: str
    lines: Sequence[_Line] = ()
    rows: Sequence[Sequence[Cell]] = ()


@dataclass(frozen=True)
class _Paragraph:
    text: str
    #: LiteParse's kind of block, or "aside" for a header, footer or footnote, which a sentence
    #: passes over on its way to the next page.
    kind: str
    size: float = 0


class _Page:
    """Writes out the blocks that LiteParse found on one page."""

    def __init__(self, layout: ParsedPage, page: pypdfium2.PdfPage) -> None:
        self._layout, self._items = layout, layout.text_items
        #: A draft of each item. An item is a line, or a part of one that stands apart.
        self._texts = list(map(Glyphs(page, layout).read, self._items))
        self._unlabelled = fill_in(self._texts, layout, page)

    def paragraphs(self) -> list[_Paragraph]:
        """The page's paragraphs in reading order, and then whatever stands outside its blocks."""
        blocks = [x for x in self._layout.blocks or () if x.kind not in ("rule", "figure")]
        owners = self._owners(blocks)
        held = map_reduce(range(len(self._items)), owners.get)
        filled = [self._block(block, held.get(number, [])) for number, block in enumerate(blocks)]
        found: list[_Paragraph] = []
        columns = flatten(map(_columns, filled))
        for group in split_when(columns, lambda a, b: not _are_columns_of_a_table(a, b)):
            if len(group) == 1:
                found += self._write(group[0])
            else:
                rows = zip(*(block.lines for block in group), strict=True)
                found += _table([[Cell([line.text]) for line in row] for row in rows])
        others = [self._without_page_number(x.text) for x in self._lines(held.get(None, []))]
        return found + [_Paragraph(text, "aside") for text in others + self._unlabelled]

    def _block(self, block: LayoutBlock, indices: Sequence[int]) -> _Block:
        if block.kind == "table" and (rows := self._rows(block, indices)):
            return _Block("table", rows=rows)
        lines = self._lines(self._in_reading_order(indices, block.text or ""))
        return _Block("paragraph" if block.kind == "table" else block.kind, lines)

    def _write(self, block: _Block) -> Iterable[_Paragraph]:
        if block.kind == "table":
            return _table(block.rows)
        if len(block.lines) == 1 and self._is_header(block.lines[0], block.kind):
            return [_Paragraph(self._without_page_number(block.lines[0].text), "aside")]
        if block.kind in ("code", "grid_fallback"):
            return [_Paragraph("\n".join(line.text for line in block.lines), "code")]
        return _paragraphs(block.lines, block.kind, self._layout.width)

    def _owners(self, blocks: Sequence[LayoutBlock]) -> dict[int, int]:
        """Each item's block. A block lists only some of its items, so the rest go by their place.

        One that touches a block is a line of it, which LiteParse took for a running header.
        A slanting one is a watermark, and belongs to none.
        """
        owners = {index: n for n, block in enumerate(blocks) for index in block.text_item_indices}
        for reach in (0, 0.9):
            for index, item in enumerate(self._items):
                if index not in owners and round(item.rotation) % 90 == 0:
                    near = [n for n, block in enumerate(blocks) if _holds(block.bbox, item, reach)]
                    if near:
                        owners[index] = near[0]
        return owners

    def _rows(self, table: LayoutBlock, indices: Sequence[int]) -> list[list[Cell]]:
        """A table's cells, or none if it is running text, which LiteParse may cut into a table."""
        rows = [*filter(None, [table.header]), *(table.rows or ())]
        if len(rows) < 2 or len(rows[0]) < 2:
            return []
        waiting = {index: _compared(self._items[index].text) for index in indices}
        cells = [[self._cell(x, waiting, row is table.header) for x in row] for row in rows]
        written = _compared("".join(cell.text for cell in flatten(rows)))
        left_over = [self._items[index].text.split() for index in waiting]
        cut_lines = sum(len(words) > 7 for words in left_over)
        is_whole = all(_compared(word) in written for word in flatten(left_over))
        # LiteParse's own text of a cell may hold a struck number, or two that it glued.
        drafts = (self._texts[index] for index in indices)
        is_whole &= not waiting or _numbers(drafts) == _numbers(x.text for x in flatten(cells))
        return cells if is_whole and 4 * cut_lines < len(rows) else []

    def _cell(self, cell: LayoutCell, waiting: dict[int, str], is_heading: bool) -> Cell:
        """The cell, from the items that spell its text. They are taken out of `waiting`."""
        rest, taken = _compared(cell.text), []
        while rest:
            fitting = [i for i, own in waiting.items() if rest.startswith(own) and i not in taken]
            if not fitting:  # it shares an item with its neighbour
                return Cell([self._corrected(cell.text, waiting)], is_heading)
            taken.append(max(fitting, key=lambda index: len(waiting[index])))
            rest = rest.removeprefix(waiting[taken[-1]])
        for index in taken:
            del waiting[index]
        is_bold = all("bold" in (self._items[index].font_name or "").lower() for index in taken)
        return Cell([run_together(x.text for x in self._lines(taken))], is_heading or is_bold)

    def _corrected(self, text: str, indices: Iterable[int]) -> str:
        """LiteParse's text, with each word as the draft of one of these items has it."""
        drafts: dict[str, str] = {}
        for index in indices:
            words, drafted = self._items[index].text.split(), self._texts[index].split()
            drafts |= zip(words, drafted, strict=True) if len(words) == len(drafted) else ()
        plain = re.sub(r"</?su[bp]>|\\(?=[\W_])", "", text)
        return " ".join(drafts.get(word, word) for word in plain.split())

    def _in_reading_order(self, indices: Sequence[int], text: str) -> list[int]:
        """A block lists its items from top to bottom, even if its `text` runs over two columns."""
        waiting = {index: _compared(self._items[index].text) for index in indices}
        text, ordered, place = _compared(text), [], 0
        if text in "".join(waiting.values()):
            return list(indices)
        while waiting:
            index = next(iter(waiting))
            if waiting[index] in text:  # a list's marker is not, nor is a restored line
                fitting = [i for i, own in waiting.items() if text.startswith(own, place)]
                index = max(fitting, key=lambda i: len(waiting[i]), default=index)
            place = max(place, text.find(waiting[index], place, place + 200) + len(waiting[index]))
            ordered.append(index)
            del waiting[index]
        return ordered

    def _lines(self, indices: Iterable[int]) -> list[_Line]:
        """The items, with those that stand side by side joined. A tab stands for a wide gap."""
        lines = []
        drafts = [(self._items[i], self._texts[i]) for i in indices if self._texts[i]]
        for line in split_when(drafts, lambda one, other: _begins_a_line(one[0], other[0])):
            line.sort(key=lambda pair: pair[0].x)
            items = [item for item, _ in line]
            # An accent makes its item overlap the next by up to a letter.
            overlap = 0.9 if any(ACCENT.search(item.text) for item in items) else 0.2
            text, right = "", items[0].x
            for item, draft in line:
                gap = (item.x - right) / (item.height or 1)
                text += ("" if -overlap < gap < 0.1 else "\t" if gap > 1.5 else " ") + draft
                right = item.x + item.width
            main = max(items, key=lambda item: item.width)
            size = main.font_height or main.height
            lines.append(_Line(text, items[0].x, main.y, right, main.y + main.height, size))
        return [line for line in lines if line.text.strip()]

    def _is_header(self, line: _Line, kind: str) -> bool:
        """For the headers and footers that differ from page to page, which LiteParse keeps."""
        if _MARGIN < (line.top + line.bottom) / 2 / self._layout.height < 1 - _MARGIN:
            return False
        usual = median(item.font_height or item.height for item in self._items)
        if is_running_text(line.text) and "\t" not in line.text and line.size > _SMALL * usual:
            return False
        if re.search(r"^\W*\d+\b|\b\d+[\s-]*$", line.text):
            return True
        gaps = (max(x.y - line.bottom, line.top - x.y - x.height) for x in self._items)
        stands_alone = not any(-1 < gap < 1.5 * usual for gap in gaps)
        return stands_alone and kind == "paragraph" and _SMALL * line.size <= usual

    def _without_page_number(self, header: str) -> str:
        """Each answer is given its page, so the printed number would only be a false answer."""
        own = self._layout.page_label or str(self._layout.page_num)

        def without(found: re.Match[str]) -> str:
            return "" if found["page"] or found["number"] == own else found[0]

        return _NUMBER_FIRST.sub(without, _NUMBER_LAST.sub(without, header)).strip()


def _table(rows: Sequence[Sequence[Cell]]) -> list[_Paragraph]:
    return [_Paragraph(sentence, "table") for sentence in write_rows(rows)]


def _columns(block: _Block) -> list[_Block]:
    """LiteParse needs three lines to see columns, and reads straight across two."""
    pieces = [line.text.split("\t") for line in block.lines]
    if len(pieces) != 2 or not len(pieces[0]) == len(pieces[1]) > 1:
        return [block]
    if block.kind != "paragraph" or any(len(piece.split()) < 3 for piece in pieces[0]):
        return [block]
    first, second = block.lines
    return [
        _Block(block.kind, [replace(first, text=above), replace(second, text=below)])
        for above, below in zip(*pieces, strict=True)
    ]


def _are_columns_of_a_table(left: _Block, right: _Block) -> bool:
    """LiteParse takes short labels with values beside them for columns of text."""
    first, other = left.lines, right.lines
    return (
        len(first) == len(other) > 1
        and all(abs(a.top - b.top) < 0.5 * a.size for a, b in zip(first, other, strict=True))
        and not any(line.text[0].islower() or len(line.text.split()) > 5 for line in first)
        and not any(_FULL_STOP.search(line.text) for line in first)
    )


def _paragraphs(lines: Sequence[_Line], kind: str, page_width: float) -> Iterator[_Paragraph]:
    """A block's lines as paragraphs. LiteParse joins even those that have a gap between them."""
    widest = max((line.right - line.left for line in lines), default=0)

    def is_full(line: _Line, following: _Line) -> bool:
        """Whether the following line's first word would not have fitted on this one."""
        per_character = (following.right - following.left) / len(following.text)
        word = per_character * (len(following.text.split()[0]) + 2)
        return line.right - line.left + word > 0.9 * widest

    gaps = [following.top - line.bottom for line, following in pairwise(lines)]
    # Even gaps within a sentence are only the spacing of the lines.
    is_spaced_evenly = (
        len(gaps) > 1
        and max(gaps) - min(gaps) < 1
        and lines[-1].text.endswith(".")
        and any(a.text[-1].isalpha() and b.text[0].islower() for a, b in pairwise(lines))
    )

    def ends_paragraph(line: _Line, following: _Line) -> bool:
        has_gap = following.top - line.bottom > 0.45 * line.size and not is_spaced_evenly
        # Double-spaced text has such gaps too, after lines that cross the page.
        crosses_page = is_full(line, following) and line.right - line.left > page_width / 2
        return has_gap and not runs_on(line.text, following.text, crosses_page)

    def ends_line(line: _Line, following: _Line) -> bool:
        return not is_full(line, following) and not runs_on(line.text, following.text, True)

    for paragraph in split_when(lines, ends_paragraph):
        parts = (run_together(x.text for x in part) for part in split_when(paragraph, ends_line))
        yield _Paragraph("\n".join(parts), kind, median(line.size for line in paragraph))


def _set_footnotes_aside(pages: Sequence[list[_Paragraph]]) -> None:
    """They are the last paragraphs of a page, in smaller type than most of the document's text."""
    characters = Counter[int]()
    for paragraph in flatten(pages):
        characters[round(paragraph.size)] += len(paragraph.text) if paragraph.size else 0
    usual = max(characters, key=characters.__getitem__, default=0)
    for page in pages:
        sizes = [each.size for each in page if each.kind != "aside"]
        if max(sizes, default=0) < _SMALL * usual:
            continue  # the whole page is in small type
        for place, paragraph in reversed(list(enumerate(page))):
            if paragraph.kind != "aside" and not 0 < paragraph.size < _SMALL * usual:
                break
            page[place] = replace(paragraph, kind="aside")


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
                carried = _carry_past_notes(draft, last_place)
                draft.append([*carried, turn + paragraph.text])
            else:
                draft += [[turn], [paragraph.text]]
            last, last_place, turn = paragraph, len(draft) - 1, ""
        if turn:  # a sentence does not leap over a page that has no text
            draft.append([turn])
            last = _Paragraph("", "table")
        for aside in (each.text for each in page if each.kind == "aside"):
            if aside not in seen:
                seen.add(aside)
                draft.append([aside])
    return [run_together(parts) for parts in draft]


def _carry_past_notes(draft: list[list[str]], place: int) -> list[str]:
    """Takes an unfinished paragraph out of the draft, so that its page's notes come before it.

    One that began on an earlier page leaves a sentence behind, to keep the notes on their own page.
    """
    *earlier, last = draft.pop(place)
    stop = _FULL_STOP.search(last)
    if place == len(draft) or not (last.startswith(NEXT_PLACE) and stop):
        return [*earlier, last]
    draft.insert(place, [*earlier, last[: stop.end()]])
    return [last[stop.end() :]]


def _goes_on(before: _Paragraph, after: _Paragraph, turns_page: bool) -> bool:
    if "table" in (before.kind, after.kind):
        return False
    if re.search(r"[^\W\d][-\u2010]$", before.text[-2:]) and after.text[:1].islower():
        return True
    if before.kind not in ("paragraph", "list_item") or after.kind == "code":
        return False
    at_margin = (turns_page and after.kind != "heading") or after.text[:1].islower()
    same_type = abs(before.size - after.size) < 0.15 * before.size
    return same_type and runs_on(before.text, after.text, at_margin)


def _begins_a_line(item: TextItem, following: TextItem) -> bool:
    step = following.y + following.height / 2 - (item.y + item.height / 2)
    return abs(step) > 0.5 * max(item.height, following.height)


def _holds(box: AnnotationRect | None, item: TextItem, reach: float) -> bool:
    """Whether the item's middle is in the box, or within `reach` lines above or below it."""
    margin = reach * item.height
    x, y = item.x + item.width / 2, item.y + item.height / 2
    return (
        box is not None and 0 < x - box.x < box.width and -margin < y - box.y < box.height + margin
    )


def _compared(text: str) -> str:
    return _NOT_COMPARED.sub("", text)


def _numbers(texts: Iterable[str]) -> set[str]:
    return set(re.findall(r"\d+", " ".join(texts)))


def _is_unreadable(layout: ParsedPage, page: pypdfium2.PdfPage, read: list[_Paragraph]) -> bool:
    """Whether it is a scan, a drawing, or in a font that hides its letters. A blank one is not."""
    length, stats = sum(len(item.text) for item in layout.text_items), layout.complexity
    if stats and stats.is_garbled and stats.text_length < length / 2:
        return True
    if picture_share(layout) > 0.15:
        return length < min(_STAMP, 500 * picture_share(layout))
    if any(paragraph.kind != "aside" for paragraph in read):
        return False
    # A page with a header may have a rule under it and still be blank.
    kinds = [pypdfium2.raw.FPDF_PAGEOBJ_IMAGE] if length else None
    return next(page.get_objects(kinds), None) is not None


def _name_pages(numbers: Sequence[int]) -> str:
    if len(numbers) == 1:
        return f"page {numbers[0]} has no readable text, so if it is a scan, run OCR"
    runs = [list(run) for run in consecutive_groups(numbers)]
    names = (f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"pages {', '.join(names)} have no readable text, so if they are scans, run OCR"
