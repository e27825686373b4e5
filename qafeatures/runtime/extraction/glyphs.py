"""What the characters of a PDF page look like, which the text from the layout library omits.

That text has "17423" for a year with a footnote mark, "900950" for a corrected amount, and
TeX's accents beside their letters. PDFium gives each character's box, which tells them apart.
"""

import ctypes
import difflib
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, pairwise, repeat

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium
from liteparse.types import ParsedPage, TextItem
from more_itertools import consume
from numpy.typing import NDArray

from qafeatures.runtime.extraction.document import raised

_LEFT, _TOP, _RIGHT, _BOTTOM = range(4)
#: Accents that are drawn as characters of their own, and the combining mark for each.
_ACCENTS = dict(
    zip(
        "`´ˆ˜¯˘˙¨˚˝ˇ¸˛^~",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328\u0302\u0303",
        strict=True,
    )
)
ACCENT = re.compile(f"[{re.escape(''.join(_ACCENTS))}]")
#: The layout library writes these as ASCII, so "Varga—who" would become one word.
_FLATTENED = {"‘": "'", "’": "'", "“": '"', "”": '"'} | dict.fromkeys("\u2010–—−", "-")
_FLATTEN = str.maketrans(_FLATTENED | dict.fromkeys("\x02\ufffe\xad", "-"))
_FLATTENED_CHARACTER = re.compile(f"[{''.join(_FLATTENED)}]")
_LATEX = re.compile(r"\$.*[\\^_].*\$")
#: The group leaves out punctuation at the end, which a redaction may not cover.
_WORD = re.compile(r"(\S*\w|\S+)\S*")
#: Out of 255, the least that white has of each colour, and the least contrast that ink leaves.
_WHITE, _FAINTEST = 245, 12
_COVERS = "ff000000", "ffffffff"


