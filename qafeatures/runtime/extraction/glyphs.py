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
from itertools import groupby, pairwise

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium
from liteparse.types import ParsedPage, TextItem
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
_ACCENT = re.compile(f"[{re.escape(''.join(_ACCENTS))}]")
#: The layout library writes these as ASCII, so "Varga—who" would become one word.
_FLATTENED = {"‘": "'", "’": "'", "“": '"', "”": '"'} | dict.fromkeys("\u2010–—−", "-")
_FLATTEN = str.maketrans(_FLATTENED | dict.fromkeys("\x02\ufffe\xad", "-"))
_FLATTENED_CHARACTER = re.compile(f"[{''.join(_FLATTENED)}]")
_LATEX = re.compile(r"\$.*[\\^_].*\$")
_WORD = re.compile(r"\S+")
#: Out of 255, the least that white has of each colour, and the least contrast that ink leaves.
_WHITE, _FAINTEST = 245, 12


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
        self._text = "".join([chr(pdfium.FPDFText_GetUnicode(handle, i)) for i in range(count)])
        rectangles = (pdfium.FS_RECTF * count)()
        for index, rectangle in enumerate(rectangles):
            pdfium.FPDFText_GetLooseCharBox(handle, index, rectangle)
        corners = self._on_screen(np.array(rectangles).view(np.float32).reshape(count, 2, 2))
        #: (characters, 4). A box is as high as its font, whatever the character.
        self._boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        self._x, self._y = corners.mean(axis=1).T
        self._is_ink = np.array([not char.isspace() for char in self._text], bool)

        #: By position, what to read for each character that is not read as it stands.
        self._read_as: dict[int | None, str] = {}
        self._read_as |= {x.start(): x[0] for x in _FLATTENED_CHARACTER.finditer(self._text)}
        self._accented = dict(self._accents())
        self._read_as |= self._accented.items()
        self._read_as |= {i: raised(self._text[i]) for i in self._superscripts()}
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
        draft, previous, has_space = [], None, False
        for place, (space, char) in enumerate(re.findall(r"(\s*)(\S)", text)):
            index = indices[matches[place]] if place in matches else None
            has_space |= bool(space)
            if char := self._read_as.get(index, char):
                if previous is not None and index is not None:
                    has_space = self._are_apart(previous, index, has_space)
                draft.append(" " * has_space + char)
                previous, has_space = index, False
        return "".join(draft)

    def _are_apart(self, first: int, second: int, has_space: bool) -> bool:
        """Where the two libraries disagree about a space, or an accent misleads them, the gap
        decides."""
        is_accented = first in self._accented or second in self._accented
        if has_space == (" " in self._text[first:second]) and not is_accented:
            return has_space
        _, top, right, bottom = self._boxes[first]
        return bool(abs(self._boxes[second, _LEFT] - right) > 0.1 * (bottom - top))

    def _accents(self) -> Iterator[tuple[int, str]]:
        """An accent that is drawn over a letter becomes part of it."""
        left, top, right, bottom = self._boxes.T
        for found in _ACCENT.finditer(self._text):
            x, y = self._x[found.start()], self._y[found.start()]
            under = (left < x) & (x < right) & (np.abs(self._y - y) < 0.5 * (bottom - top))
            for index in np.flatnonzero(under).tolist():
                letter = self._text[index].replace("ı", "i")
                if letter.isalpha() and letter not in _ACCENTS:
                    yield found.start(), ""
                    yield index, unicodedata.normalize("NFC", letter + _ACCENTS[found[0]])
                    break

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
        """The characters of white or unpainted words that leave no mark on the drawn page."""
        for word in _WORD.finditer(self._text):
            if self._may_be_hidden(word.start()):
                boxes = self._boxes[word.start() : word.end()]
                left, top = np.ceil(boxes.min(axis=0)[:2].clip(0)).astype(int)
                right, bottom = boxes.max(axis=0)[2:].clip(0).astype(int)
                pixels = self._picture[top:bottom, left:right]
                if pixels.size and np.ptp(pixels) < _FAINTEST:
                    yield from range(*word.span())

    def _may_be_hidden(self, index: int) -> bool:
        handle, colour = self._text_page.raw, [ctypes.c_uint() for _ in "rgba"]
        pdfium.FPDFText_GetFillColor(handle, index, *colour)
        red, green, blue, opacity = (part.value for part in colour)
        if min(red, green, blue) >= _WHITE or not opacity:
            return True
        # OCR lays unpainted text over a scan, and that is the text which the scan shows.
        mode = pdfium.FPDFTextObj_GetTextRenderMode(pdfium.FPDFText_GetTextObject(handle, index))
        return mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE and not has_large_picture(self._parsed)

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


def has_large_picture(page: ParsedPage) -> bool:
    """Whether pictures cover much of the page, as a scan does."""
    stats = page.complexity
    return stats is not None and (stats.full_page_image or stats.image_coverage > 0.4)


def _matches(first: str, second: str) -> Iterator[tuple[int, int]]:
    """The positions at which two nearly equal strings have the same character."""
    if first == second:
        return ((place, place) for place in range(len(first)))
    blocks = difflib.SequenceMatcher(None, first, second).get_matching_blocks()
    return ((a + step, b + step) for a, b, size in blocks for step in range(size))
