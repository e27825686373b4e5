"""The inside of a .docx file: its XML parts, the formatting that an element inherits from its
styles, and the numbers that Word gives to the items of lists. `word` turns these into text.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from qafeatures.runtime.extraction.document import Unreadable

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


class WordFile:
    """An open .docx file. Its main text is under the element `body`.

    Args:
        content: The file's bytes.
        max_bytes: The most that the parts which are read may come to, once unpacked.
    """

    def __init__(self, content: bytes, max_bytes: int) -> None:
        self._zip, self._bytes_left = zipfile.ZipFile(io.BytesIO(content)), max_bytes
        self._parents: dict[Element, Element] = {}
        #: Whether the page has a colour or a drawing that may lie behind its text.
        self._has_backdrop = False
        main = self._related("").get("officeDocument", "word/document.xml")
        self._parts = self._related(main)
        self.body = self._read(main)
        self._styles = {x.get("styleId"): x for x in self.part("styles").iter("style")}

    def headers_and_footers(self) -> Iterator[Element]:
        """The parts that some page shows in its margins, each once."""
        even = is_on(self.part("settings").find("evenAndOddHeaders"))
        names = [
            reference.get("id", "")
            for section in self.body.iter("sectPr")
            for reference in section
            if reference.tag in ("headerReference", "footerReference")
            and {"first": is_on(section.find("titlePg")), "even": even}.get(
                reference.get("type", ""), True
            )
        ]
        return map(self.part, dict.fromkeys(names))

    def is_on_white(self, run: Element) -> bool:
        """Whether nothing gives the run's ground a colour: it, its paragraph, cell, box or page."""
        element: Element | None = run
        while element is not None and element.tag != "txbxContent":
            if len(element) and (own := element[0]).tag == f"{element.tag}Pr":
                style = value_of(own.find(f"{element.tag}Style"))
                shading = self.setting(own, ".//shd", style)
                if shading is not None and (style or not is_white(shading.get("fill"), "auto")):
                    return False
                if value_of(own.find("highlight")) not in (None, "none", "white"):
                    return False
            element = self._parents.get(element)
        return element is None and not self._has_backdrop

    def is_bold(self, parent: Element) -> bool:
        """Whether an element has text, and all of it is bold."""
        runs = [run for run in parent.iter("r") if (run.findtext("t") or "").strip()]
        bold = (self.setting(x, "rPr/b", value_of(x.find("rPr/rStyle"))) for x in runs)
        return bool(runs) and all(map(is_on, bold))

    def setting(self, element: Element, path: str, *styles: str | None) -> Element | None:
        """An element's own setting, or else that of the first of its styles which has it."""
        found = element.find(path)
        for name in styles:
            seen = set()
            while found is None and name in self._styles and name not in seen:
                seen.add(name)
                found = self._styles[name].find(path)
                name = value_of(self._styles[name].find("basedOn"))
        return found

    def part(self, name: str) -> Element:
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


class ListNumbers:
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
        if own is None or (kind := self._kinds.get(value_of(own.find("abstractNumId")))) is None:
            return ""

        def setting(name: str, at: int) -> str | None:
            return value_of(kind.find(f"lvl[@ilvl='{at}']/{name}"))

        counts = self._counts[kind] = {
            at: count for at, count in self._counts.get(kind, {}).items() if at <= depth
        }
        restart = value_of(own.find(f"lvlOverride[@ilvl='{depth}']/startOverride"))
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


def is_white(colour: str | None, *others: str) -> bool:
    """Whether a colour is white, or is one of the `others` that stand for white."""
    return (colour or "").lower() in ("ffffff", *others)


def value_of(element: Element | None) -> str | None:
    """The value of a setting, which may be absent."""
    return None if element is None else element.get("val")


def is_on(element: Element | None) -> bool:
    """Whether a switch, such as bold type, is present and not turned off."""
    return element is not None and element.get("val") not in ("0", "false", "off")
