"""From one row to its records, once the roles of its columns are known."""

from collections.abc import Iterator, Mapping
from typing import Any

from qafeatures.corpus.adapters import ANSWER_ADAPTERS
from qafeatures.corpus.answer_columns import Note, Row, read_answers, read_spans
from qafeatures.corpus.answers import SQUAD_KEYS, parse_answers
from qafeatures.corpus.cells import is_blank, unpack
from qafeatures.corpus.names import Roles, find_name, plain_name
from qafeatures.corpus.questions import listed_question, numbered_id
from qafeatures.corpus.record import Fault, Record
from qafeatures.corpus.review import VERDICT_KEYS, apply_status
from qafeatures.corpus.tokens import as_tokens, joined_answer, tagged_answers

_SINGLE = ("id", "title", "passage", "question", "is_impossible", "features")
_BESIDE_ANSWERS = {"offset", "position", "metadata", "numbered"}


class Layout:
    """What holds for one question in every row with the same names.

    `named` holds the user's names by role, and `number` is that of a further question's columns.
    """

    def __init__(
        self,
        names: tuple[str, ...],
        roles: Roles,
        named: Mapping[str, str],
        note: Note,
        number: str,
    ) -> None:
        self._roles, self._note, self._number = roles, note, number
        self._single: tuple[Any, ...] = tuple(roles.get(role, ("",))[0] or None for role in _SINGLE)
        answers = roles.get("answers", ())
        is_typed = (answers or "numbered" in roles) and not named.get("end")
        #: The user's names for the ends of a span that has no text.
        self._span = None
        if not is_typed and (start := named.get("offset")):
            self._span = start, named.get("end") or start
        guess = not (self._span or number or "answers" in named)
        self._adapters = [
            read for keys, read in ANSWER_ADAPTERS if guess and find_name(names, *keys)
        ]
        beside = filter(None, (find_name(names, f"{plain_name(name)}status") for name in answers))
        self._statuses = (*beside, *roles.get("status", ()))
        self._reviewed = self._statuses or find_name(names, *VERDICT_KEYS)
        others = self._adapters or self._span or self._reviewed or roles.keys() & _BESIDE_ANSWERS
        #: The answer column, if nothing else in the row has a say in the answers.
        self._sole = answers[0] if len(answers) == 1 and not others else None
        for role in _SINGLE:
            note(roles.get(role, ())[:1], role)
        note(self._statuses, "status")
        note([self._sole] if self._sole else [], "answers")

    def records(self, row: Row, passage: object) -> Iterator[Record]:
        """The row's question, or each of those that it lists, within `passage` or with its own."""
        row_id, title, own, question, impossible, features = map(row.get, self._single)
        passage = own if passage is None else passage
        if self._number:
            if is_blank(question):
                return
            if self._number not in str(self._single[0]):
                row_id = numbered_id(row_id, self._number)
        record = Record(row_id, passage, question, title, None, impossible, features)
        if _is_prose(passage) and _is_prose(question):
            yield self._labelled(record, row)
            return
        tokens, asked = as_tokens(passage), as_tokens(question)
        record.passage = " ".join(tokens) if tokens else passage
        if tokens or asked:
            typed = self._roles.get("answers", ())
            row = {**row} | {name: joined_answer(row[name], record.passage) for name in typed}
        listed = unpack(question)
        if not asked and isinstance(listed, list) and listed and isinstance(listed[0], str):
            yield from self._listed(record, row, listed)
        else:
            record.question = " ".join(asked) if asked else question
            yield self._labelled(record, row, tokens)

    def _listed(self, whole: Record, row: Row, questions: list[object]) -> Iterator[Record]:
        ids, count = unpack(whole.id), len(questions)
        if not (isinstance(ids, list) and len(ids) == count):
            ids = [numbered_id(whole.id, n + 1) if count > 1 else whole.id for n in range(count)]
        for index, (own_id, question) in enumerate(zip(ids, questions, strict=True)):
            record = Record(own_id, whole.passage, question, whole.title, features=whole.features)
            try:
                own = listed_question(row, self._roles, index, count)
            except Fault as fault:
                record.unlabelled = str(fault)
                yield record
            else:
                record.is_impossible = next(
                    map(own.get, self._roles.get("is_impossible", ())), None
                )
                yield self._labelled(record, own)

    def _labelled(self, record: Record, row: Row, tokens: list[str] | None = None) -> Record:
        if self._sole and not tokens and _is_bare(answers := row[self._sole]):
            record.answers = answers
            return record
        try:
            answers = self._answers(row, record.passage, tokens)
            record.answers = (
                apply_status(row, self._statuses, answers) if self._reviewed else answers
            )
        except Fault as fault:
            record.unlabelled = str(fault)
        return record

    def _answers(self, row: Row, passage: object, tokens: list[str] | None) -> object:
        for adapter in self._adapters:
            if found := adapter(row, passage):
                self._note(found.names, "answers")
                return found.answers
        if self._span and tokens:
            raise Fault("the passage is a list of tokens, so give the answer's text and no offsets")
        if self._span:
            return read_spans(row, self._roles, passage, self._note, *self._span)
        if tokens and "answers" not in self._roles and (found := tagged_answers(row, tokens)):
            self._note(found.names, "answers")
            return found.answers
        answers = read_answers(row, self._roles, passage, self._note)
        if tokens and answers:
            return [answer._replace(doubtful=True) for answer in parse_answers(answers)]
        return answers


def _is_prose(value: object) -> bool:
    return isinstance(value, str) and not value.startswith(('["', "['"))


def _is_bare(answers: object) -> bool:
    """Whether this is a list with no tags or statuses, which can wait to be parsed."""
    return type(answers) is list and all(
        type(each) is not dict or each.keys() == SQUAD_KEYS for each in answers
    )
