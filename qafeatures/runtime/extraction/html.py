"""The text of HTML and Markdown, as a browser shows it.

turbohtml decodes and parses a page as a browser does, and works out each element's style from the
page's own style sheets. Nothing is fetched, and no script is run.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import turbohtml
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from turbohtml import Element, Text
from turbohtml.cssom import StyleSheet, computed_style

from qafeatures.runtime.extraction.document import (
    NEXT_PLACE,
    TICKED,
    UNTICKED,
    Document,
    finish,
    raised,
    tidy,
)
from qafeatures.runtime.extraction.tables import Cell, read_table, write_rows

_UNSEEN = frozenset(
    """head title script style template noscript noembed noframes datalist rp rt desc metadata defs
    annotation annotation-xml audio video canvas del s strike""".split()  # noqa: SIM905
)
_BLOCKS = frozenset(
    """address article aside blockquote caption center dd details dialog div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p
    pre section summary table text ul""".split()  # noqa: SIM905
)
_BLOCK_DISPLAYS = {"block", "flex", "grid", "list-item", "table", "table-row", "table-cell"}
#: Each is drawn as a box of its own within a line.
_BOXES = {"button", "textarea", "mn", "mi", "mo"}
_EMBEDDED = {"iframe", "frame", "object", "embed"}
_WHITE_SPACE = re.compile(r"[ \t\n\r\f]+")
#: XHTML may declare its charset here, where turbohtml does not look.
_XML_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)""")
_ZERO = re.compile(r"0+(\.0*)?[a-z%]*")
_STRUCK = re.compile(r"text-decoration[-a-z]*\s*:[^;]*line-through", re.IGNORECASE)
#: What stands before a line's text in Markdown: quotation marks, a list's marker, a heading's.
_MARKDOWN_PREFIX = re.compile(r"[ \t>]*(?:(?:[-+*]|\d+[.)])[ \t]+)*(?:#{1,6}[ \t]+)?")
#: It ends a paragraph without adding a line.
_PARAGRAPH_SEPARATOR = "\u2029"


def read_html(content: bytes) -> Document:
    """A page's visible text, placed by paragraph."""
    declared = _XML_ENCODING.match(content)
    page = _Page(content, declared[1].decode() if declared else None)
    draft = [NEXT_PLACE * (number > 0) + text for number, text in enumerate(page.paragraphs)]
    warning = "its frames and embedded objects were not read" if page.embeds else None
    return finish(draft, "paragraph", warning)


def read_markdown(text: str) -> Document:
    """Markdown without its inline markup, and with its tables as sentences.

    Every line keeps its number, and one that holds no such markup stays exactly as it is.
    """
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    # A footnote's text is no link's address, though it is written like one.
    tokens = parser.parse(re.sub(r"(?m)^\[\^(\w+)\]:", r"\\[^\1]:", text))
    lines = re.split(r"(\r\n?|\n)", text)  # each line, and then its ending

    def shown(node: SyntaxTreeNode) -> str:
        html = parser.renderer.render(node.to_tokens(), parser.options, {})
        if node.type == "inline":
            html = html.replace("<br />\n", "\n").replace("\n", "<br>")
        return "\n".join(map(tidy, _Page(html).paragraphs))

    def replace(node: SyntaxTreeNode, new: list[str]) -> None:
        first, after = node.map or (0, 0)
        kept = after - first - 1
        new = [*new[:kept], *[""] * (kept - len(new)), " ".join(new[kept:])]
        lines[2 * first : 2 * after : 2] = new

    for node in SyntaxTreeNode(tokens).walk():
        if node.type == "table":
            rows = [row.children for part in node.children for row in part.children]
            cells = [[Cell([shown(x.children[0])], x.type == "th") for x in row] for row in rows]
            headings, *sentences = write_rows(cells)
            replace(node, [x and x + _PARAGRAPH_SEPARATOR for x in (headings, "", *sentences)])
        elif node.type == "html_block":
            replace(node, shown(node).split("\n"))
        elif node.type == "inline" and node.map and _has_markup(node):
            prefix = _MARKDOWN_PREFIX.match(lines[2 * node.map[0]])
            replace(node, ((prefix[0] if prefix else "") + shown(node)).split("\n"))
    return Document("".join(lines))


def _has_markup(inline: SyntaxTreeNode) -> bool:
    if inline.parent and inline.parent.type in ("th", "td"):
        return False  # its table has been written already
    plain = all(child.type in ("text", "softbreak") for child in inline.children)
    return not plain or bool(re.search(r"\\[^\w\s]|&#?\w+;", inline.content))


