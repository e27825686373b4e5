"""Answers as annotation tools export them, which the table of names alone cannot explain.

Label Studio, doccano, Prodigy and MRQA each have an adapter. It takes a row and its passage, and
returns None for a row that is not its tool's.

These tools and Argilla also say whether an answer was submitted, and what its span marks. A
question that loses all its answers for such a reason is unlabelled, and never unanswerable.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from qafeatures.corpus.answers import UNFINISHED, Answer, cut_answer, parse_answers, tag_of
from qafeatures.corpus.cells import is_blank, unpack
from qafeatures.corpus.example import Fault, Record, quote
from qafeatures.corpus.names import find_name, find_roles, plain_name

_LABEL_STUDIO_KEYS = ("annotations", "completions")
_ON_THE_QUESTION = Answer("", None, tag="words of the question")
_DOCCANO_KEYS = ("label", "labels", "entities", "annotations")
_UNSCORED = re.compile(r"\b(?:an?|the)\b|[\W_]")
#: Beside one of these, an `answer` may be the annotator's verdict, as Prodigy writes it.
VERDICT_KEYS = ("spans", "taskhash", "inputhash", "viewid")
_ANSWER_TAG = re.compile(r"(gold|correct|short|true)?(ans|answer)s?(text|span)?\d*")
#: The plain name of a field or a tag that says which of a task's questions it answers.
_NUMBERED = re.compile(r"(?:answer|ans|a|label|span|question|q)s?(?:text|span)?(\d+)")
_OTHER_TAG = re.compile(
    "evidence|context|support|rationale|reason|question|distract|wrong|incorrect|plausible|hint"
    "|clue|sentence|passage|noanswer|unanswer"
)


class Found(NamedTuple):
    """The answers that an adapter found in a row, and the names of the columns that held them."""

    answers: object
    names: tuple[str, ...]


def _lower_keys(value: Any) -> Any:
    """A tool's nested objects with their keys in lower case, as its adapter matches them."""
    if isinstance(value, dict):
        return {str(key).lower(): _lower_keys(each) for key, each in value.items()}
    return list(map(_lower_keys, value)) if isinstance(value, list) else value


def flatten_label_studio_task(task: Mapping[str, Any]) -> dict[str, Any] | None:
    """A task of the full export as one row. An id among its data wins over the task's own."""
    data, annotations = find_name(task, "data"), find_name(task, *_LABEL_STUDIO_KEYS)
    if not (data and annotations and isinstance(task[data], dict)):
        return None
    row = {**task[data], annotations: task[annotations]}
    if "id" not in find_roles(tuple(row)) and (task_id := find_name(task, "id")):
        row[task_id] = task[task_id]
    return row


def _label_studio_answers(row: Mapping[str, Any], passage: object) -> Found | None:
    """The full export nests a task's annotations. The others have a column for each field."""
    full, annotation = find_name(row, *_LABEL_STUDIO_KEYS), find_name(row, "annotationid")
    if full and (results := _results(_lower_keys(row[full]))) is not None:
        annotated, regions, columns = bool(results), list(_regions(results)), [full]
    elif annotation and find_name(row, "annotator"):
        annotated, regions = not is_blank(row[annotation]), list(_span_columns(row))
        columns = [*dict.fromkeys(field for field, _ in regions)]
    else:
        return None
    roles = find_roles(tuple(row))
    question = row[roles["question"][0]] if "question" in roles else ""
    found = [
        answer._replace(field=field)
        for field, region in regions
        for answer in _region_answers(region, passage, question)
    ]
    if found:
        return Found(found, tuple(columns))
    typed = (*roles.get("answers", ()), *roles.get("numbered", ()))
    if not all(is_blank(row[name]) for name in typed):
        return None
    if not annotated:
        raise Fault("the task was never annotated, or was skipped")
    return Found("", tuple(columns) or typed)


def _results(annotations: object) -> list[object] | None:
    """The result of each annotation that was submitted."""
    if not isinstance(annotations, list):
        return None
    if not all(isinstance(each, dict) and "result" in each for each in annotations):
        return None
    return [each["result"] for each in annotations if not each.get("was_cancelled")]


def _regions(results: list[object]) -> Iterator[tuple[str, object]]:
    """Each marked span, and each text typed into a field that is named as an answer, by field."""
    for result in results:
        for region in result if isinstance(result, list) else ():
            if not (isinstance(region, dict) and isinstance(value := region.get("value"), dict)):
                continue
            field, marked_in = str(region.get("from_name", "")), str(region.get("to_name", ""))
            if "start" in value:
                yield field, _ON_THE_QUESTION if "question" in find_roles((marked_in,)) else value
            elif "text" in value and find_roles((field,)).keys() & {"answers", "numbered"}:
                yield field, value


