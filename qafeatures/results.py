"""What the results of `score`, `screen`, `adapt` and the other public functions have in common."""

import html
import os
from abc import ABC, abstractmethod
from typing import Any

Row = dict[str, Any]


class Result(ABC):
    """A result that can be printed, shown in a notebook, loaded into pandas, and saved."""

    @property
    @abstractmethod
    def rows(self) -> list[Row]:
        """The main table, as one plain dict for each row. `pandas.DataFrame` takes it as it is."""

    @abstractmethod
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the files that the matching command writes into `folder`."""

    @abstractmethod
    def __repr__(self) -> str:
        """The summary that the matching command prints."""

    def _repr_html_(self) -> str:
        """What Jupyter shows: `rows` as a table, unless a subclass has something better."""
        return html_table(self.rows)


def html_table(rows: list[Row]) -> str:
    """A table with one column for each key. All text is escaped."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    head = "".join(f"<th>{html.escape(column)}</th>" for column in columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{_cell(row.get(column))}</td>" for column in columns) + "</tr>"
        for row in rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.2f}" if isinstance(value, float) else html.escape(str(value))
