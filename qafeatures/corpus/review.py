"""What annotation tools say about an answer: whether it was submitted, and what its span marks.

A question that is left with no answer by these rules is unlabelled, and never unanswerable.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from qafeatures.corpus.answers import UNFINISHED, Answer, parse_answers
from qafeatures.corpus.cells import unpack
from qafeatures.corpus.names import find_name, plain_name
from qafeatures.corpus.record import Fault, Record, quote

#: Beside one of these, an `answer` may be the annotator's verdict, as Prodigy writes it.
VERDICT_KEYS = ("spans", "taskhash", "inputhash", "viewid")
_ANSWER_TAG = re.compile(r"(gold|correct|short|true)?(ans|answer)s?(text|span)?\d*")
_OTHER_TAG = re.compile(
    "evidence|context|support|rationale|reason|question|distract|wrong|incorrect|plausible|hint"
    "|clue|sentence|passage|noanswer|unanswer"
)


def verdict(row: Mapping[str, object]) -> str | None:
    name = find_name(row, "answer")
    if name and row[name] in ("accept", "reject", "ignore") and find_name(row, *VERDICT_KEYS):
        return str(row[name])
    return None


def apply_status(row: Mapping[str, object], names: Iterable[str], answers: object) -> object:
    """The answers with the statuses that stand beside them. Raises `Fault` for a dropped row."""
    if (given := verdict(row)) and given != "accept":
        raise Fault(f"the annotator's verdict is {quote(given)}")
    for name in names if answers is not None else ():
        status, parsed = unpack(row[name]), parse_answers(answers)
        if isinstance(status, list) and len(status) == len(parsed):
            pairs = zip(parsed, status, strict=True)
            answers = [answer._replace(status=plain_name(str(each))) for answer, each in pairs]
        # A record that has one response and waits for another is "pending" too.
        elif plain_name(str(status)) == "pending" and any(each.text.strip() for each in parsed):
            continue
        elif isinstance(status, str) and plain_name(status) in UNFINISHED:
            raise Fault(
                f"its {quote(name)} is {quote(status)}; if that is not about the label, use "
                "`qafeatures convert --columns status=`"
            )
    return answers


def keep_reviewed(records: Sequence[Record]) -> None:
    """Drop the responses that were not submitted, and the spans that mark something else."""
    marked = [record for record in records if any(a.tag or a.status for a in _answers(record))]
    answers = [answer for record in marked for answer in _answers(record)]
    if any(answer.status in ("submitted", "discarded", "draft") for answer in answers):
        for record in records:
            if record.answers in ("", []):
                record.answers, record.unlabelled = None, "nobody has submitted a response"
    named = any(_is_answer_tag(answer.tag) for answer in answers)
    for record in marked:
        try:
            record.answers = _reviewed(_answers(record), named)
        except Fault as fault:
            record.answers, record.unlabelled = None, str(fault)


def _answers(record: Record) -> list[Answer]:
    """Answers with a tag or a status have been parsed by now."""
    answers = record.answers
    return answers if isinstance(answers, list) and answers and type(answers[0]) is Answer else []


def _is_answer_tag(tag: str) -> bool:
    return any(_ANSWER_TAG.fullmatch(plain_name(each)) for each in tag.split(","))


def _reviewed(answers: list[Answer], named: bool) -> list[Answer]:
    """`named` is whether the file has a tag that says "answer". If not, a lone tag means that."""
    submitted = [answer for answer in answers if answer.status not in UNFINISHED]
    if not submitted:
        raise Fault(f"no response was submitted: the status is {quote(answers[0].status)}")
    kept = [
        each
        for each in submitted
        if not each.tag
        or (_is_answer_tag(each.tag) if named else not _OTHER_TAG.search(plain_name(each.tag)))
    ]
    if not kept or (not named and len({each.tag for each in kept} - {""}) > 1):
        tags = sorted({each.tag for each in submitted} - {""})
        raise Fault(f"its spans mark {quote(tags)[1:-1]}; give the answer's span the label Answer")
    return kept
