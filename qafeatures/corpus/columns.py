"""Taking a row apart by the roles of its columns, and remembering which were used for what."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from qafeatures.corpus.adapters import ANSWER_ADAPTERS
from qafeatures.corpus.answer_columns import Row, read_answers, read_spans
from qafeatures.corpus.names import Roles, find_given, find_name, find_roles, plain_name
from qafeatures.corpus.record import Fault, Found, Record, quote
from qafeatures.errors import UserError

__all__ = ["ROLES", "Columns", "find_columns", "plain_name", "row_record"]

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
}
_BESIDE_ANSWERS = {"offset", "position", "metadata", "numbered"}
_SINGLE = ("id", "title", "passage", "question", "is_impossible", "features")


class _Layout(NamedTuple):
    """What holds for every row with the same names."""

    roles: Roles
    #: The name for each role of `_SINGLE`, or None.
    single: tuple[Any, ...]
    adapters: Sequence[Callable[[Row, object], Found | None]]
    #: The answer column, if nothing else in the row has a say in the answers.
    sole_answer: str | None


class Columns:
    """The columns of one file. `named` gives a role's column where the guess is wrong, or ""."""

    def __init__(self, named: Mapping[str, str] | None = None) -> None:
        self._named = {}
        for role, name in (named or {}).items():
            if role not in ROLES:
                raise UserError(f"{quote(role)} is no role. Choose from {', '.join(ROLES)}.")
            self._named[ROLES[role]] = name
        if self._named.get("end") and not self._named.get("offset"):
            raise UserError("the end of a span needs its start. Name both columns.")
        self._layouts: dict[tuple[tuple[str, ...], bool], _Layout] = {}
        #: Every name that was seen, with its role if it was used.
        self._uses: dict[str, str | None] = {}

    def roles(self, names: Iterable[str], passage_known: bool = False) -> Roles:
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
        return [name for name, use in self._uses.items() if use is None and name]

    def describe(self) -> str:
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

    def record(self, row: Row, passage: object = None) -> Record:
        """The record for a row that holds one question, within `passage` or along with its own."""
        key = (tuple(row), passage is not None)
        layout = self._layouts.get(key) or self._add_layout(*key)
        question_id, title, own_passage, question, is_impossible, features = layout.single
        get = row.get
        passage = get(own_passage) if passage is None else passage
        answers = get(layout.sole_answer) if layout.sole_answer else None
        unlabelled = None
        if type(answers) is not list:
            try:
                answers = self._answers(row, layout, passage)
            except Fault as fault:
                answers, unlabelled = None, str(fault)
        return Record(
            get(question_id),
            passage,
            get(question),
            get(title),
            answers,
            get(is_impossible),
            get(features),
            unlabelled=unlabelled,
        )

    def _add_layout(self, names: tuple[str, ...], passage_known: bool) -> _Layout:
        roles = dict(self.roles(names, passage_known))
        if passage_known:
            roles.pop("passage", None)
        self.note(names)
        for role in _SINGLE:
            self.note(roles.get(role, ())[:1], role)
        named = self._named.keys() & {"answers", "end"}
        adapters = [read for keys, read in ANSWER_ADAPTERS if not named and find_name(names, *keys)]
        others = adapters or "end" in named or roles.keys() & _BESIDE_ANSWERS
        answers = roles.get("answers", ())
        sole = answers[0] if len(answers) == 1 and not others else None
        self.note([sole] if sole else [], "answers")
        layout = self._layouts[names, passage_known] = _Layout(
            roles,
            tuple(roles.get(role, (None,))[0] for role in _SINGLE),
            adapters,
            sole,
        )
        return layout

    def _answers(self, row: Row, layout: _Layout, passage: object) -> object:
        for adapter in layout.adapters:
            if found := adapter(row, passage):
                self.note(found.names, "answers")
                return found.answers
        if self._named.get("end"):
            start, end = self._named["offset"], self._named["end"]
            return read_spans(row, layout.roles, passage, self.note, start, end)
        return read_answers(row, layout.roles, passage, self.note)


def find_columns(names: tuple[str, ...]) -> dict[str, str]:
    """Map each role that is present to the name that most likely holds it."""
    return {role: found[0] for role, found in find_roles(names).items()}


def row_record(row: Row, title: object = None) -> Record:
    """The record for a flat row, which holds one question along with its passage."""
    record = Columns().record(row)
    record.title = title if record.title is None else record.title
    return record
