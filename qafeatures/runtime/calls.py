"""The ways in which transformers' question-answering pipeline was called, and what it gave."""

from collections.abc import Iterable, Mapping
from typing import Any

from qafeatures.errors import UserError
from qafeatures.runtime.spans.lines import Line


class QuestionError(UserError, ValueError):
    """A question or its passage cannot be read."""


def requests_of(question: object, context: object) -> tuple[list[dict], bool]:
    """The input lines of a call, and whether it asked for a list."""
    if isinstance(question, Mapping) and isinstance(_listed(question.get("question")), list):
        question, context = question["question"], question.get("context")  # a batch of a data set
    question, context = _listed(question), _listed(context)
    if context is None:  # the first argument has both
        items = question if isinstance(question, list) else [question]
        if not all(isinstance(item, Mapping) for item in items):
            raise QuestionError("Give both a question and a context.")
        return [dict(item) for item in items], isinstance(question, list)
    counts = {len(each) for each in (question, context) if isinstance(each, list)}
    if len(counts) > 1:
        raise QuestionError("Give as many questions as contexts, or only one of either.")
    count = min(counts, default=1)
    columns = (each if isinstance(each, list) else [each] * count for each in (question, context))
    pairs = zip(*columns, strict=True)
    return [{"question": asked, "context": passage} for asked, passage in pairs], bool(counts)


def result_of(line: Line, top_k: int) -> Line | list[Line]:
    """The answer or, with a `top_k` above 1, a list of them."""
    return _best(line) if top_k == 1 else ranked(line, top_k)


def ranked(line: Line, top_k: int) -> list[Line]:
    """The likeliest answers. If the reader abstained, that comes first."""
    spans = [_best(line) | span for span in line["top_answers"]]
    return (spans if line["answer"] else [_best(line), *spans])[:top_k]


def _best(line: Line) -> Line:
    return {key: line[key] for key in ("score", "start", "end", "answer", "no_answer_probability")}


def _listed(value: object) -> Any:
    """A tuple, a generator or a column of a table counts as a list."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(value)
    return value
