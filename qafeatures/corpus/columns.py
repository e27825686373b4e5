"""The roles of a file's columns, as guessed or as named, and which were used for what."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from qafeatures.corpus.example import Record, quote
from qafeatures.corpus.names import (
    Roles,
    find_given,
    find_name,
    find_roles,
    lift,
    number_of,
    root_of,
)
from qafeatures.corpus.rows import DataRow, DoubtfulColumns, RowLayout
from qafeatures.errors import UserError

#: The roles that a user may name, in the order of reports, and each one's key in `Roles`.
ROLES = {
    "id": "id",
    "title": "title",
    "passage": "passage",
    "question": "question",
    "answer": "answers",
    "start": "offset",
    "end": "end",
    "is_impossible": "is_impossible",
    "features": "features",
    "status": "status",
}
#: The roles in which each question has its own value.
_OWN = ("question", "answers", "offset", "position", "is_impossible", "features", "status")


class Columns:
    """The columns of one file: which has which role and, after reading, which were used.

    Args:
        named: The column of each of `ROLES` where the guess would be wrong, or "" to use none.
    """

    def __init__(self, named: Mapping[str, str] | None = None) -> None:
        self._named = {}
        for role, name in (named or {}).items():
            if role not in ROLES:
                raise UserError(f"{quote(role)} is no role. Choose from {', '.join(ROLES)}.")
            self._named[ROLES[role]] = name
        if self._named.get("end") and not self._named.get("offset"):
            raise UserError("the end of a span needs its start. Name both columns.")
        self._dotted = [name for name in self._named.values() if "." in name]
        self._layouts: dict[tuple[tuple[str, ...], bool], list[RowLayout]] = {}
        #: Every name that was seen, with its role if it was used.
        self._uses: dict[str, str | None] = {}

    def roles(self, names: Iterable[str], passage_known: bool = False) -> Roles:
        """The names that may hold each role. `passage_known` is for a row inside a paragraph."""
        names = tuple(names)
        if not self._named:
            return find_roles(names, passage_known)
        chosen = {role: find_given(names, name) for role, name in self._named.items() if name}
        free = tuple(name for name in names if name not in chosen.values())
        guessed = find_roles(free, passage_known or bool(chosen.get("passage")))
        replaced = set(self._named)
        if "offset" in replaced:
            replaced |= {"position", "metadata"}
        if "answers" in replaced:
            replaced.add("numbered")
        return {role: found for role, found in guessed.items() if role not in replaced} | {
            role: (name,) for role, name in chosen.items() if name is not None
        }

    def header_roles(self, names: Collection[str]) -> Roles:
        """Before any cell is read, a dotted name counts as the column that would hold it."""
        roots = {role: root_of(names, name) for role, name in self._named.items()}
        return {**self.roles(names), **{role: (root,) for role, root in roots.items() if root}}

    def lift(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row with the nested keys that were named, or else a question in its metadata."""
        if self._dotted:
            row = lift(row, self._dotted)
        roles = self.roles(row)
        if "metadata" in roles and "question" not in roles:
            return lift(row, [f"{name}.question" for name in roles["metadata"]])
        return row

    def note(self, names: Iterable[str], role: str | None = None) -> None:
        """Remember that these names were seen or, with a role, used."""
        for name in names:
            self._uses[name] = self._uses.get(name) or role

    def used(self) -> dict[str, list[str]]:
        """The names that gave each of `ROLES` a value."""
        names = {
            role: [name for name, use in self._uses.items() if use == key]
            for role, key in ROLES.items()
        }
        return {role: found for role, found in names.items() if found}

    def ignored(self) -> list[str]:
        """The names that were seen and gave no value."""
        roots = {name.partition(".")[0] for name, use in self._uses.items() if use}
        return [name for name, use in self._uses.items() if not (use or name in roots) and name]

    def describe(self) -> str:
        """The used and the ignored columns, as `qafeatures check` prints them."""
        used = (
            f"{role} from {' and '.join(map(quote, names))}" for role, names in self.used().items()
        )
        lines = [f"Columns used: {', '.join(used)}"]
        if ignored := self.ignored():
            lines.append(f"Columns ignored: {quote(ignored)[1:-1]}")
        return "\n".join(lines)

    def missing(self) -> list[str]:
        """The names that the user gave and the file lacks."""
        return [
            name for name in self._named.values() if name and find_given(self._uses, name) is None
        ]

    def records(self, row: DataRow, passage: object = None) -> Iterator[Record]:
        """A record for each question of a row, within `passage` or along with its own."""
        if self._dotted:
            row = lift(row, self._dotted)
        key = (tuple(row), passage is not None)
        if key not in self._layouts:
            self._layouts[key] = list(self._find_layouts(*key))
        for layout in self._layouts[key]:
            yield from layout.records(row, passage)

    def _find_layouts(self, names: tuple[str, ...], passage_known: bool) -> Iterator[RowLayout]:
        self.note(names)
        first = self.roles(names, passage_known).get("question", (None,))[0]
        groups = _numbered_questions(names, first)
        if self._named.keys() & {"question", "answers", "offset"}:
            named = filter(None, (find_given(names, name) for name in self._named.values() if name))
            groups = {"": groups[""] | {name: name for name in named}}
        for number, columns in groups.items():
            roles = {
                role: tuple(columns[name] for name in found)
                for role, found in self.roles(columns, passage_known).items()
                if not (passage_known and role == "passage")
            }
            yield RowLayout(names, roles, self._named, self.note, number)


def _numbered_questions(names: tuple[str, ...], first: str | None) -> dict[str, dict[str, str]]:
    """Each question's columns, by what they would be called in a row of its own.

    The question in the column `first` has the key "", and the others their numbers.
    """
    own = {name: number_of(name, *_OWN, "id") for name in names}
    answered = {number: name for name in names if (number := number_of(name, "answers"))}
    roles = find_roles(names)
    # A question with no answer column, beside one that has, is a paraphrase or a translation.
    # That does not hold for Label Studio, which leaves out the column where nothing was marked.
    all_are_asked = "answers" not in roles or find_name(names, "annotationid")
    numbers = [
        number
        for name in names
        if name != first
        and (number := number_of(name, "question"))
        and (number in answered or all_are_asked)
    ]
    taken = {name for role in _OWN for name in roles.get(role, ()) if not own[name]}
    # Where the user has chosen `question 2`, the columns with no number are another question's.
    others = taken if own.get(first or "") and taken & {*roles.get("question", ())} else set()
    groups = {"": {name: name for name in names if own[name] not in numbers and name not in others}}
    for name in names:
        if number_of(name, "id", "is_impossible") == (number_of(first, "question") or ""):
            groups[""].setdefault(re.sub(r"\d+", "", name), name)
    shared = [name for name in names if not own[name] and name not in taken]
    for number in numbers:
        columns = {re.sub(r"\d+", "", name): name for name in names if own[name] == number}
        has_id = "id" in find_roles(tuple(columns))
        kept = {name: name for name in shared if not (has_id and name in roles.get("id", ()))}
        groups[number] = kept | columns
    for number, name in answered.items() if numbers else ():
        if number not in (*numbers, number_of(first, "question") or "1"):
            raise DoubtfulColumns(
                f"the row has several questions, and {quote(name)} has the number of none. Give "
                "each question a row of its own."
            )
    return groups
