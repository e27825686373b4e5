"""Puts the values of a PDF form's fields after their labels.

A value is stored in its field, and the page may hold a drawing of it too. The drawing is missing
where a script filled the form, and for a tick it is some character of a symbol font, such as "4".
"""

import re
from collections import defaultdict
from collections.abc import Iterator

import pypdfium2
import pypdfium2.raw as pdfium
from liteparse.types import AnnotationRect, FormField, ParsedPage, TextItem

from qafeatures.runtime.extraction.document import TICKED, UNTICKED

_NOT_SHOWN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_BLANK = re.compile(r"_{3,}")


def fill_in(texts: list[str], layout: ParsedPage, page: pypdfium2.PdfPage) -> list[str]:
    """Adds the page's values to the texts of their labels, and takes their drawings out.

    Args:
        texts: A draft of each of the page's items, which is changed in place.
        layout: The page from the layout library.
        page: The same page in PDFium.

    Returns:
        The values that have no label, and the text that was typed on the page outside any field.
    """
    items, values = layout.text_items, defaultdict(list)
    for box, value in sorted(_values(layout, page), key=lambda pair: pair[0].x):
        is_tick = value in (TICKED, UNTICKED)
        touching = [index for index, item in enumerate(items) if _overlaps(item, box)]
        for index in touching:
            if items[index].x > box.x - 2 and (len(texts[index]) == 1 or texts[index] in value):
                texts[index] = ""
        if blanks := [index for index in touching if _BLANK.search(texts[index])]:
            before, after = _BLANK.split(texts[blanks[0]], maxsplit=1)
            texts[blanks[0]] = f"{before}{value or '__'}{after}"
        elif value and not any(value in _within(box, items[n], texts[n]) for n in touching):
            distances = [(_distance(x, box, is_tick), n) for n, x in enumerate(items) if texts[n]]
            values[min([(layout.width, -1), *distances])[1]].append((box.x, value))
    unlabelled = [value for _, value in values.pop(-1, [])]
    for index, own in values.items():
        texts[index] = " ".join([texts[index].rstrip("_ "), *(value for _, value in sorted(own))])
    typed = (x.contents for x in layout.annotations or () if x.subtype.lower() == "freetext")
    return unlabelled + [" ".join(text.split()) for text in typed if text]


def _values(layout: ParsedPage, page: pypdfium2.PdfPage) -> Iterator[tuple[AnnotationRect, str]]:
    for field in layout.form_fields or ():
        annotation = pdfium.FPDFPage_GetAnnot(page, field.annotation_index)
        flags = pdfium.FPDFAnnot_GetFlags(annotation)
        pdfium.FPDFPage_CloseAnnot(annotation)
        if field.rect and not flags & _NOT_SHOWN:
            yield field.rect, _value(field)


def _value(field: FormField) -> str:
    if field.type in ("checkbox", "radio", "radiobutton"):
        return TICKED if field.checked else UNTICKED
    if field.type == "text" and field.field_flags & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    return " ".join((", ".join(field.selected_options) or field.value or "").split())


def _overlaps(item: TextItem, box: AnnotationRect) -> bool:
    is_level = 0 < item.y + item.height / 2 - box.y < box.height
    return is_level and item.x < box.x + box.width and item.x + item.width > box.x


def _within(box: AnnotationRect, item: TextItem, text: str) -> str:
    """An item's text from about where the field begins. A value's drawing may join its label."""
    return text[max(int(len(text) * (box.x - item.x) / item.width) - 4, 0) :]


def _distance(item: TextItem, box: AnnotationRect, is_tick: bool) -> float:
    """How far a possible label is from a field. A label stands to its left, above it or
    close below it, and a tick's may stand to its right."""
    rise = box.y - (item.y + item.height / 2)
    if -box.height < rise <= 0 and item.x < box.x:
        return max(box.x - item.x - item.width, 0) / 10
    if -box.height < rise <= 0 and is_tick:
        return (item.x - box.x - box.width) / 10
    if 0 < rise < 3 * item.height and abs(item.x - box.x) < box.width:
        return rise + abs(item.x - box.x)
    if 0 < (drop := -rise - box.height) < 1.5 * item.height and abs(item.x - box.x) < box.width:
        return drop + item.height + abs(item.x - box.x)
    return float("inf")
