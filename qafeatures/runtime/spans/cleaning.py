"""Which spans can be answers. A network sees tokens alone, and so neither layout nor markup."""

import regex

from qafeatures.runtime.extraction.document import AFTER_HEADING, runs_on

_EDGE_MARKUP = regex.compile(
    r"^(?:(?:#+|[-+*>•]|[-=]{3,})\s+|\*\*+\s*|\.?[|,;:](?![:)])\s*|`+(?=[^`]*`*$)"
    r"|\x1b\[[\d;]*m\s*)+"
    r"|(?:\s+(?:#+|[-+*>•]|[-=]{3,})|\s*\*\*+|\s*\||(?<=^`*[^`]*)`+|\s*\x1b\[[\d;]*m)+$"
)
#: A letter, a number, or a sign that can stand for a word.
_SUBSTANCE = regex.compile(r"[\p{L}\p{N}\p{Sc}\p{So}%&@§]")
_GAP = regex.compile(r"(?:\r?\n\s*\n|\r\s*\r|\r?\n?[\f\u2029])\s*")
#: Markdown's two kinds, and a short line such as "2.1 Scope", which is all that a PDF keeps. A
#: wrapped line that starts with a year, or ends a sentence, is not one.
_HEADING = regex.compile(
    r"^ {0,3}#{1,6}\s|^\s*(?:={3,}|-{3,})\s*$|"
    r"^\s*\d{1,2}\.[\d.]* +\p{Lu}[^\n]{0,50}$(?<![,;.]\s*)",
    regex.MULTILINE,
)
#: That of a heading such as "5.2 Who wrote it?", which says nothing without the heading.
_SECTION_NUMBER = regex.compile(
    r"(?<=^|\n)\d{1,2}(?:\.\d{1,2})+\.?(?= +[\p{Lu}/][^\n]{3,80}(?<![.,;])\r?\n)"
)
#: How far from a span the ends of its lines are looked for.
_REACH = 200


def clean(passage: str, start: int, end: int) -> tuple[int, int] | None:
    """The span `passage[start:end]` without markup, or a cell's heading, at its ends.

    Returns:
        Its new start and end. None if nothing is left of it, or if it runs across a blank line, a
        heading, or the cells of a table's row.
    """
    heading, separator, _ = passage[start:end].partition(AFTER_HEADING)
    if separator:
        start += len(heading + separator)
    if (separator and "; " in heading) or AFTER_HEADING in passage[start : end + 2]:
        return None
    while found := _EDGE_MARKUP.search(passage[start:end]):
        start, end = (start, start + found.start()) if found.start() else (start + found.end(), end)
    text = passage[start:end]
    section = _SECTION_NUMBER.match(passage, start)
    if not _SUBSTANCE.search(text) or (section and end <= section.end()):
        return None
    for gap in _GAP.finditer(passage, start, end):
        line = passage[max(gap.start() - _REACH, 0) : gap.start()].rpartition("\n")[2]
        # A sentence may go on after a form feed, which ends a page of plain text.
        if "\f" not in gap[0] or not runs_on(line, passage[gap.end() : end], at_margin=True):
            return None
    if "\n" in text:
        before = passage[max(start - _REACH, 0) : start].rpartition("\n")[2]
        if _HEADING.search(before + text + passage[end : end + _REACH].partition("\n")[0]):
            return None
    return start, end
