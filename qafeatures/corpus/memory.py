"""Data that is already in memory, reduced to the plain lists and dicts that JSON would give.

pandas, datasets and the like are recognised by their methods, so none of them is imported.
"""

import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from qafeatures.corpus import limits
from qafeatures.corpus.record import quote
from qafeatures.errors import UserError

#: A path; or a list of dicts, a DataFrame, a `datasets.Dataset` or what `json.load` returned.
Data = str | os.PathLike[str] | Iterable[Any]

_PLAIN_TYPES = frozenset({str, int, bool, type(None)})
#: The types of `pandas.NA` and `pandas.NaT`.
_MISSING_TYPES = ("NAType", "NaTType")


def name_of(data: object, what: str = "the data") -> str:
    """What a message calls the input: its path, or else `what`."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) else what


def as_json_value(data: Any, name: str) -> list[Any] | dict[str, Any]:
    """A table as a list of rows, or a mapping as a dict, with no numpy or pandas values inside.

    A missing value (NaN, NA or NaT) becomes "", as in the sheet that the table would be saved as.
    """
    if hasattr(data, "itertuples"):
        data = _frame_rows(data, name)
    elif hasattr(data, "keys") and hasattr(data, "set_format"):  # a DatasetDict
        raise UserError(f"{name} has the splits {quote(list(data))}. Give one of them.")
    elif hasattr(data, "with_format"):  # a Dataset, whose rows may be set to come as tensors
        data = data.with_format(None)
    elif to_rows := getattr(data, "to_pylist", None) or getattr(data, "to_dicts", None):
        data = to_rows()  # Arrow and Polars
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise UserError(
            f"{name} must be a path, a list of dicts, a DataFrame or a Dataset, not {quote(data)}."
        )
    return _plain(data if isinstance(data, Mapping) else list(data), name, depth=0)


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
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    return [dict(zip(names, row, strict=True)) for row in cells]


def _plain(value: Any, name: str, depth: int) -> Any:
    if type(value) in _PLAIN_TYPES:
        return value
    if depth > limits.MAX_NESTING:
        raise UserError(f"{name} is nested more deeply than {limits.MAX_NESTING} levels.")
    if isinstance(value, list | tuple | set | frozenset):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [_plain(item, name, depth + 1) for item in items]
    if isinstance(value, Mapping):
        return {
            str(_plain(key, name, depth + 1)): _plain(item, name, depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, float):
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        return "" if value != value else int(value) if value.is_integer() else float(value)
    if hasattr(value, "tolist"):  # a numpy array or scalar, or a tensor
        return _plain(value.tolist(), name, depth + 1)
    if type(value).__name__ in _MISSING_TYPES:
        return ""
    return str(value) if isinstance(value, Decimal) else value
