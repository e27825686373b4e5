"""Data that is already in memory, reduced to the plain lists and dicts that JSON would give.

pandas, datasets and the like are recognised by their methods, so none of them is imported.
"""

import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from qafeatures.corpus import limits
from qafeatures.corpus.example import quote
from qafeatures.errors import UserError

#: A path; or a list of dicts, a DataFrame, a `datasets.Dataset` or what `json.load` returned.
Data = str | os.PathLike[str] | Iterable[Any]

_PLAIN_TYPES = frozenset({str, int, bool, type(None)})
#: The types of `pandas.NA` and `pandas.NaT`.
_MISSING_TYPES = ("NAType", "NaTType")


def name_of(data: object, what: str = "the data") -> str:
    """What a message calls the input: its path, or else `what`."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) else what


def as_json_value(data: Any, name: str) -> Any:
    """A table as a list of rows, or a mapping as a dict, with only plain values inside."""
    return plain_value(as_rows(data, name))


def as_rows(data: Any, name: str) -> list[Any] | Mapping[Any, Any]:
    """A table as a list of rows, whose values are still the library's. A mapping stays one."""
    if hasattr(data, "itertuples"):
        return _frame_rows(data, name)
    if isinstance(data, Mapping):
        if hasattr(data, "with_format"):  # a DatasetDict
            raise UserError(f"{name} has the splits {quote(list(data))}. Give one of them.")
        return data
    for method in ("to_pylist", "to_dicts", "to_list"):  # Arrow, Polars and datasets
        if hasattr(data, method):
            return list(map(_with_blanks, getattr(data, method)()))
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise UserError(
            f"{name} must be a path, a list of dicts, a DataFrame or a Dataset, not {quote(data)}."
        )
    return list(data)


def _with_blanks(row: object) -> object:
    """In a table, a null is an empty cell."""
    if isinstance(row, dict):
        return {name: "" if cell is None else cell for name, cell in row.items()}
    return "" if row is None else row


def _frame_rows(frame: Any, name: str) -> list[dict[str, Any]]:
    """An index counts as a column only if it has a name, as after `set_index("id")`."""
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    if levels:
        frame = frame.reset_index(levels)
    names = [
        ".".join(filter(None, map(str, column))) if isinstance(column, tuple) else str(column)
        for column in frame.columns
    ]
    if repeated := [column for column in names if names.count(column) > 1]:
        raise UserError(f"{name}: more than one column is named {quote(repeated[0])}.")
    cells = frame.to_numpy(dtype=object, copy=True)
    cells[frame.isna().to_numpy(dtype=bool)] = ""
    return [dict(zip(names, row, strict=True)) for row in cells.tolist()]


def plain_value(value: Any, depth: int = 0) -> Any:
    """The value with no numpy or pandas types in it.

    A missing value (NaN, NA or NaT) becomes "", as in the sheet that the table would be saved as.
    """
    if type(value) in _PLAIN_TYPES:
        return value
    if depth > limits.MAX_NESTING:
        raise UserError(f"the data is nested more deeply than {limits.MAX_NESTING} levels.")
    if isinstance(value, float):
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        return "" if value != value else int(value) if value.is_integer() else float(value)
    if isinstance(value, list | tuple):
        return [plain_value(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain_value(item, depth + 1) for key, item in value.items()}
    if hasattr(value, "tolist"):  # a numpy array or scalar, or a tensor
        return plain_value(value.tolist(), depth + 1)
    if isinstance(value, set | frozenset):
        return plain_value(sorted(value, key=str), depth)
    if type(value).__name__ in _MISSING_TYPES:
        return ""
    return str(value) if isinstance(value, Decimal) else value
