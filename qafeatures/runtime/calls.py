"""The ways in which transformers' question-answering pipeline was called, and what it gave."""

from collections.abc import Iterable, Mapping
from typing import Any

from qafeatures.corpus.checking import check_question
from qafeatures.corpus.example import Fault
from qafeatures.errors import SetupError, UserError
from qafeatures.runtime.spans.lines import Line

#: The pipeline's keywords that have no work here. Answers are always whole words, and a reader has
#: its own windows and threads.
IGNORED = frozenset(
    {"align_to_words", "max_question_len", "max_seq_len", "doc_stride", "padding"}
    | {"batch_size", "num_workers", "device"}
)


class QuestionError(UserError, ValueError):
    """A question or its passage cannot be read."""


class ReaderWarning(UserWarning):
    """There is an answer, but something about its text should be known."""


def check_device(device: object) -> None:
    """Refuse any of the pipeline's devices but the CPU."""
    if str(device) not in ("None", "-1", "cpu"):
        raise SetupError(f"An exported reader runs on the CPU. Leave out device={device!r}.")


def check_ignored(keywords: Mapping[str, object]) -> None:
    """Refuse a call's extra keywords, unless the pipeline took them and they change nothing."""
    if unknown := keywords.keys() - IGNORED:
        raise TypeError(f"A reader takes no keyword {', '.join(sorted(unknown))}.")
    check_device(keywords.get("device"))


def checked_question(question: object) -> str:
    """The question's text, or a QuestionError that says why it cannot be asked."""
    try:
        return check_question(question)
    except Fault as fault:
        raise QuestionError(str(fault)) from None


def require_sound(errors: Iterable[str | None], many: bool) -> None:
    """Raise the first of `errors` that is not None. With `many`, name its place in the list."""
    for place, error in enumerate(errors):
        if error:
            raise QuestionError(f"Item {place} of the list: {error}" if many else error)


def requests_of(question: Any, context: Any, *more: Any) -> tuple[list[dict], bool]:
    """The input lines of a call with these positional arguments, and whether it wants a list."""
    if more or isinstance(context, Mapping) or _is_squad_example(context):
        question, context = [question, context, *more], None  # each argument is a whole request
    question, context = listed(question), listed(context)
    if context is not None:
        return _pairs(question, context)
    requests: list[dict] = []
    many = isinstance(question, list)
    for item in question if many else [question]:  # each has both
        if _is_squad_example(item):
            item = {"question": item.question_text, "context": item.context_text}
        if not isinstance(item, Mapping):
            raise QuestionError("Give both a question and a context.")
        columns = listed(item.get("question")), listed(item.get("context"))
        if any(isinstance(column, list) for column in columns):  # a batch of a data set
            requests, many = requests + _pairs(*columns)[0], True
        else:
            requests.append(dict(item))
    return requests, many


def _is_squad_example(item: object) -> bool:
    """Whether it has the shape of transformers' `SquadExample`."""
    return hasattr(item, "question_text")


def _pairs(question: Any, context: Any) -> tuple[list[dict], bool]:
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
    keys = "score", "start", "end", "answer", "confidence", "no_answer_probability"
    return {key: line[key] for key in keys}


def listed(value: object) -> Any:
    """A tuple, a generator or a table's column as a list, and anything else as it is."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(value)
    return value
