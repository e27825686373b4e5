"""Reading questions from a file in any format, or from memory, and keeping the labelled ones."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from qafeatures.corpus import workbook
from qafeatures.corpus.annotation_tools import assign_numbered_spans, keep_reviewed
from qafeatures.corpus.answers import Answer, parse_answers
from qafeatures.corpus.cells import is_appended, is_blank
from qafeatures.corpus.checking import check_records, means_no_answer
from qafeatures.corpus.columns import Columns
from qafeatures.corpus.example import Example, Fault, Record, quote
from qafeatures.corpus.json_layouts import read_parquet, read_values
from qafeatures.corpus.rows import DoubtfulColumns
from qafeatures.corpus.sheets import REQUIRED, read_sheet
from qafeatures.corpus.source import (
    Data,
    as_json_value,
    collector_paused,
    decode_text,
    is_json,
    json_values,
    name_of,
    open_source,
)
from qafeatures.errors import UserError

_FORMATS = (
    "Give SQuAD JSON, JSON lines, Parquet, CSV, TSV or .xlsx; `qafeatures convert --columns` "
    "takes other names for the keys"
)
_COLUMNS = (
    "Give a row for each question, with a context, a question and an answer; name other columns as "
    'in columns={"passage": "story"}'
)
_HIDDEN = (
    "the answer is empty in every row, as when labels are hidden or not yet filled in; if no "
    "question has an answer, say so with is_impossible"
)

#: The names of the columns by role, where the guess is wrong.
ColumnNames = Columns | Mapping[str, str] | None


def read_examples(
    data: Data, columns: ColumnNames = None, sheet: str | None = None
) -> list[Example]:
    """Read every question of a file or a table, in order, the rejected ones included.

    Args:
        data: A path, a list of dicts, a DataFrame or a `datasets.Dataset`.
        columns: The column of each role whose name is not guessed, as in `{"passage": "story"}`.
        sheet: Which sheet of a workbook to read.

    Returns:
        One `Example` for each question. A fault in one question sets its `rejection`, and a fault
        in the whole file raises `UserError`.

    Example:
        >>> row = {"context": "Ann Lee rowed home.", "question": "Who rowed?", "answer": "Ann Lee"}
        >>> read_examples([row])[0].label
        (0, 7)
    """
    data = list(data) if isinstance(data, Iterator) else data
    with collector_paused():
        return _examples_in(data) or check_records(read_records(data, columns, sheet))


@dataclass(frozen=True)
class LabelledData:
    """The questions that a model can be judged on."""

    #: What messages call the data: its path, or "the data".
    name: str
    #: The questions that have a label, in order. Some may have a `rejection` or an `error`.
    examples: list[Example]
    #: Each of those as its source states it, which is what `writing.squad_text` takes.
    records: list[Record]
    #: Every question in order, the unlabelled ones too.
    all_examples: list[Example]
    #: A line that counts the unlabelled questions, if there are any.
    notes: list[str]


def read_labelled(
    data: Data | LabelledData, columns: ColumnNames = None, sheet: str | None = None
) -> LabelledData:
    """Read questions with their gold answers, and refuse data that has none.

    The arguments are those of `read_examples`. `LabelledData` is returned as it is.
    """
    if isinstance(data, LabelledData):
        return data
    data = list(data) if isinstance(data, Iterator) else data
    with collector_paused():
        records = read_records(data, columns, sheet)
        every = _examples_in(data)
        if len({str(each.id) for each in every if each.id is not None}) < len(records):
            every = check_records(records)  # which also gives each question an id of its own
    require_gold(every, name := name_of(data))
    examples, left_out = scorable(every)
    kept = [record for record, each in zip(records, every, strict=True) if not each.unlabelled]
    return LabelledData(name, examples, kept, every, [left_out] if left_out else [])


def read_records(data: Data, columns: ColumnNames = None, sheet: str | None = None) -> list[Record]:
    """The questions as their source states them, unchecked. See `read_examples`."""
    if examples := _examples_in(data):
        return list(map(_as_record, examples))
    path = name_of(data)
    columns = columns if isinstance(columns, Columns) else Columns(columns)
    advice = _FORMATS if isinstance(data, str | os.PathLike) else _COLUMNS
    records = []
    passages: dict[str, str] = {}
    try:
        for record in _records(data, columns, sheet):
            if isinstance(record.passage, str):  # rows repeat their passage, and one copy will do
                record.passage = passages.setdefault(record.passage, record.passage)
            records.append(record)
    except DoubtfulColumns as error:
        raise UserError(f"{path}: {error}") from None
    if not records:
        raise UserError(f"{path} holds no questions. {advice}.")
    first = records[0]
    if first.fault and all(record.fault for record in records):
        place = f"{path}, {first.id}" if isinstance(first.id, str) else path
        raise UserError(f"{place}: {first.fault}. No question could be read. {advice}.")
    if missing := columns.missing():
        raise UserError(
            f"{path} has no column or key {quote(missing[0])}. The unused ones are "
            f"{quote(columns.ignored())}."
        )
    assign_numbered_spans(records)
    keep_reviewed(records)
    _unlabel_if_hidden(records)
    return _merge_repeats(records)


def _examples_in(data: Data) -> list[Example]:
    """The examples, if `data` is what `read_examples` returned."""
    if isinstance(data, Sequence) and all(isinstance(each, Example) for each in data):
        return list(cast(Sequence[Example], data))
    return []


def _as_record(example: Example) -> Record:
    answers = [Answer(text, None) for text in example.answer_texts]
    if example.label:
        start, end = example.label
        answers.insert(0, Answer(example.passage[start:end], start))
    return Record(
        example.id,
        example.passage,
        example.question,
        example.document,
        None if example.unlabelled else answers,
        features={name: list(map(list, spans)) for name, spans in example.features.items()},
    )


def _records(data: Data, columns: Columns, sheet: str | None) -> Iterator[Record]:
    if isinstance(data, str | os.PathLike):
        return _file_records(Path(data), columns, sheet)
    name = name_of(data)
    if sheet is not None:
        raise UserError(f"{name} is not a workbook, so it has no sheets.")
    return read_values(name, [("", as_json_value(data, name))], columns)


def _file_records(path: Path, columns: Columns, sheet: str | None) -> Iterator[Record]:
    """The content tells the format, since a cached download has no extension."""
    with open_source(path) as source:
        if sheet is not None and not source.head.startswith(workbook.SIGNATURES):
            raise UserError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
        if source.is_json_lines():
            yield from read_values(path, source.json_lines(), columns)
            return
        content = source.read()
    if content.startswith(b"PAR1"):
        yield from read_parquet(path, content, columns)
    elif content.startswith(workbook.SIGNATURES):
        text = workbook.sheet_text(path, content, columns.header_roles, REQUIRED, sheet)
        yield from read_sheet(path, text, columns)
    else:
        text = decode_text(path, content)
        del content
        if is_json(path, text):
            yield from read_values(path, json_values(path, text), columns)
        else:
            yield from read_sheet(path, text, columns)


def _merge_repeats(records: list[Record]) -> list[Record]:
    """Rows with one id, passage and question are one question with several answers."""
    if len({str(record.id) for record in records}) == len(records):
        return records
    groups: dict[tuple[str, object, object], list[Record]] = defaultdict(list)
    for record in records:
        texts = isinstance(record.passage, str) and isinstance(record.question, str)
        if texts and not record.fault:
            name = "" if is_blank(record.id) else str(record.id).strip()
            rest = str(record.question).strip(), repr((record.is_impossible, record.features))
            groups[name, record.passage, rest].append(record)
    merged: set[int] = set()
    for (name, _, _), rows in groups.items():
        if not (labelled := [row for row in rows if row.answers is not None]):
            continue
        first, *others = labelled
        if name:  # such as another annotator's discarded response
            merged.update(id(row) for row in rows if row.answers is None)
        # With no id to say that they are one, identical rows stay as many as they are.
        if not others or not (name or any(other.answers != first.answers for other in others)):
            continue
        try:
            first.answers = [
                each for row in (first, *others) for each in parse_answers(row.answers)
            ]
        except Fault:
            continue
        merged.update(map(id, others))
    return [record for record in records if id(record) not in merged]


def _unlabel_if_hidden(records: Sequence[Record]) -> None:
    """Where none of several questions has an answer, an empty one does not mean unanswerable."""
    if not all(record.answers is None or _is_empty(record) for record in records):
        return
    empty = [each for each in records if each.answers is not None and is_blank(each.is_impossible)]
    if len(empty) > 1:
        for record in empty:
            record.answers, record.unlabelled = None, _HIDDEN


def _is_empty(record: Record) -> bool:
    """A blank, an empty list or a placeholder such as "?". An appended marker is a label."""
    passage = str(record.passage)
    try:
        answers = parse_answers(record.answers)
    except Fault:
        return False
    return all(
        means_no_answer(each, passage) and not is_appended(each.text, passage) for each in answers
    )


def scorable(examples: Sequence[Example]) -> tuple[list[Example], str | None]:
    """The questions that have a label, and a line that counts the others if there are any."""
    left_out = [example for example in examples if example.unlabelled]
    if not left_out:
        return list(examples), None
    return [example for example in examples if not example.unlabelled], (
        f"questions with no label are left out of the scores: {len(left_out):,} of "
        f"{len(examples):,}, such as {quote(left_out[0].id)}."
    )


def require_gold(examples: Sequence[Example], path: str | os.PathLike[str]) -> None:
    """Refuse an unlabelled file, on which a model that always abstains would score 100."""
    if examples and all(example.unlabelled for example in examples):
        raise UserError(
            f"{path} has no gold answers ({examples[0].id}: {examples[0].rejection}). "
            "Give the labelled file."
        )
