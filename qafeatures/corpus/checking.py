"""Turning records into examples, and counting what training can use.

These rules, such as which answer becomes the label, are the same for every format.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from qafeatures.corpus import limits
from qafeatures.corpus.alignment import align, confirm_offset
from qafeatures.corpus.answers import Answer, parse_answers, parse_flag
from qafeatures.corpus.cells import is_appended, is_typed, looks_like_marker
from qafeatures.corpus.example import (
    Example,
    Fault,
    QuestionId,
    Record,
    content_id,
    make_unique,
    parse_id,
    quote,
)
from qafeatures.corpus.folding import Span
from qafeatures.corpus.precomputed import Features, parse_features

_UNLABELLED = 'no column or key is named "answers"; an unanswerable question has it empty'


class Gold(NamedTuple):
    """A question's gold answers, under the names that `Example` describes."""

    texts: tuple[str, ...] = ()
    label: Span | None = None
    repaired: bool = False
    rejection: str | None = None


_UNANSWERABLE = Gold()


def find_gold(record: Record, passage: str, question: str) -> Gold:
    """The record's gold texts, and the span of the first answer that can be placed.

    Raises `Fault` if the record has no answer and is not marked as unanswerable either.
    """
    if gold := _plain_gold(record, passage):
        return gold
    impossible = parse_flag(record.is_impossible)
    if record.answers is None and not impossible:
        raise Fault(record.unlabelled or _UNLABELLED)
    given = [] if record.answers is None else parse_answers(record.answers)
    answers = [answer for answer in given if not means_no_answer(answer, passage)]
    if not answers or (impossible and not any(each.text.strip() for each in answers)):
        if impossible is False:
            raise Fault("is_impossible is false, but there is no answer")
        guessed = any(each.text.strip() and not is_appended(each.text, passage) for each in given)
        return Gold(repaired=guessed and not impossible)
    texts: dict[str, None] = {}
    label, repaired, rejection = None, False, None
    for answer in answers:
        if label and answer.spelling:
            texts[answer.text.strip()] = None
            continue
        try:
            span, moved = place(answer, passage, question)
        except Fault as fault:
            rejection = rejection or str(fault)
            texts[answer.text.strip()] = None
            continue
        # The passage's own spelling, since that is all a model can answer with.
        texts[passage[span[0] : span[1]]] = None
        if label is None:
            label, repaired = span, moved or rejection is not None
    if impossible:
        return Gold(tuple(texts), rejection="is_impossible is true, but there is an answer")
    return Gold(tuple(texts), label, repaired, None if label else rejection)


def means_no_answer(answer: Answer, passage: str) -> bool:
    """Whether this answer is blank, or is a marker such as "N/A" that the passage does not have."""
    text, offset = answer.text, answer.offset
    if answer.doubtful and (offset or 0) <= 0:  # token 0 stands for none
        offset = None
    if not text.strip():  # an offset beside no text shows that an answer was lost
        return offset in (None, -1)
    return looks_like_marker(text) and (
        is_appended(text, passage) or is_typed(text, offset, passage)
    )


def place(answer: Answer, passage: str, question: str) -> tuple[Span, bool]:
    """The answer's span, and whether it was repaired."""
    text, offset = answer.text, answer.offset
    if answer.doubtful and offset is not None:
        offset = confirm_offset(passage, text, offset)
    return align(passage, text, offset, question)


def _plain_gold(record: Record, passage: str) -> Gold | None:
    """A short cut for nearly every training question: none, or one clean answer at its offset."""
    answers = record.answers
    if record.is_impossible is True and answers == []:
        return _UNANSWERABLE
    if record.is_impossible or not isinstance(answers, list) or len(answers) != 1:
        return None
    if not isinstance(answers[0], dict):
        return None
    text, start = answers[0].get("text"), answers[0].get("answer_start")
    if not isinstance(text, str) or type(start) is not int or start < 0:
        return None
    clean = text and text == text.strip() and not looks_like_marker(text)
    if clean and passage.startswith(text, start):
        return Gold((text,), (start, start + len(text)))
    return None


