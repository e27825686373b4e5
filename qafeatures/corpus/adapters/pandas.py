"""A table as pandas' `to_json` or a dictionary of lists holds it, turned into rows."""

from collections.abc import Callable
from typing import Any

from qafeatures.corpus.names import Roles
from qafeatures.corpus.record import Fault
from qafeatures.corpus.tokens import as_tokens

Row = dict[str, Any]


def rows(table: dict[str, Any], find_roles: Callable[[Row], Roles]) -> list[Row] | None:
    """None for anything else, such as a single row."""
    match table:
        case {"columns": [*names], "data": [[*_], *_] as cells}:
            if any(not isinstance(row, list) or len(row) != len(names) for row in cells):
                raise Fault(f"each row of data must have a value for all {len(names)} columns")
            return [dict(zip(map(str, names), row, strict=True)) for row in cells]
    roles = find_roles(table)
    if "question" in roles and "passage" in roles:
        return _by_column(table, table[roles["passage"][0]], table[roles["question"][0]])
    if table and all(isinstance(row, dict) for row in table.values()):
        return _by_id(table, find_roles)
    return None


def _by_column(table: dict[str, Any], passages: object, questions: object) -> list[Row] | None:
    if isinstance(passages, dict) and isinstance(questions, dict):
        columns = {name: cells for name, cells in table.items() if isinstance(cells, dict)}
        return [
            {name: cells[index] for name, cells in columns.items() if index in cells}
            for index in questions
        ]
    if isinstance(passages, list) and isinstance(questions, list) and not as_tokens(passages):
        lists = {name: cells for name, cells in table.items() if isinstance(cells, list)}
        if len(set(map(len, lists.values()))) > 1:
            lengths = ", ".join(f"{len(cells):,} in {name!a}" for name, cells in lists.items())
            raise Fault(f"the columns must be equally long, but there are {lengths}")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return None


def _by_id(table: dict[str, Row], find_roles: Callable[[Row], Roles]) -> list[Row] | None:
    if not all("question" in find_roles(row) for row in table.values()):
        return None
    return [row if "id" in find_roles(row) else {"id": key, **row} for key, row in table.items()]
