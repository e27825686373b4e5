"""From a question's answers to its label and gold texts: the rules that every format shares."""

from typing import NamedTuple

from qafeatures.corpus.alignment import align, confirm_offset
from qafeatures.corpus.answers import Answer, parse_answers, parse_flag
from qafeatures.corpus.cells import is_appended, is_typed, looks_like_marker
from qafeatures.corpus.example import Fault, Record
from qafeatures.corpus.folding import Span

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
