"""Laying questions out as SQuAD JSON, so that reading them back gives the same labels."""

import json
from collections.abc import Sequence
from typing import Any

from qafeatures.corpus.answers import Answer, parse_answers
from qafeatures.corpus.checking import means_no_answer, place
from qafeatures.corpus.example import Example, Fault, Record
from qafeatures.corpus.precomputed import parse_features


def squad_text(questions: Sequence[tuple[Record, Example]], mark: str, note: str) -> str:
    """SQuAD JSON for the questions, with `{mark: note}` as its first key.

    That key says which command wrote the file, and from what.
    """
    return json.dumps({mark: note, **squad_layout(questions)}, default=str) + "\n"


def squad_layout(questions: Sequence[tuple[Record, Example]]) -> dict[str, Any]:
    """The questions as SQuAD nests them. Offsets are repaired, and faulty values kept as given."""
    unanswerable = any(e.label is None and not e.rejection for _, e in questions)
    articles: dict[str, dict[object, dict[str, Any]]] = {}
    for record, example in questions:
        paragraphs = articles.setdefault(example.document, {})
        key = (example.passage or id(record.passage), id(record.passage_features))
        if key not in paragraphs:
            paragraphs[key] = {"context": record.passage, "qas": []}
            if record.passage_features is not None:
                paragraphs[key]["features"] = record.passage_features
        paragraphs[key]["qas"].append(_question(record, example, unanswerable))
    return {
        "version": "v2.0" if unanswerable else "1.1",
        "data": [
            {"title": title, "paragraphs": list(paragraphs.values())}
            for title, paragraphs in articles.items()
        ],
    }


def _question(record: Record, example: Example, flagged: bool) -> dict[str, Any]:
    qa = {"id": example.id, "question": record.question}
    if record.answers is not None or not example.rejection:
        qa["answers"] = _answers(record, example)
    if example.rejection:
        if record.is_impossible is not None:
            qa["is_impossible"] = record.is_impossible
    elif flagged:
        qa["is_impossible"] = example.label is None
    features = record.features
    if not example.error:
        features = parse_features(features, len(example.passage))
    if features not in (None, {}):
        qa["features"] = features
    return qa


def _answers(record: Record, example: Example) -> object:
    if example.label is None and not example.rejection:
        return []
    try:
        answers = parse_answers(record.answers)
    except Fault:
        return record.answers
    return [
        _answer(each, example) for each in answers if not means_no_answer(each, example.passage)
    ]


def _answer(answer: Answer, example: Example) -> dict[str, object]:
    try:
        (start, end), _ = place(answer, example.passage, example.question)
    except Fault:
        offset = None if answer.doubtful else answer.offset
        return {"text": answer.text, "answer_start": offset}
    return {"text": example.passage[start:end], "answer_start": start}
