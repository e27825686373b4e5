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
from turbohtml.cssom import ComputedStyle, StyleSheet, computed_style

from qafeatures.runtime.extraction.document import (
    GAP,
    NEXT_PLACE,
    SUBSCRIPT,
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
_TINY = re.compile(r"0+(\.0*)?[a-z%]*|(1|0?\.\d+)p[xt]")
_POSITIVE = re.compile(r"[0.]*[1-9].*")
_OFF_THE_PAGE = re.compile(r"-\d{3,}r?em|-(999|\d{4,})px")
_WHITE = re.compile(r"white|#?f{3}(f{3})?|rgba?\((\s*255\s*,?){3}\s*1?\)", re.IGNORECASE)
_CLEAR = re.compile(r"transparent|rgba\(.*,\s*0\)", re.IGNORECASE)
_PAINTED = re.compile(
    rf"background(-color|-image)?\s*:(?!\s*({_WHITE.pattern}|none|transparent)\s*(;|!|$))", re.I
)
#: The rules of a media query that any wide screen meets. turbohtml skips every media query.
_FOR_A_SCREEN = re.compile(
    r"@media(?:\s|only|screen|all|and|\(\s*min-width[^)]*\))*+\{((?:[^{}]*+\{[^{}]*+\})*+)\s*\}"
)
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
    parser = MarkdownIt("commonmark", {"inline_definitions": True}).enable(
        ["table", "strikethrough"]
    )
    notes = set(re.findall(r"(?m)^\[\^(\w+)\]:", text))
    # CommonMark has no footnotes, and would take a note's text for a link's address.
    marked = re.sub(
        r"\[\^(\w+)\]:?", lambda x: f"<sup>[{x[1]}]</sup>" if x[1] in notes else x[0], text
    )
    tokens = parser.parse(marked)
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
        elif node.type == "definition":  # of a link's address
            replace(node, [])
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
        _style_for_a_screen(tree)
        self._struck = _styled(tree, _STRUCK)
        #: The elements whose ground may not be white. The walk adds those inside them.
        self._painted = _styled(tree, _PAINTED) | set(tree.select("[background], svg"))
        if tree.select("link[rel~=stylesheet]") or tree.select_one("html") in self._painted:
            self._painted.update(tree.select("body"))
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
        style = computed_style(element)
        if element in self._struck or _is_out_of_sight(style):
            return False
        if element.parent in self._painted or _is_positioned(style):  # perhaps over a picture
            self._painted.add(element)
        transparent = _ZERO.fullmatch(style["opacity"]) and not self._has_scripts
        return style["display"].lower() != "none" and not transparent

    def _element(self, element: Element, keeps_lines: bool, marker: str = "") -> Iterator:
        tag, style = element.tag, computed_style(element)
        keeps_lines = keeps_lines or tag in ("pre", "textarea") or "pre" in style["white-space"]
        visible = self._has_visible_text(element, style)
        children = self._children(element, keeps_lines, visible)
        if tag == "br":
            self._line.append("\n")
        elif tag in ("input", "select"):
            self._line.append(f" {_value(element)} " if visible else "")
        elif tag in _EMBEDDED:
            self.embeds = True
        elif tag == "table":
            yield self._table(element)
        elif tag == "sup" or style["vertical-align"] == "super" or self._is_mark(element, style):
            yield self._superscript(element, children)
        elif tag in _BLOCKS or style["display"] in _BLOCK_DISPLAYS:
            self._end_paragraph()
            if marker and visible:
                self._line.append(marker)
            yield from self._spaced(children) if style["display"] in ("flex", "grid") else children
            self._end_paragraph()
        else:
            edge = " " if tag in _BOXES else GAP * (tag == "img" or _stands_apart(style))
            self._line.append(SUBSCRIPT if tag == "sub" else edge)
            yield children
            self._line.append(edge)

    def _has_visible_text(self, element: Element, style: ComputedStyle) -> bool:
        """Of its own text alone, since its children may set another size or colour."""
        if style["visibility"].lower() in ("hidden", "collapse"):
            return False
        if _TINY.fullmatch(style["font-size"]) or _OFF_THE_PAGE.fullmatch(style["text-indent"]):
            return False
        is_faint = _WHITE.fullmatch(style["color"]) or _CLEAR.fullmatch(style["color"])
        return not is_faint or element in self._painted

    def _is_mark(self, element: Element, style: ComputedStyle) -> bool:
        """Whether it is a note's number, which a link or a style sets off from the word before."""
        is_lifted = (
            style["vertical-align"] in ("top", "text-top")
            or _POSITIVE.fullmatch(style["vertical-align"])
            or (style["position"] == "relative" and style["top"].startswith("-"))
        )
        if not (is_lifted or (element.attr("href") or "").startswith("#")):
            return False
        follows_a_word = "".join(self._line[-4:])[-1:].isalnum()
        return follows_a_word and bool(re.fullmatch(r"\d{1,3}", element.text))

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
        text = text.strip(GAP) if text.replace(GAP, "").strip() else ""
        if re.fullmatch(rf"\d+\. [\s{GAP}]*", text):
            return  # a list's marker waits for the item's first paragraph
        if text.strip():
            self.paragraphs.append(text.strip())
        self._line = []


def _style_for_a_screen(tree: turbohtml.Document) -> None:
    """Restates the page's styles in the forms that turbohtml computes."""
    for sheet in tree.select("style"):
        is_for_print = (sheet.attr("media") or "").strip().lower() == "print"
        sheet.text = "" if is_for_print else _FOR_A_SCREEN.sub(r"\1", sheet.text)
    for attribute, name in (("color", "color"), ("bgcolor", "background")):
        for element in tree.select(f"[{attribute}]"):
            own = element.attr("style") or ""
            element.attrs["style"] = f"{name}:{element.attr(attribute)};{own}"


def _styled(tree: turbohtml.Document, declaration: re.Pattern[str]) -> set[Element]:
    """The elements that have such a declaration, of a kind that the computed style leaves out."""
    found = {x for x in tree.select("[style]") if declaration.search(x.attr("style") or "")}
    for sheet in tree.select("style"):
        for rule in StyleSheet(sheet.text).rules:
            if declaration.search(rule.style.text):
                with suppress(ValueError):  # a browser too skips a selector that it does not know
                    found.update(tree.select(rule.selector_text))
    return found


def _is_positioned(style: ComputedStyle) -> bool:
    return style["position"] in ("absolute", "fixed")


def _is_out_of_sight(style: ComputedStyle) -> bool:
    """Whether it is moved off the page, or cut down to a box too small to show anything."""
    if _is_positioned(style) and any(_OFF_THE_PAGE.fullmatch(style[x]) for x in ("left", "top")):
        return True
    sizes = (style[name] for name in ("width", "height", "max-height"))
    return style["overflow-y"] == "hidden" and any(map(_TINY.fullmatch, sizes))


def _stands_apart(style: ComputedStyle) -> bool:
    has_margin = any(_POSITIVE.fullmatch(style[x]) for x in ("margin-left", "margin-right"))
    return has_margin or style["float"] != "none" or style["display"].startswith("inline-")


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