class _Page:
    """Walks a page and drafts its paragraphs.

    Pages nest deeper than Python may recurse, so each method that visits an element is a generator
    of the visits to its children, and `__init__` runs them from a stack.
    """

    def __init__(self, html: bytes | str, encoding: str | None = None) -> None:
        self.paragraphs: list[str] = []
        #: Whether it shows another file, which is not read.
        self.embeds = False
        self._line: list[str] = []
        self._tables = 0
        tree = turbohtml.parse(html, encoding=encoding, positions=False, scripting=True)
        self._struck = _struck_by_style_sheets(tree)
        # A script often fades in what starts out transparent.
        self._has_scripts = tree.select_one("script") is not None
        visits = [self._children(root, False) for root in tree.select("body, html > frameset")]
        while visits:
            if (visit := next(visits[-1], None)) is None:
                visits.pop()
            else:
                visits.append(visit)
        self._end_paragraph()

    def _children(self, element: Element, keeps_lines: bool, visible: bool = True) -> Iterator:
        number = _whole_number(element.attr("start")) if element.tag == "ol" else None
        for child in element.children:
            if isinstance(child, Text) and visible:
                text = child.data.replace(NEXT_PLACE, "\n")
                self._line.append(text if keeps_lines else _WHITE_SPACE.sub(" ", text))
            elif isinstance(child, Element) and self._is_shown(child):
                marker = ""
                if number is not None and child.tag == "li" and not element.attr("type"):
                    number = _whole_number(child.attr("value"), number)
                    marker, number = f"{number}. ", number + 1
                yield self._element(child, keeps_lines, marker)

    def _is_shown(self, element: Element) -> bool:
        tag, attributes = element.tag, element.attrs
        if tag in _UNSEEN or (tag == "dialog" and "open" not in attributes):
            return False
        if "hidden" in attributes and element.attr("hidden") != "until-found":
            return False
        # A linked style sheet, which is not fetched, hides these until the pointer is over them.
        if tag == "a" and (element.attr("href") or "").startswith("#") and element.text in "¶#§":
            return False
        if element in self._struck or _STRUCK.search(element.attr("style") or ""):
            return False
        style = computed_style(element)
        transparent = _ZERO.fullmatch(style["opacity"]) and not self._has_scripts
        return style["display"].lower() != "none" and not transparent

    def _element(self, element: Element, keeps_lines: bool, marker: str = "") -> Iterator:
        tag, style = element.tag, computed_style(element)
        keeps_lines = keeps_lines or tag in ("pre", "textarea") or "pre" in style["white-space"]
        hidden = style["visibility"].lower() in ("hidden", "collapse")
        visible = not (hidden or _ZERO.fullmatch(style["font-size"]))
        children = self._children(element, keeps_lines, visible)
        if tag == "br":
            self._line.append("\n")
        elif tag in ("input", "select"):
            self._line.append(f" {_value(element)} " if visible else "")
        elif tag in _EMBEDDED:
            self.embeds = True
        elif tag == "table":
            yield self._table(element)
        elif tag == "sup" or style["vertical-align"] == "super":
            yield self._superscript(element, children)
        elif tag in _BLOCKS or style["display"] in _BLOCK_DISPLAYS:
            self._end_paragraph()
            if marker and visible:
                self._line.append(marker)
            yield from self._spaced(children) if style["display"] in ("flex", "grid") else children
            self._end_paragraph()
        else:
            self._line.append(" " * (tag in _BOXES))
            yield children
            self._line.append(" " * (tag in _BOXES))

    def _spaced(self, children: Iterator) -> Iterator:
        for child in children:
            self._line.append(" ")
            yield child
            self._line.append(" ")

    def _superscript(self, element: Element, children: Iterator) -> Iterator:
        line, start = self._line, len(self._line)
        yield children
        if self._line is line:
            text = "".join(line[start:])
            # A link leads to a note, so this is no exponent, whatever it follows.
            is_link = element.select_one("a[href]") or element.closest("a[href^='#']")
            line[start:] = [raised(f"[{text}]" if is_link and text.strip().isdigit() else text)]

    def _table(self, table: Element) -> Iterator:
        self._end_paragraph()
        self._tables += 1
        tables_so_far, rows = self._tables, []
        for part in self._shown_children(table):
            if part.tag == "caption":
                yield self._element(part, False)
                continue
            for row in self._shown_children(part):
                cells = []
                for cell in self._shown_children(row):
                    outside, self.paragraphs = self.paragraphs, []
                    yield self._element(cell, False)
                    self._end_paragraph()
                    is_heading = cell.tag == "th" or part.tag == "thead" or _is_bold(cell)
                    spans = (_whole_number(cell.attr(name)) or 1 for name in ("colspan", "rowspan"))
                    cells.append(Cell(self.paragraphs, is_heading, *spans))
                    self.paragraphs = outside
                rows.append(cells)
        is_layout = self._tables > tables_so_far or table.attr("role") in ("presentation", "none")
        self.paragraphs += filter(None, read_table(rows, is_layout))

    def _shown_children(self, element: Element) -> Iterator[Element]:
        return (x for x in element.children if isinstance(x, Element) and self._is_shown(x))

    def _end_paragraph(self) -> None:
        text = "".join(self._line)
        if re.fullmatch(r"\d+\. \s*", text):
            return  # a list's marker waits for the item's first paragraph
        if text.strip():
            self.paragraphs.append(text.strip())
        self._line = []


def _struck_by_style_sheets(tree: turbohtml.Document) -> set[Element]:
    """The computed style leaves out `text-decoration`."""
    struck = set()
    for sheet in tree.select("style"):
        for rule in StyleSheet(sheet.text).rules:
            if _STRUCK.search(rule.style.text):
                with suppress(ValueError):  # a browser too skips a selector that it does not know
                    struck.update(tree.select(rule.selector_text))
    return struck


def _value(field: Element) -> str:
    """What a form's field shows."""
    if field.tag == "select":
        chosen = field.select("option[selected]") or field.select("option")[:1]
        return ", ".join(" ".join(option.text.split()) for option in chosen)
    kind = (field.attr("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return TICKED if "checked" in field.attrs else UNTICKED
    unseen = kind in ("hidden", "password", "image", "range", "color")
    return "" if unseen else " ".join((field.attr("value") or "").split())


def _is_bold(cell: Element) -> bool:
    bold = cell.select_one("b, strong")
    return bold is not None and bold.text.strip() == cell.text.strip()


def _whole_number(attribute: str | None, default: int = 1) -> int:
    return int(attribute) if attribute and re.fullmatch(r"\s*\d{1,9}\s*", attribute) else default
