"""The text of Word files (.docx) and of simple RTF files.

A .docx file is a zip of XML parts that state the paragraphs, tables and notes outright, so it
needs no layout analysis. It is walked here because the libraries that convert it glue
superscripts and struck text to their neighbours, or leave out headers, fields or page breaks.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree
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
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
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
    file = _WordFile(content, max_bytes)
    margins = list(file.headers_and_footers())
    body = list(file.blocks(file.body))
    by_page = _pages_are_known(body, file.has_rendered_breaks)
    if not by_page:
        for paragraph in body:
            paragraph.text = paragraph.text.replace(NEXT_PLACE, "")
        for paragraph in [each for each in body if each.text.strip()][1:]:
            paragraph.text = NEXT_PLACE + paragraph.text
    draft = margins
    for paragraph in _joined(body):
        draft += [paragraph.text, *paragraph.notes]
    warning = f"its {' and '.join(sorted(file.not_read))} were not read" if file.not_read else None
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


class _WordFile:
    """Walks the parts of a .docx file and drafts their paragraphs."""

    def __init__(self, content: bytes, max_bytes: int) -> None:
        self._zip, self._bytes_left = zipfile.ZipFile(io.BytesIO(content)), max_bytes
        self._parents: dict[Element, Element] = {}
        #: Whether the page has a colour or a drawing that may lie behind its text.
        self._has_backdrop = False
        main = self._related("").get("officeDocument", "word/document.xml")
        self._parts = self._related(main)
        self.body = self._read(main)
        self.has_rendered_breaks = self.body.find(".//lastRenderedPageBreak") is not None
        #: The kinds of thing in it that were not read.
        self.not_read: set[str] = set()
        self._styles = {x.get("styleId"): x for x in self._part("styles").iter("style")}
        self._lists = _Lists(self._part("numbering"))
        self._notes = {
            (f"{kind}Reference", note.get("id")): note
            for kind in ("footnote", "endnote")
            for note in self._part(f"{kind}s").iter(kind)
        }
        self._notes_seen = 0
        # Each section's own properties say whether it begins a page.
        self._later_sections = iter(list(self.body.iter("sectPr"))[1:])
        self._at_top_of_page = True
        #: For each field that is open, whether its instructions are still being read.
        self._in_instructions: list[bool] = []

    def headers_and_footers(self) -> Iterator[str]:
        """The paragraphs of those that some page shows, each once."""
        even = _is_on(self._part("settings").find("evenAndOddHeaders"))
        names = [
            reference.get("id", "")
            for section in self.body.iter("sectPr")
            for reference in section
            if reference.tag in ("headerReference", "footerReference")
            and {"first": _is_on(section.find("titlePg")), "even": even}.get(
                reference.get("type", ""), True
            )
        ]
        texts = (text for name in dict.fromkeys(names) for text in self._aside(self._part(name)))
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
        style, paragraph = _value(element.find("pPr/pStyle")), _Paragraph("")

        def setting(name: str) -> Element | None:
            return self._setting(element, f"pPr/{name}", style)

        turn = self._turn_page() if _is_on(setting("pageBreakBefore")) else ""
        text = "".join(self._inline(element, style, paragraph.notes))
        marker = self._lists.next_marker(
            *(_value(setting(f"numPr/{x}")) for x in ("numId", "ilvl"))
        )
        words = text.lstrip(NEXT_PLACE)
        if marker and words.strip():
            text = f"{text.removesuffix(words)}{marker} {words}"
        is_heading = setting("outlineLvl") is not None or re.match("Heading|Title", style or "")
        paragraph.text = turn + text
        paragraph.is_prose = not (is_heading or marker or self._is_bold(element))
        yield paragraph
        if element.find("pPr/sectPr") is not None:
            kind = _value(next(self._later_sections, element).find("type"))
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
            own_style = _value(run.find("rPr/rStyle"))
            return self._setting(run, f"rPr/{name}", own_style, paragraph_style)

        unseen = any(_is_on(setting(name)) for name in ("vanish", "strike", "dstrike"))
        unseen |= _value(setting("sz")) in ("1", "2")  # in half points
        unseen |= _is_white(_value(setting("color"))) and self._is_on_white(run)
        text = "".join(self._inline(run, paragraph_style, [] if unseen else notes))
        turns = NEXT_PLACE * text.count(NEXT_PLACE)
        if unseen:
            return turns
        alignment = _value(setting("vertAlign"))
        if alignment == "superscript" or _LIFTED.match(_value(setting("position")) or ""):
            is_note = any(child.tag.endswith("noteReference") for child in run)
            return text if is_note else turns + raised(text.replace(NEXT_PLACE, ""))
        return SUBSCRIPT + text if alignment == "subscript" else text

    def _is_on_white(self, run: Element) -> bool:
        """Whether nothing gives the run's ground a colour: it, its paragraph, cell, box or page."""
        element: Element | None = run
        while element is not None and element.tag != "txbxContent":
            if len(element) and (own := element[0]).tag == f"{element.tag}Pr":
                style = _value(own.find(f"{element.tag}Style"))
                shading = self._setting(own, ".//shd", style)
                if shading is not None and (style or not _is_white(shading.get("fill"), "auto")):
                    return False
                if _value(own.find("highlight")) not in (None, "none", "white"):
                    return False
            element = self._parents.get(element)
        return element is None and not self._has_backdrop

    def _field(self, mark: Element) -> str:
        """Follows a field's begin, separator and end. Gives a form's choice, which is not text."""
        kind = mark.get("fldCharType")
        if kind == "begin":
            self._in_instructions.append(True)
        elif self._in_instructions:
            self._in_instructions[-1:] = [False] if kind == "separate" else []
        if (box := mark.find("ffData/checkBox")) is not None:
            state = box.find("default") if box.find("checked") is None else box.find("checked")
            return f" {TICKED if _is_on(state) else UNTICKED} "
        if entries := mark.findall("ffData/ddList/listEntry"):
            return _value(entries[int(_value(mark.find("ffData/ddList/result")) or 0)]) or ""
        return ""

    def _table(self, table: Element) -> Iterator[_Paragraph]:
        rows, notes = [], []
        above: dict[int, Cell] = {}
        for row in _parts_of(table, "tr"):
            column = int(_value(row.find("trPr/gridBefore")) or 0)
            cells = [Cell([], columns=column)]
            for element in _parts_of(row, "tc"):
                paragraphs = _joined(self.blocks(element))
                notes += [note for paragraph in paragraphs for note in paragraph.notes]
                is_heading = _is_on(row.find("trPr/tblHeader")) or self._is_bold(element)
                width = int(_value(element.find("tcPr/gridSpan")) or 1)
                cell = Cell([paragraph.text for paragraph in paragraphs], is_heading, width)
                merge = element.find("tcPr/vMerge")
                if merge is not None and _value(merge) != "restart" and column in above:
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

    def _is_bold(self, parent: Element) -> bool:
        runs = [run for run in parent.iter("r") if (run.findtext("t") or "").strip()]
        bold = (self._setting(x, "rPr/b", _value(x.find("rPr/rStyle"))) for x in runs)
        return bool(runs) and all(map(_is_on, bold))

    def _setting(self, element: Element, path: str, *styles: str | None) -> Element | None:
        """An element's own setting, or else that of the first of its styles which has it."""
        found = element.find(path)
        for name in styles:
            seen = set()
            while found is None and name in self._styles and name not in seen:
                seen.add(name)
                found = self._styles[name].find(path)
                name = _value(self._styles[name].find("basedOn"))
        return found

    def _part(self, name: str) -> Element:
        """A part by its kind or its id. One that the file lacks is empty."""
        return self._read(self._parts[name]) if name in self._parts else Element("absent")

    def _related(self, part: str) -> dict[str, str]:
        """The paths of the parts that one refers to, by id and by kind."""
        folder, name = posixpath.split(part)
        listing, paths = posixpath.join(folder, "_rels", f"{name}.rels"), {}
        present = set(self._zip.namelist())
        for link in self._read(listing) if listing in present else ():
            path = posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/")
            if path in present:
                paths[link.get("Id", "")] = paths[posixpath.basename(link.get("Type", ""))] = path
        return paths

    def _read(self, path: str) -> Element:
        """A part's XML without namespaces, which differ between the format's two dialects."""
        self._bytes_left -= self._zip.getinfo(path).file_size
        if self._bytes_left < 0:
            raise Unreadable("over the limit of size once it is unpacked")
        root = ElementTree.fromstring(self._zip.read(path))
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
            if element.attrib:
                element.attrib = {key.rpartition("}")[2]: x for key, x in element.items()}
        self._parents |= {child: parent for parent in root.iter() for child in parent}
        backdrops = ("background", ".//anchor[@behindDoc='1']")
        self._has_backdrop |= any(root.find(path) is not None for path in backdrops)
        return root


