"""The names under which users keep each field, as a sheet's columns or a row's keys."""

import re
from collections.abc import Mapping
from functools import lru_cache

from qafeatures.corpus.record import Record

#: For each field, its names from the most to the least telling.
_NAMES = {
    "id": ("id", "qid", "questionid", "qasid", "exampleid", "uid"),
    "title": ("title", "documenttitle", "articletitle", "documentid", "docid"),
    "passage": ("context", "passage", "paragraph", "contexts", "passages", "document", "text"),
    "question": ("question", "questions", "questiontext", "query"),
    "answers": (
        "answers",
        "answer",
        "answertext",
        "answerstext",
        "goldanswer",
        "answer1",
        "correctanswer",
        "expectedanswer",
        "groundtruth",
    ),
    "offset": (
        "answerstart",
        "answersanswerstart",
        "answerstarts",
        "answeroffset",
        "startchar",
        "start",
        "offset",
    ),
    "is_impossible": ("isimpossible", "impossible", "unanswerable"),
    "features": ("features",),
}


@lru_cache(maxsize=256)
def plain_name(name: str) -> str:
    """`Answer Start`, `answer_start` and `answerStart (chars)` all give `answerstart`."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name[:100].casefold())


@lru_cache(maxsize=64)
def find_columns(names: tuple[str, ...]) -> dict[str, str]:
    """Map each field that is present to the name that holds it."""
    present = {plain_name(name): name for name in reversed(names)}
    return {
        field: present[found]
        for field, known in _NAMES.items()
        if (found := next((name for name in known if name in present), None))
    }


def row_record(row: Mapping[str, object], title: object = None) -> Record:
    """The record for a flat row, which holds one question along with its passage."""
    fields = {field: row[name] for field, name in find_columns(tuple(row)).items()}
    answers = fields.get("answers")
    if "offset" in fields and answers is not None:
        bare = answers if isinstance(answers, list) else [answers]
        if not any(isinstance(answer, dict) for answer in bare):
            answers = {"text": answers, "answer_start": fields["offset"]}
    return Record(
        id=fields.get("id"),
        passage=fields.get("passage"),
        question=fields.get("question"),
        title=fields.get("title", title),
        answers=answers,
        is_impossible=fields.get("is_impossible"),
        features=fields.get("features"),
    )
