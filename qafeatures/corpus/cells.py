"""Lists and objects that a table's cell holds as text."""

import ast
import re

from qafeatures.corpus.record import Fault
from qafeatures.corpus.source import RepeatedKey, decode_line

#: Stands for a formula that no spreadsheet has worked out, as when a script wrote the workbook.
UNSAVED = "#UNSAVED!"
_ERROR_VALUES = frozenset(
    {UNSAVED, "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!"}
)
_LONGEST = 100_000
#: A string or a number, and the bare space by which numpy parts it from the next one.
_LITERAL = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\d.]++)(\s+(?=['"\d-]))?""")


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
