"""The text of Word files (.docx) and of simple RTF files.

A .docx file is a zip of XML parts that state the paragraphs, tables and notes outright, so it
needs no layout analysis. It is walked here because the libraries that convert it glue
superscripts and struck text to their neighbours, or leave out headers, fields or page breaks.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from striprtf.striprtf import rtf_to_text

from qafeatures.runtime.extraction.document import (
    NEXT_PLACE,
    SUBSCRIPT,
    TICKED,
    UNTICKED,
    Document,
    Unreadable,
    finish,
    raised,
    run_together,
    runs_on,
)
from qafeatures.runtime.extraction.tables import Cell, read_table
from qafeatures.runtime.extraction.word_file import ListNumbers, WordFile, is_on, is_white, value_of

#: Deleted text, formatting, a pronunciation guide, and the second copy of a drawing.
_UNSEEN = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "rt", "Fallback"}
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "den": "/"}
#: By code, the common characters of the fonts Symbol and Wingdings.
_SYMBOLS = {"2D": "−", "6D": "µ", "A3": "≤", "B0": "°", "B1": "±", "B3": "≥", "B4": "×", "FC": "✓"}
_SYMBOLS |= {"6F": UNTICKED, "A8": UNTICKED, "78": TICKED, "FD": TICKED, "FE": TICKED}
_NOT_READ = {
    "altChunk": "embedded files",
    "OLEObject": "embedded files",
    "chart": "charts",
    "relIds": "diagrams",
    "commentReference": "comments",
}
#: A header or footer that says only this is left out, as it shows the number of some other page.
_PAGE_NUMBER = re.compile(r"\W*(?:[Pp]age )?\d{0,3}(?: ?(?:of|/) ?\d*)?\W*")
#: A picture this large may be a scanned page: 12 by 12 cm, at 360,000 units to the centimetre.
_LARGE_PICTURE = (12 * 360_000) ** 2
#: More characters or paragraphs than these do not fit on one page.
_PAGE_CHARACTERS, _PAGE_PARAGRAPHS = 4000, 50
#: A paragraph of more characters than this is not a single line.
_LONGEST_LINE = 130
#: Text is a superscript if it is raised by at least 3 half points, or 2 points.
_LIFTED = re.compile(r"[3-9]|[1-9]\d|2pt")
#: What striprtf would glue to its neighbours, show although it is hidden, or drop.
_BEYOND_RTF = re.compile(
    rb"\\(?:super|up[1-9]\d*|striked?1?|v|deleted|footnote|header[lrf]?|footer[lrf]?|trowd|shptxt)"
    rb"(?![a-z\d])"
)


def read_word(content: bytes, max_bytes: int) -> Document:
    """A .docx file's text, placed by page if it records its page breaks, and else by paragraph.

    Args:
        content: The file's bytes.
        max_bytes: The most that its XML may come to, once unpacked.
    """
    file = WordFile(content, max_bytes)
    walker = _Walker(file)
    margins = list(walker.headers_and_footers())
    body = list(walker.blocks(file.body))
    by_page = _pages_are_known(body, file.body.find(".//lastRenderedPageBreak") is not None)
    if not by_page:
        for paragraph in body:
            paragraph.text = paragraph.text.replace(NEXT_PLACE, "")
        for paragraph in [each for each in body if each.text.strip()][1:]:
            paragraph.text = NEXT_PLACE + paragraph.text
    draft = margins
    for paragraph in _joined(body):
        draft += [paragraph.text, *paragraph.notes]
    not_read = " and ".join(sorted(walker.not_read))
    warning = f"its {not_read} were not read" if not_read else None
    return finish(draft, "page" if by_page else "paragraph", warning)


def read_rtf(content: bytes) -> Document:
    """The text of an RTF file that is only paragraphs, placed by paragraph."""
    if _BEYOND_RTF.search(content.replace(b"\\\\", b"")):
        raise Unreadable(
            "RTF with tables, notes, headers, superscripts or hidden text, so save it as .docx"
        )
    lines = rtf_to_text(content.decode("cp1252")).replace(NEXT_PLACE, "\n").split("\n")
    paragraphs = enumerate(filter(str.strip, lines))
    body = [_Paragraph(NEXT_PLACE * (number > 0) + text, True) for number, text in paragraphs]
    return finish((each.text for each in _joined(body)), "paragraph")


@dataclass
class _Paragraph:
    text: str
    #: Whether it is running text, and not a heading, an item of a list or a row of a table.
    is_prose: bool = False
    #: Its footnotes, endnotes and text boxes.
    notes: list[str] = field(default_factory=list)


def _joined(paragraphs: Iterable[_Paragraph]) -> list[_Paragraph]:
    """Joins the lines of a sentence that was pasted or converted with one paragraph to a line."""
    runs: list[list[_Paragraph]] = []
    for paragraph in paragraphs:
        last = runs[-1][-1] if runs else _Paragraph("")
        at_margin = len(paragraph.text) <= _LONGEST_LINE and ":" not in last.text
        at_margin &= 0.7 * len(paragraph.text) <= len(last.text) <= _LONGEST_LINE
        if last.is_prose and paragraph.is_prose and runs_on(last.text, paragraph.text, at_margin):
            runs[-1].append(paragraph)
        else:
            runs.append([paragraph])
    return [
        _Paragraph(run_together(x.text for x in run), notes=[n for x in run for n in x.notes])
        for run in runs
    ]


def _pages_are_known(body: list[_Paragraph], has_rendered_breaks: bool) -> bool:
    """Word records where it broke the pages. Other programs keep only the breaks that were typed,
    which are all the breaks only if no page overflows."""
    pages = "\n".join(paragraph.text for paragraph in body).split(NEXT_PLACE)
    fit = (len(x) <= _PAGE_CHARACTERS and x.count("\n") <= _PAGE_PARAGRAPHS for x in pages)
    return has_rendered_breaks or (len(pages) > 1 and all(fit))


class _Walker:
    """Walks a .docx file's elements in reading order, and drafts their paragraphs."""

    def __init__(self, file: WordFile) -> None:
        self._file = file
        #: The kinds of thing in the file that were not read.
        self.not_read: set[str] = set()
        self._lists = ListNumbers(file.part("numbering"))
        self._notes = {
            (f"{kind}Reference", note.get("id")): note
            for kind in ("footnote", "endnote")
            for note in file.part(f"{kind}s").iter(kind)
        }
        self._notes_seen = 0
        # Each section's own properties say whether it begins a page.
        self._later_sections = iter(list(file.body.iter("sectPr"))[1:])
        self._at_top_of_page = True
        #: For each field that is open, whether its instructions are still being read.
        self._in_instructions: list[bool] = []

    def headers_and_footers(self) -> Iterator[str]:
        """The paragraphs of those that some page shows, each once."""
        texts = (text for part in self._file.headers_and_footers() for text in self._aside(part))
        return (text for text in dict.fromkeys(texts) if not _PAGE_NUMBER.fullmatch(text.strip()))

    def blocks(self, parent: Element) -> Iterator[_Paragraph]:
        """The paragraphs under an element, with one for each row of a table."""
        for child in parent:
            if child.tag == "p":
                yield from self._paragraph(child)
            elif child.tag == "tbl":
                yield from self._table(child)
            elif child.tag in _NOT_READ:
                self.not_read.add(_NOT_READ[child.tag])
            elif child.tag not in _UNSEEN:
                yield from self.blocks(child)

    def _aside(self, parent: Element) -> list[str]:
        """The paragraphs of a note, header or text box, which have no place of their own."""
        at_top = self._at_top_of_page
        texts = [text for each in self.blocks(parent) for text in (each.text, *each.notes)]
        self._at_top_of_page = at_top
        return [text.replace(NEXT_PLACE, "") for text in texts]

    def _paragraph(self, element: Element) -> Iterator[_Paragraph]:
        style, paragraph = value_of(element.find("pPr/pStyle")), _Paragraph("")

        def setting(name: str) -> Element | None:
            return self._file.setting(element, f"pPr/{name}", style)

        turn = self._turn_page() if is_on(setting("pageBreakBefore")) else ""
        text = "".join(self._inline(element, style, paragraph.notes))
        marker = self._lists.next_marker(
            *(value_of(setting(f"numPr/{x}")) for x in ("numId", "ilvl"))
        )
        words = text.lstrip(NEXT_PLACE)
        if marker and words.strip():
            text = f"{text.removesuffix(words)}{marker} {words}"
        is_heading = setting("outlineLvl") is not None or re.match("Heading|Title", style or "")
        paragraph.text = turn + text
        paragraph.is_prose = not (is_heading or marker or self._file.is_bold(element))
        yield paragraph
        if element.find("pPr/sectPr") is not None:
            kind = value_of(next(self._later_sections, element).find("type"))
            if kind not in ("continuous", "nextColumn"):
                yield _Paragraph(self._turn_page())

    def _inline(self, parent: Element, style: str | None, notes: list[str]) -> Iterator[str]:
        """The text under an element of a paragraph. What stands beside it is added to `notes`."""
        for child in parent:
            tag = child.tag
            if tag == "r":
                yield self._run(child, style, notes)
            elif tag == "t" and not any(self._in_instructions):
                self._at_top_of_page = False
                yield re.sub(r"[\r\n]", " ", child.text or "")
            elif tag == "br" and child.get("type") == "page":
                self._at_top_of_page = True
                yield "\n" + NEXT_PLACE
            elif tag == "lastRenderedPageBreak":
                yield self._turn_page()
            elif tag == "fldChar":
                yield self._field(child)
            elif tag == "sym":
                yield _SYMBOLS.get(child.get("char", "")[-2:].upper(), "\ufffd")
            elif tag == "sup":  # in an equation
                yield raised("".join(self._inline(child, style, notes)))
            elif tag == "txbxContent":
                notes += self._aside(child)
            elif (note := self._notes.pop((tag, child.get("id")), None)) is not None:
                self._notes_seen += 1
                yield raised(f"[{self._notes_seen}]")
                notes += self._aside(note)
            elif tag in _NOT_READ:
                self.not_read.add(_NOT_READ[tag])
            elif tag not in _UNSEEN:
                if _is_large_picture(child):
                    self.not_read.add("large pictures")
                yield _CHARACTERS.get(tag, "")
                yield from self._inline(child, style, notes)

    def _run(self, run: Element, paragraph_style: str | None, notes: list[str]) -> str:
        def setting(name: str) -> Element | None:
            own_style = value_of(run.find("rPr/rStyle"))
            return self._file.setting(run, f"rPr/{name}", own_style, paragraph_style)

        unseen = any(is_on(setting(name)) for name in ("vanish", "strike", "dstrike"))
        unseen |= value_of(setting("sz")) in ("1", "2")  # in half points
        unseen |= is_white(value_of(setting("color"))) and self._file.is_on_white(run)
        text = "".join(self._inline(run, paragraph_style, [] if unseen else notes))
        turns = NEXT_PLACE * text.count(NEXT_PLACE)
        if unseen:
            return turns
        alignment = value_of(setting("vertAlign"))
        if alignment == "superscript" or _LIFTED.match(value_of(setting("position")) or ""):
            is_note = any(child.tag.endswith("noteReference") for child in run)
            return text if is_note else turns + raised(text.replace(NEXT_PLACE, ""))
        return SUBSCRIPT + text if alignment == "subscript" else text

    def _field(self, mark: Element) -> str:
        """Follows a field's begin, separator and end. Gives a form's choice, which is not text."""
        kind = mark.get("fldCharType")
        if kind == "begin":
            self._in_instructions.append(True)
        elif self._in_instructions:
            self._in_instructions[-1:] = [False] if kind == "separate" else []
        if (box := mark.find("ffData/checkBox")) is not None:
            state = box.find("default") if box.find("checked") is None else box.find("checked")
            return f" {TICKED if is_on(state) else UNTICKED} "
        if entries := mark.findall("ffData/ddList/listEntry"):
            return value_of(entries[int(value_of(mark.find("ffData/ddList/result")) or 0)]) or ""
        return ""

    def _table(self, table: Element) -> Iterator[_Paragraph]:
        rows, notes = [], []
        above: dict[int, Cell] = {}
        for row in _parts_of(table, "tr"):
            column = int(value_of(row.find("trPr/gridBefore")) or 0)
            cells = [Cell([], columns=column)]
            for element in _parts_of(row, "tc"):
                paragraphs = _joined(self.blocks(element))
                notes += [note for paragraph in paragraphs for note in paragraph.notes]
                is_heading = is_on(row.find("trPr/tblHeader")) or self._file.is_bold(element)
                width = int(value_of(element.find("tcPr/gridSpan")) or 1)
                cell = Cell([paragraph.text for paragraph in paragraphs], is_heading, width)
                merge = element.find("tcPr/vMerge")
                if merge is not None and value_of(merge) != "restart" and column in above:
                    cell = above[column].repeated()
                above[column] = cell
                cells.append(cell)
                column += width
            rows.append(cells)
        yield from map(_Paragraph, read_table(rows, table.find(".//tbl") is not None))
        yield _Paragraph("", notes=notes)

    def _turn_page(self) -> str:
        """Word also records its own break after a typed one, and the two are one page."""
        was_at_top, self._at_top_of_page = self._at_top_of_page, True
        return "" if was_at_top else NEXT_PLACE


def _parts_of(parent: Element, tag: str) -> Iterator[Element]:
    """A table's rows or a row's cells, which content controls may wrap."""
    for child in parent:
        if child.tag != tag:
            yield from _parts_of(child, tag)
        elif child.find("trPr/del") is None:
            yield child


def _is_large_picture(drawing: Element) -> bool:
    size = drawing.find("extent")
    if size is None or drawing.find(".//pic") is None or drawing.get("behindDoc") == "1":
        return False
    return int(size.get("cx", 0)) * int(size.get("cy", 0)) >= _LARGE_PICTURE