def _span_columns(row: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    """Each span with its column, which has whatever name the project's form gave the field."""
    for field, cell in row.items():
        match _lower_keys(unpack(cell)):
            case [{"start": _, "end": _, "labels": _}, *_] as spans:
                yield from ((field, span) for span in spans)


def _region_answers(span: Any, passage: object, question: object) -> list[Answer]:
    match span:
        case {"start": int(start), "text": str(text)} if str(question).startswith(text, start):
            if not str(passage).startswith(text, start):
                return [_ON_THE_QUESTION]
        case dict() if span.get("text") is None:  # a project may be set to save no text
            answer = cut_answer(passage, span.get("start"), span.get("end"))
            return [answer._replace(tag=tag_of(span))]
    return parse_answers(span)


def _span_answers(row: Mapping[str, Any], passage: object) -> Found | None:
    """doccano and Prodigy give spans with no text, as `[start, end, label]` or as objects."""
    if _verdict(row):
        return _prodigy(row, passage)
    key, roles = find_name(row, *_DOCCANO_KEYS), find_roles(tuple(row))
    # Beside an answer column, such spans are something else, such as the passage's entities.
    if key is None or not find_name(row, "text") or roles.keys() & {"answers", "numbered"}:
        return None
    found = _cut(row[key], passage, "start_offset", "end_offset")
    return None if found is None else Found(found, (key,))


def _prodigy(row: Mapping[str, Any], passage: object) -> Found:
    key, view = find_name(row, "spans"), find_name(row, "viewid")
    if key and (found := _cut(row[key], passage, "start", "end")) is not None:
        return Found(found, (key,))
    if not key and view and row[view] in ("ner_manual", "spans_manual"):
        return Found([], ())
    raise Fault(
        '"answer" is the annotator\'s verdict, and no "spans" give the label; name its key, as in '
        "`qafeatures convert --columns answer=NAME`"
    )


def _cut(cell: object, passage: object, start: str, end: str) -> list[Answer] | None:
    spans = _lower_keys(unpack(cell))
    if not isinstance(spans, list):
        return None
    found = []
    for span in spans:
        match span:
            case [first, stop, str(tag)]:
                found.append(cut_answer(passage, first, stop)._replace(tag=tag))
            case dict() if start in span and end in span:
                found.append(cut_answer(passage, span[start], span[end])._replace(tag=tag_of(span)))
            case _:
                return None
    return found


def _mrqa_answers(row: Mapping[str, Any], passage: object) -> Found | None:
    """`detected_answers` holds spans whose ends are inclusive, and `answers` more spellings."""
    key, others = find_name(row, "detectedanswers"), find_name(row, "answers")
    if key is None or (not row[key] and others):
        return None
    detected = _lower_keys(row[key])
    match detected:
        case {"text": [*texts], "char_spans": [*spans]}:  # Hugging Face's copy turns it inside out
            detected = [
                {"text": text, "char_spans": _pairs(span)}
                for text, span in zip(texts, spans, strict=False)
            ]
    if not isinstance(detected, list):
        return Found(detected, (key,))
    found = [answer for each in detected for answer in _at_first_span(each, passage)]
    if others and isinstance(row[others], list):
        found += [answer._replace(spelling=True) for answer in parse_answers(row[others])]
    return Found(found, (key, others) if others else (key,))


def _pairs(span: object) -> list[list[object]]:
    match span:
        case {"start": [start, *_], "end": [end, *_]}:
            return [[start, end]]
    return []


def _at_first_span(detected: object, passage: object) -> list[Answer]:
    match detected:
        case {"text": str(text), "char_spans": [[int(start), int(end)], *_]}:
            marked = passage[start : end + 1] if isinstance(passage, str) and start >= 0 else ""
            # A span with other words in it has drifted, and the text is the better evidence.
            agrees = _UNSCORED.sub("", marked.lower()) == _UNSCORED.sub("", text.lower())
            detected = {"text": marked if marked and agrees else text, "answer_start": start}
    return parse_answers(detected)


def _verdict(row: Mapping[str, object]) -> str | None:
    """Prodigy's "accept", "reject" or "ignore", if that is what the row's `answer` holds."""
    name = find_name(row, "answer")
    if name and row[name] in ("accept", "reject", "ignore") and find_name(row, *VERDICT_KEYS):
        return str(row[name])
    return None


def apply_status(row: Mapping[str, object], names: Iterable[str], answers: object) -> object:
    """The answers with the statuses that stand beside them. Raises `Fault` for a dropped row."""
    if (given := _verdict(row)) and given != "accept":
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


def assign_numbered_spans(records: Sequence[Record]) -> None:
    """Where a task asks several questions, leave each with the spans that have its number.

    The number is in the span's field or tag, as in `answer2`. A span with none is the first
    question's. A later question with no span is unanswerable only if some task has a span for it.
    """
    shared = [record for record in records if record.number_in_task]
    marked = {"1"} | {_number(answer) for record in shared for answer in _parsed_answers(record)}
    for record in shared:
        if (number := record.number_in_task) in marked:
            record.answers = [x for x in _parsed_answers(record) if _number(x) == number] or ""
        else:
            record.answers = None
            record.unlabelled = f"no span in the file has a field or a label such as answer{number}"


def _number(answer: Answer) -> str:
    numbered = (_NUMBERED.fullmatch(plain_name(name)) for name in (answer.field, answer.tag))
    return next((found[1] for found in numbered if found), "1")


def keep_reviewed(records: Sequence[Record]) -> None:
    """Drop the responses that were not submitted, and the spans that mark something else."""
    marked = [
        record for record in records if any(a.tag or a.status for a in _parsed_answers(record))
    ]
    answers = [answer for record in marked for answer in _parsed_answers(record)]
    if any(answer.status in ("submitted", "discarded", "draft") for answer in answers):
        for record in records:
            if record.answers in ("", []):
                record.answers, record.unlabelled = None, "nobody has submitted a response"
    named = any(_is_answer_tag(answer.tag) for answer in answers)
    for record in marked:
        try:
            record.answers = _reviewed(_parsed_answers(record), named)
        except Fault as fault:
            record.answers, record.unlabelled = None, str(fault)


def _parsed_answers(record: Record) -> list[Answer]:
    """The record's answers if they have been parsed, as all with a tag or a status have been."""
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


#: Each adapter, after the plain names of which its tool's rows have at least one.
ADAPTERS = (
    (("detectedanswers",), _mrqa_answers),
    ((*_LABEL_STUDIO_KEYS, "annotationid"), _label_studio_answers),
    ((*_DOCCANO_KEYS, *VERDICT_KEYS), _span_answers),
)
