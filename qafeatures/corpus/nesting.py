"""Reaching into a row's objects by a dotted name, such as `meta.question`."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from qafeatures.corpus.cells import unpack
from qafeatures.corpus.names import find_given

_ABSENT = object()


def root_of(names: Collection[str], dotted: str) -> str | None:
    """The column that holds `dotted`, unless a column has that very name."""
    root, dot, _ = dotted.partition(".")
    return find_given(names, root) if dot and not find_given(names, dotted) else None


def lift(row: Mapping[str, Any], dotted_names: Iterable[str]) -> dict[str, Any]:
    """The row with a key of its own for each dotted name that it holds."""
    found = {name: _reach(row, name.split(".")) for name in dotted_names if root_of(row, name)}
    return {**row, **{name: value for name, value in found.items() if value is not _ABSENT}}


def _reach(value: object, steps: list[str]) -> object:
    """A number picks from a list. Any other step is taken in each of the list's members."""
    if not steps:
        return value
    value, (step, *rest) = unpack(value), steps
    if isinstance(value, Mapping):
        key = find_given(value, step)
        return _ABSENT if key is None else _reach(value[key], rest)
    if not isinstance(value, list):
        return _ABSENT
    if step.isdecimal():
        return _reach(value[int(step)], rest) if int(step) < len(value) else _ABSENT
    found = [each for member in value if (each := _reach(member, steps)) is not _ABSENT]
    if value and not found:
        return _ABSENT
    return [item for each in found for item in (each if isinstance(each, list) else [each])]
