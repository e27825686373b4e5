"""Reading predictions: the official id-to-answer object, or the predictor's JSON lines."""

import os
from pathlib import Path
from typing import NamedTuple

from qafeatures.corpus.ids import make_unique, parse_id
from qafeatures.corpus.record import Fault, quote
from qafeatures.corpus.source import decode_text, json_values, read_bytes
from qafeatures.errors import UserError

_LAYOUTS = 'Give {"ID": "ANSWER", ...}, or the file that `allennlp predict --output-file` writes'
#: The predictor's key, stock AllenNLP's and Hugging Face's.
_ANSWER_KEYS = ("answer", "best_span_str", "prediction_text")


class Prediction(NamedTuple):
    #: "" is an abstention, and None an error line.
    answer: str | None
    no_answer_probability: float | None = None


def read_predictions(path: str | os.PathLike[str]) -> dict[str, Prediction]:
    """The predictions by `str(id)`. Repeated ids get the suffixes that they get in a data file."""
    path = Path(path)
    found: list[tuple[object, Prediction]] = []
    for place, value in json_values(path, decode_text(path, read_bytes(path))):
        try:
            if isinstance(value, Fault):
                raise value
            if not place and isinstance(value, dict) and not _is_line(value):
                found += [(key, Prediction(_answer(key, text))) for key, text in value.items()]
            else:
                found += map(_parse_line, value if isinstance(value, list) else [value])
        except Fault as fault:
            where = f"{path}, {place}" if place else path
            raise UserError(f"{where}: {fault}. {_LAYOUTS}.") from None
    # An error line may have no id. Its question then counts as missing, which scores the same.
    named = [(str(key).strip(), prediction) for key, prediction in found if key is not None]
    names = make_unique([name for name, _ in named])
    return {name: prediction for name, (_, prediction) in zip(names, named, strict=True)}


def _is_line(value: dict[str, object]) -> bool:
    """Whether a file's only object is one line of predictions, and not a map from ids."""
    return "id" in value and any(key in value for key in ("error", *_ANSWER_KEYS))


def _parse_line(line: object) -> tuple[object, Prediction]:
    if not isinstance(line, dict):
        raise Fault(f"expected a JSON object, not {quote(line)}")
    question_id = parse_id(line.get("id"))
    if line.get("error"):
        return question_id, Prediction(None)
    key = next((key for key in _ANSWER_KEYS if key in line), None)
    if key is None:
        raise Fault('the line has neither "answer" nor "error"')
    if question_id is None:
        raise Fault(
            'the prediction has no "id" to match it to a question; give each input line one, '
            "or predict from the gold file with `--use-dataset-reader`"
        )
    probability = line.get("no_answer_probability")
    if probability is not None and not (
        isinstance(probability, int | float) and 0 <= probability <= 1
    ):
        raise Fault(f"no_answer_probability must be from 0 to 1, not {quote(probability)}")
    return question_id, Prediction(_answer(question_id, line[key]), probability)


def _answer(question_id: object, value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    raise Fault(f"the answer for {quote(question_id)} must be text, not {quote(value)}")