class Glyphs:
    """The characters of one page, and how each should be read.

    Args:
        page: The page in PDFium.
        parsed: The same page from the layout library, whose coordinates are used here. They are in
            points, from the top left corner of the page as it is shown.
    """

    def __init__(self, page: pypdfium2.PdfPage, parsed: ParsedPage) -> None:
        self._page, self._parsed, self._text_page = page, parsed, page.get_textpage()
        handle, count = self._text_page.raw, self._text_page.count_chars()
        self._text = self._text_page.get_text_range()
        if len(self._text) != count:  # it leaves some out, and joins surrogates
            self._text = "".join(chr(pdfium.FPDFText_GetUnicode(handle, i)) for i in range(count))
        rectangles = (pdfium.FS_RECTF * count)()
        consume(map(pdfium.FPDFText_GetLooseCharBox, repeat(handle), range(count), rectangles))
        corners = self._on_screen(np.frombuffer(rectangles, np.float32).reshape(count, 2, 2))
        corners = corners.swapaxes(0, 1)
        #: (characters, 4). A box is as high as its font, whatever the character.
        self._boxes = np.hstack([np.minimum(*corners), np.maximum(*corners)])
        self._x, self._y = np.ascontiguousarray((corners[0] + corners[1]).T / 2)
        self._is_ink = ~np.char.isspace(np.array(list(self._text), "U1"))

        #: By position, what to read for each character that is not read as it stands.
        self._read_as: dict[int | None, str] = {}
        self._read_as |= {x.start(): x[0] for x in _FLATTENED_CHARACTER.finditer(self._text)}
        self._accented = dict(self._accents())
        self._read_as |= self._accented.items()
        self._read_as |= {i: raised(self._text[i]) for i in self._superscripts()}
        self._read_as |= {i: f" {self._text[i]}" for i in self._overrun_numbers()}
        self._read_as |= dict.fromkeys([*self._struck(), *self._hidden()], "")

    def read(self, item: TextItem) -> str:
        """A draft of a piece of text that the layout library found."""
        x, y = self._x - item.x, self._y - item.y
        inside = self._is_ink & (x > -1) & (x < item.width + 1) & (y > 0) & (y < item.height)
        indices = np.flatnonzero(inside).tolist()
        if not indices:  # a form's value, for one, is no part of the page's own text
            return item.text
        own = self._text[indices[0] : indices[-1] + 1]
        if own == item.text and self._read_as.keys().isdisjoint(indices):
            return own
        own = "".join(self._text[index] for index in indices)
        # The library rewrites an equation in LaTeX, which is not what the page shows.
        text = own if _LATEX.search(item.text) and "$" not in own else item.text
        matches = dict(_matches("".join(text.split()).translate(_FLATTEN), own.translate(_FLATTEN)))
        steps = self._boxes[indices[1:], _LEFT] - self._boxes[indices[:-1], _RIGHT]
        letter_spacing = max(np.sort(steps)[len(steps) // 4], 0) if len(steps) > 3 else 0
        draft, previous, has_space = [], None, False
        for place, (space, char) in enumerate(re.findall(r"(\s*)(\S)", text)):
            index = indices[matches[place]] if place in matches else None
            has_space |= bool(space)
            if char := self._read_as.get(index, char):
                if previous is not None and index is not None:
                    has_space = self._are_apart(previous, index, has_space, letter_spacing)
                draft.append(" " * has_space + char)
                previous, has_space = index, False
        return "".join(draft)

    def _are_apart(self, first: int, second: int, has_space: bool, letter_spacing: float) -> bool:
        """Where the two libraries disagree about a space, or an accent misleads them, the gap
        decides."""
        is_accented = first in self._accented or second in self._accented
        between = self._text[first:second]
        if has_space == (" " in between) and "\n" not in between and not is_accented:
            return has_space
        _, top, right, bottom = self._boxes[first]
        return bool(abs(self._boxes[second, _LEFT] - right - letter_spacing) > 0.1 * (bottom - top))

    def _accents(self) -> Iterator[tuple[int, str]]:
        """An accent that is drawn over a letter becomes part of it."""
        left, top, right, bottom = self._boxes.T
        for found in ACCENT.finditer(self._text):
            x, y = self._x[found.start()], self._y[found.start()]
            under = (left < x) & (x < right) & (np.abs(self._y - y) < 0.5 * (bottom - top))
            for index in np.flatnonzero(under).tolist():
                letter = self._text[index].replace("ı", "i")
                if letter.isalpha() and letter not in _ACCENTS:
                    yield found.start(), ""
                    yield index, unicodedata.normalize("NFC", letter + _ACCENTS[found[0]])
                    break

    def _overrun_numbers(self) -> Iterator[int]:
        """The first digit of each number that the text before it runs into, as a long cell does."""
        heights = self._boxes[1:, _BOTTOM] - self._boxes[1:, _TOP]
        overlaps = self._boxes[:-1, _RIGHT] - self._boxes[1:, _LEFT]
        is_level = np.abs(np.diff(self._y)) < 0.05 * heights
        for index in np.flatnonzero(is_level & (overlaps > 0.15 * heights)).tolist():
            if self._text[index].isalnum() and self._text[index + 1].isdigit():
                yield index + 1

    def _superscripts(self) -> Iterator[int]:
        """Characters that are a little higher than a neighbour on their line, and no larger."""
        ink = np.flatnonzero(self._is_ink)
        steps = np.flatnonzero(np.abs(np.diff(self._boxes[ink, _BOTTOM])) > 0.5) + 1
        pieces = (piece.tolist() for piece in np.split(ink, steps) if len(piece))
        runs = [
            (baseline, [index for piece in same for index in piece])
            for baseline, same in groupby(pieces, lambda piece: self._baseline(piece[0]))
        ]
        for (left_line, left), (right_line, right) in pairwise(runs):
            first, second = self._boxes[left[-1]], self._boxes[right[0]]
            run, own, base = (
                (left, first, second) if left_line < right_line else (right, second, first)
            )
            size = base[_BOTTOM] - base[_TOP]
            if (
                0.15 * size < abs(left_line - right_line) < 0.65 * size
                and 0.45 * size < own[_BOTTOM] - own[_TOP] < 1.01 * size
                and abs(second[_LEFT] - first[_RIGHT]) < 0.4 * size
                and len(run) <= 20
            ):
                yield from (i for i in run if self._text[i] not in _ACCENTS)

    def _baseline(self, index: int) -> float:
        x, y = ctypes.c_double(), ctypes.c_double()
        pdfium.FPDFText_GetCharOrigin(self._text_page.raw, index, x, y)
        return round(float(self._on_screen(np.array([x.value, y.value]))[1]), 1)

    def _struck(self) -> Iterator[int]:
        """Characters with a line through them that ends where they do, unlike a chart's grid."""
        graphics, annotations = self._parsed.vector_graphics, self._parsed.annotations or ()
        lines = graphics.lines if graphics else []
        strokes = {(min(x.x1, x.x2), max(x.x1, x.x2), x.y1) for x in lines if abs(x.y1 - x.y2) < 1}
        for annotation in annotations:
            if annotation.subtype.lower() == "strikeout":
                boxes = annotation.quadpoint_rects or ([annotation.rect] if annotation.rect else [])
                strokes |= {(box.x, box.x + box.width, box.y + box.height / 2) for box in boxes}
        heights = self._boxes[:, _BOTTOM] - self._boxes[:, _TOP]
        for left, right, y in strokes:
            level = np.flatnonzero(np.abs(self._y - y) < 0.22 * heights)
            crossed = level[(self._x[level] > left) & (self._x[level] < right)]
            if len(crossed):
                width = self._boxes[crossed, _RIGHT].max() - self._boxes[crossed, _LEFT].min()
                if right - left < width + heights[crossed[0]]:
                    yield from crossed.tolist()

    def _hidden(self) -> Iterator[int]:
        """The characters of white, unpainted or covered words that leave no mark on the page."""
        covered, has_faint_text = self._covered(), self._has_faint_text()
        if not (has_faint_text or covered.any()):
            return
        for word in _WORD.finditer(self._text):
            if has_faint_text or covered[word.start()]:
                boxes = self._boxes[word.start() : word.end(1)]
                left, top = np.ceil(boxes.min(axis=0)[:2].clip(0)).astype(int)
                right, bottom = boxes.max(axis=0)[2:].clip(0).astype(int)
                pixels = self._picture[top:bottom, left:right]
                if pixels.size and np.ptp(pixels) < _FAINTEST:
                    yield from range(*word.span())

    def _covered(self) -> NDArray:
        """Whether each character is in a small black or white box, as a redaction leaves it."""
        covered = np.zeros(len(self._text), bool)
        for shape in self._parsed.vector_graphics.shapes if self._parsed.vector_graphics else ():
            left, top, width, height = shape.bbox
            if shape.fill and shape.fill_color in _COVERS and 5 < height < 100:
                x, y = self._x - left, self._y - top
                covered |= (x > 0) & (x < width) & (y > 0) & (y < height)
        return covered

    def _has_faint_text(self) -> bool:
        # OCR lays unpainted text over a scan, and that is the text which the scan shows.
        is_scan = picture_share(self._parsed) > 0.4
        red, green, blue, opacity = colour = [ctypes.c_uint() for _ in "rgba"]
        page = self._page.raw
        waiting = [
            pdfium.FPDFPage_GetObject(page, n) for n in range(pdfium.FPDFPage_CountObjects(page))
        ]
        for drawn in waiting:  # `get_objects` takes much longer
            mode = pdfium.FPDFTextObj_GetTextRenderMode(drawn)
            if mode == pdfium.FPDF_TEXTRENDERMODE_UNKNOWN:  # it is no text, but may hold some
                count = pdfium.FPDFFormObj_CountObjects(drawn)
                waiting += (pdfium.FPDFFormObj_GetObject(drawn, n) for n in range(count))
                continue
            pdfium.FPDFPageObj_GetFillColor(drawn, *colour)
            if not opacity.value or min(red.value, green.value, blue.value) >= _WHITE:
                return True
            if mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE and not is_scan:
                return True
        return False

    @cached_property
    def _picture(self) -> NDArray:
        """The page in grey, at a pixel for each point. It is empty if the page is huge."""
        if max(self._page.get_size()) > 5000:
            return np.zeros((0, 0))
        return self._page.render(grayscale=True).to_numpy().copy()

    def _on_screen(self, points: NDArray) -> NDArray:
        """(..., 2) points in the page's own coordinates, which a crop or a rotation moves."""
        origin, matrix = self._to_screen
        return (points - origin) @ matrix

    @cached_property
    def _to_screen(self) -> tuple[NDArray, NDArray]:
        unit_square = pypdfium2.PdfPosConv(self._page, (0, 0, 1, 1, 0))
        origin, right, down = np.array([unit_square.to_page(*x) for x in ((0, 0), (1, 0), (0, 1))])
        size = np.array([self._parsed.width, self._parsed.height])
        return origin, np.linalg.inv(np.array([right - origin, down - origin])) * size


def picture_share(page: ParsedPage) -> float:
    """The share of the page that pictures cover."""
    stats = page.complexity
    return max(stats.full_page_image, stats.image_coverage) if stats else 0


def _matches(first: str, second: str) -> Iterator[tuple[int, int]]:
    """The positions at which two nearly equal strings have the same character."""
    if first == second:
        return ((place, place) for place in range(len(first)))
    blocks = difflib.SequenceMatcher(None, first, second).get_matching_blocks()
    return ((a + step, b + step) for a, b, size in blocks for step in range(size))
