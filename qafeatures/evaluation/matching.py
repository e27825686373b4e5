"""Pairing a file's predictions with the gold questions, or refusing where the ids leave a doubt."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from unicodedata import normalize

from qafeatures.corpus import Example, fold
from qafeatures.corpus.answers import Answer
from qafeatures.corpus.labels import means_no_answer
from qafeatures.corpus.memory import Data, name_of
from qafeatures.corpus.record import quote
from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import Prediction, read_predictions

_FROM_GOLD = "predict from the gold file, with `allennlp predict --use-dataset-reader`"


class Matched(NamedTuple):
    #: By `str(id)`, for the labelled questions that have one.
    predictions: dict[str, Prediction]
    #: A line each on the missing, the failed and the stray ones.
    notes: list[str]


def match_predictions(
    examples: Sequence[Example],
    source: Data,
    columns: Mapping[str, str] | None = None,
) -> Matched:
    """`examples` are all of the gold file's, the unlabelled ones too."""
    path = name_of(source, "the predictions")
    given = read_predictions(source, columns, [example.id for example in examples])
    gold = {str(example.id): example for example in examples}
    for key, example in gold.items():
        if example.renamed and key not in given and (own := key.rpartition("#")[0]) in given:
            raise UserError(
                f"several gold questions have the id {quote(own)}, so its prediction in {path} "
                f"could belong to any of them. Give each its own id, or {_FROM_GOLD}."
            )
    labelled = [key for key, example in gold.items() if not example.unlabelled]
    found = {key: _as_gold_reads(given[key], gold[key]) for key in labelled if key in given}
    if not found:
        raise UserError(
            f"no prediction in {path} has an id from the labelled gold questions, such as "
            f"{quote(labelled[0])}. Use their ids, or {_FROM_GOLD}."
        )
    kinds = {
        f"questions with no prediction in {path} count as wrong": [
            key for key in labelled if key not in found
        ],
        f"error lines in {path} count as wrong": [
            key for key, line in found.items() if line.answer is None
        ],
        f"predictions in {path} for ids that the gold file lacks are ignored": [
            key for key in given if key not in gold
        ],
    }
    notes = [
        f"{kind}: {len(keys):,}, such as {quote(keys[0])}." for kind, keys in kinds.items() if keys
    ]
    return Matched(found, notes)


def _as_gold_reads(prediction: Prediction, example: Example) -> Prediction:
    """Words such as "N/A" abstain, unless the passage or a gold answer has them.

    Accents that an editor has saved in another Unicode form get the passage's.
    """
    text, passage = prediction.answer, example.passage
    if not text:
        return prediction
    is_marker = means_no_answer(Answer(text, None), passage)
    if is_marker and fold(text) not in map(fold, example.answer_texts):
        return prediction._replace(answer="")
    forms = (text, normalize("NFC", text), normalize("NFD", text))
    return prediction._replace(answer=next((form for form in forms if form in passage), text))
