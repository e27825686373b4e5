"""Turning a file's records into examples: the rules that every format shares."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from qafeatures.corpus import limits
from qafeatures.corpus.alignment import align
from qafeatures.corpus.answers import parse_answers, parse_flag
from qafeatures.corpus.example import Example
from qafeatures.corpus.folding import Span
from qafeatures.corpus.ids import content_id, make_unique, parse_id
from qafeatures.corpus.precomputed import Features, parse_features
from qafeatures.corpus.record import Fault, Record, quote


class _Gold(NamedTuple):
    texts: tuple[str, ...] = ()
    label: Span | None = None
    repaired: bool = False
    rejection: str | None = None


def check_text(name: str, value: object, limit: int) -> str:
    """Return a passage or a question that a model can read, or raise the `Fault`."""
    if value is None:
        raise Fault(f"the {name} is missing")
    if not isinstance(value, str):
        raise Fault(f"the {name} must be text, not {quote(value)}")
    if len(value) > limit:
        raise Fault(f"the {name} has {len(value):,} characters, over the limit of {limit:,}")
    if not value or value.isspace():
        raise Fault(f"the {name} is blank")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise Fault(
                f"the {name} is not valid Unicode: character {error.start} is a lone surrogate, "
                "such as half of an emoji"
            ) from None
    return value


def check_records(records: Iterable[Record]) -> list[Example]:
    """One example for each record, in order, with ids that differ even when compared as text."""
    checker = _Checker()
    examples = [checker.check(record) for record in records]
    names = [str(example.id) for example in examples]
    return [
        example if unique == name else replace(example, id=unique, renamed=True)
        for example, name, unique in zip(examples, names, make_unique(names), strict=True)
    ]


class _Checker:
    """Checks each passage, and the features that its questions share, only once."""

    def __init__(self) -> None:
        self._passages: dict[str, str] = {}
        self._shared: tuple[object, Features] = (None, {})

    def check(self, record: Record) -> Example:
        faults = [record.fault] if record.fault else []
        passage = question = ""
        features: Features = {}
        try:
            question_id = parse_id(record.id)
        except Fault:
            question_id = quote(record.id)
        try:
            passage = self._passage(record.passage)
            features = self._features(record, len(passage))
        except Fault as fault:
            faults.append(str(fault))
        try:
            question = check_text("question", record.question, limits.MAX_QUESTION_CHARACTERS)
        except Fault as fault:
            faults.append(str(fault))
        question = question.strip()
        if isinstance(question_id, str):
            question_id = question_id.strip()
        if question_id in (None, ""):
            question_id = content_id("q", passage, question)
        try:
            gold = _gold(record, passage, question)
        except Fault as fault:
            gold = _Gold(rejection=str(fault))
        error = faults[0] if faults else None
        return Example(
            id=question_id,
            passage=passage,
            question=question,
            document=_title(record.title) or content_id("passage", passage),
            answer_texts=gold.texts,
            label=None if error else gold.label,
            repaired=gold.repaired and not error,
            rejection=error or gold.rejection,
            error=error,
            features=features,
        )

    def _passage(self, value: object) -> str:
        if isinstance(value, str) and (known := self._passages.get(value)):
            return known
        passage = check_text("passage", value, limits.MAX_PASSAGE_CHARACTERS)
        self._passages[passage] = passage
        return passage

    def _features(self, record: Record, passage_length: int) -> Features:
        if record.passage_features is not self._shared[0]:
            parsed = parse_features(record.passage_features, passage_length)
            self._shared = (record.passage_features, parsed)
        if record.features is None:
            return self._shared[1]
        return self._shared[1] | parse_features(record.features, passage_length)


def _title(value: object) -> str:
    try:
        title = parse_id(value)
    except Fault:
        return quote(value)
    return "" if title is None else str(title).strip()


def _gold(record: Record, passage: str, question: str) -> _Gold:
    impossible = parse_flag(record.is_impossible)
    if record.answers is None and not impossible:
        raise Fault('there are no "answers"; an unanswerable question has an empty list')
    answers = [] if record.answers is None else parse_answers(record.answers)
    if all(not text.strip() and (impossible or offset == -1) for text, offset in answers):
        if impossible is False:
            raise Fault("is_impossible is false, but there is no answer")
        return _Gold()
    texts: dict[str, None] = {}
    label, repaired, rejection = None, False, None
    for text, offset in answers:
        try:
            # -1 is what `str.find` leaves behind: it says nothing about the place.
            span, moved = align(passage, text, None if offset == -1 else offset, question)
        except Fault as fault:
            rejection = rejection or str(fault)
            texts[text.strip()] = None
            continue
        # The passage's own spelling, since that is all a model can answer with.
        texts[passage[span[0] : span[1]]] = None
        if label is None:
            label, repaired = span, moved or offset == -1 or rejection is not None
    if impossible:
        return _Gold(tuple(texts), rejection="is_impossible is true, but there is an answer")
    return _Gold(tuple(texts), label, repaired, None if label else rejection)