class _Lists:
    """Numbers the items of lists and the headings, as Word does when it draws them."""

    def __init__(self, numbering: Element) -> None:
        self._kinds = {x.get("abstractNumId"): x for x in numbering.findall("abstractNum")}
        self._lists = {x.get("numId"): x for x in numbering.findall("num")}
        #: For each kind of list, the last number at each level.
        self._counts: dict[Element, dict[int, int]] = {}
        self._begun: set[tuple[Element, int]] = set()

    def next_marker(self, list_id: str | None, level: str | None) -> str:
        """The next item's number, such as "2.1" or "(a)", its bullet, or "" outside a list."""
        own, depth = self._lists.get(list_id), int(level or 0)
        if own is None or (kind := self._kinds.get(_value(own.find("abstractNumId")))) is None:
            return ""

        def setting(name: str, at: int) -> str | None:
            return _value(kind.find(f"lvl[@ilvl='{at}']/{name}"))

        counts = self._counts[kind] = {
            at: count for at, count in self._counts.get(kind, {}).items() if at <= depth
        }
        restart = _value(own.find(f"lvlOverride[@ilvl='{depth}']/startOverride"))
        if restart and (own, depth) not in self._begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = (
                counts[depth] + 1 if depth in counts else int(setting("start", depth) or 1)
            )
        self._begun.add((own, depth))

        def number(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            return _numeral(counts.get(at, int(setting("start", at) or 1)), setting("numFmt", at))

        if setting("numFmt", depth) == "bullet":
            return "•"
        return re.sub(r"%(\d)", number, setting("lvlText", depth) or "")


def _numeral(number: int, form: str | None) -> str:
    if form not in ("lowerLetter", "upperLetter", "lowerRoman", "upperRoman") or number > 999:
        return "" if form == "none" else str(number)
    text = ""
    if form.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        for letters, value in _ROMAN.items():
            count, number = divmod(number, value)
            text += letters * count
    return text.upper() if form.startswith("upper") else text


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


def _is_white(colour: str | None, *others: str) -> bool:
    return (colour or "").lower() in ("ffffff", *others)


def _value(element: Element | None) -> str | None:
    return None if element is None else element.get("val")


def _is_on(element: Element | None) -> bool:
    return element is not None and element.get("val") not in ("0", "false", "off")
