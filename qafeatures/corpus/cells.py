"""What a cell's text stands for: a blank, a formula's error, a printed list, or "no answer"."""

import ast
import re

from qafeatures.corpus.alignment import has_words
from qafeatures.corpus.example import Fault
from qafeatures.corpus.source import RepeatedKey, decode_line

#: Stands for a formula that no spreadsheet has worked out, as when a script wrote the workbook.
UNSAVED = "#UNSAVED!"
_ERROR_VALUES = frozenset(
    {UNSAVED, "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!"}
)
_LONGEST = 100_000
#: A string or a number, and the bare space by which numpy parts it from the next one.
_LITERAL = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\d.]++)(\s+(?=['"\d-]))?""")
#: Data sets append these to every passage, so that "no answer" has a span. Nobody writes them.
_SENTINELS = frozenset({"answernotfound", "cannotanswer", "noanswer", "no_answer"})
#: People type these, and a passage may also mean them.
_TYPED = frozenset(
    {
        *("n/a", "n.a", "na", "nan", "none", "null", "nil", "unknown", "impossible"),
        *("no answer", "unanswerable", "not answerable", "cannot answer", "answer not found"),
        *("not found", "not given", "not mentioned", "not stated", "not in passage"),
        *("not in the passage", "not in context", "not in text", "not applicable"),
    }
)
_SIGNS = frozenset({"-", "--", "---", "–", "—", "?", "??"})
_MARKERS = _SENTINELS | _TYPED | _SIGNS


def unpack(cell: object, passage: object = "") -> object:
    """The list or object that JSON, pandas or numpy printed. Anything else comes back as it is.

    Text such as `[12]` that stands in the passage is no list.
    """
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "{")):
        return cell
    if text != "[]" and isinstance(passage, str) and text in passage:
        return cell
    try:
        return decode_line(text)
    except RepeatedKey:
        return cell
    except Fault:
        # Python would join numpy's neighbouring strings into one.
        text = _LITERAL.sub(lambda found: found[1] + ("," if found[2] else ""), text[:_LONGEST])
    try:
        return ast.literal_eval(_WithoutNumpy().visit(ast.parse(text, mode="eval")))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return cell


def is_blank(value: object) -> bool:
    """Whether this is an empty cell, or what JSON and pandas write for one."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and value != value)


def is_error_value(value: object) -> bool:
    """Whether a spreadsheet shows this in place of a formula's result."""
    return isinstance(value, str) and value in _ERROR_VALUES


class _WithoutNumpy(ast.NodeTransformer):
    """Reduces `array([20], dtype=int32)` to `[20]`, and `np.int64(20)` to `20`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_numpy = ast.unparse(node.func).startswith(("array", "np."))
        return self.visit(node.args[0]) if is_numpy and node.args else node


def _bare(text: str) -> str:
    return text.strip().strip(".()[]<>").casefold()


def looks_like_marker(text: str) -> bool:
    """Whether this text can stand for "no answer", as "N/A" and "CANNOTANSWER" do."""
    return _bare(text) in _MARKERS


def is_sentinel(text: str) -> bool:
    """Whether this is a marker that only a data set would write, and so is never an answer."""
    return _bare(text) in _SENTINELS


def is_appended(text: str, passage: str) -> bool:
    """Whether this marker was added after the passage's last sentence."""
    if not looks_like_marker(text) or not (passage := passage.rstrip()).endswith(text.strip()):
        return False
    if is_sentinel(text):
        return True
    # "Who rang? Unknown." and "Allergies were checked. None" are prose.
    word = text.strip()
    capitalised = word[0].isupper() and word[1:].islower()
    is_prose = word.endswith(".") or (capitalised and "answer" not in word)
    return not is_prose and passage[: -len(word)].rstrip().endswith((".", "!", "?", '"', "”"))


def is_typed(text: str, offset: int | None, passage: str) -> bool:
    """Whether this marker was typed in place of an answer, and is not words of the passage."""
    if not looks_like_marker(text):
        return False
    if offset is not None and offset >= 0 and passage.startswith(text, offset):
        return offset == 0 and is_sentinel(text)  # some data sets put it in front
    if is_sentinel(text):
        return True
    # An offset into the passage shows that someone marked a span there.
    if offset is not None and (offset > 0 or (offset == 0 and not passage)):
        return False
    return _bare(text) in _SIGNS or not has_words(passage, _bare(text))