def check_passage(value: object) -> str:
    """Return the passage untouched, since offsets count into it, or raise the `Fault`."""
    return _check_text("passage", value, limits.MAX_PASSAGE_CHARACTERS)


def check_question(value: object) -> str:
    """Return the question without white space at its ends, or raise the `Fault`."""
    # One of SQuAD's own questions comes with 25,000 spaces.
    value = value.strip() if isinstance(value, str) else value
    return _check_text("question", value, limits.MAX_QUESTION_CHARACTERS)


def _check_text(name: str, value: object, limit: int) -> str:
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
            question = check_question(record.question)
        except Fault as fault:
            faults.append(str(fault))
        try:
            gold = find_gold(record, passage, question)
        except Fault as fault:
            gold = Gold(rejection=str(fault))
        error = faults[0] if faults else None
        rejection = error or gold.rejection
        if isinstance(question_id, str):
            question_id = question_id.strip()
        if question_id is None or question_id == "":
            question_id = content_id("q", passage, question)
            if rejection and (question or passage):  # the user cannot search for this id
                rejection += f" (in the row with {quote(question or passage)})"
        document = _title(record.title) or content_id("passage", passage)
        texts, label, repaired, _ = gold
        if error:
            label, repaired = None, False
        asks_nothing = isinstance(record.question, str) and not record.question.strip()
        return Example(
            question_id,
            passage,
            question,
            document,
            texts,
            label,
            repaired,
            rejection,
            error,
            features,
            unlabelled=asks_nothing or (bool(gold.rejection) and not any(texts)),
        )

    def _passage(self, value: object) -> str:
        if isinstance(value, str) and (known := self._passages.get(value)):
            return known
        passage = check_passage(value)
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
    if isinstance(value, str) and value.isascii():
        return value.strip()
    try:
        title = parse_id(value)
    except Fault:
        return quote(value)
    return "" if title is None else str(title).strip()


class Rejection(NamedTuple):
    """A question that training leaves out, and why."""

    id: QuestionId
    reason: str


@dataclass(frozen=True)
class Summary:
    """What training would use, repair and reject in a file."""

    questions: int
    usable: int
    #: These two count among the usable questions.
    unanswerable: int
    repaired: int
    rejected: tuple[Rejection, ...]
    #: The new ids of the questions that repeated an earlier one's.
    renamed: tuple[QuestionId, ...] = ()

    def describe(self, shown: int = 5) -> str:
        """The counts, and the first `shown` rejections."""
        lines = [
            f"{self.questions:,} question{'' if self.questions == 1 else 's'}: "
            f"{self.usable:,} usable ({self.unanswerable:,} unanswerable, "
            f"{self.repaired:,} repaired), {len(self.rejected):,} rejected"
        ]
        lines += [f"  {rejection.id}: {rejection.reason}" for rejection in self.rejected[:shown]]
        if len(self.rejected) > shown:
            lines.append(
                f"  and {len(self.rejected) - shown:,} more: "
                "`qafeatures check FILE --json` lists them all"
            )
        if self.renamed:
            lines.append(
                f"Repeated ids: {len(self.renamed):,}, kept under new ids such as {self.renamed[0]}"
            )
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        """The counts and every rejection, as `qafeatures check --json` prints them."""
        return {
            "questions": self.questions,
            "usable": self.usable,
            "unanswerable": self.unanswerable,
            "repaired": self.repaired,
            "rejected": [rejection._asdict() for rejection in self.rejected],
        }


def summarize(examples: Iterable[Example]) -> Summary:
    """Count the usable, repaired and rejected examples."""
    examples = list(examples)
    usable = [example for example in examples if not (example.rejection or example.error)]
    return Summary(
        questions=len(examples),
        usable=len(usable),
        unanswerable=sum(example.label is None for example in usable),
        repaired=sum(example.repaired for example in usable),
        rejected=tuple(
            Rejection(example.id, reason)
            for example in examples
            if (reason := example.rejection or example.error)
        ),
        renamed=tuple(example.id for example in examples if example.renamed),
    )
