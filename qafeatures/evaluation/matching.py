"""Pairing predictions with the gold questions, or refusing where that leaves a doubt."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from unicodedata import normalize

from qafeatures.corpus import Example, LabelledData, fold
from qafeatures.corpus.alignment import has_words
from qafeatures.corpus.answers import Answer
from qafeatures.corpus.example import quote
from qafeatures.corpus.labels import means_no_answer
from qafeatures.corpus.memory import plain_value
from qafeatures.corpus.names import PREDICTION_OR_GOLD, find_roles, plain_name
from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import PREDICT_FROM_GOLD, Prediction, PredictionTable
from qafeatures.evaluation.squad import DEFAULT_SCORER

#: A column may be a copy of the gold answers if it equals them on this share of the questions.
#: That is less than all, since some labels may have been corrected after the copy was made.
_COPY_SHARE = 0.95
#: Another column may hold the model's answers if this share of its values could be answers.
_ANSWER_SHARE = 0.2
_LETTERS = re.compile(r"[^\W\d]{2}")
_TWO_WORDS = re.compile(r"[^\W\d]{2} [^\W\d]{2}")


def match_predictions(
    gold: LabelledData, table: PredictionTable
) -> tuple[list[Prediction], list[str]]:
    """The prediction for each of `gold.examples`, and notes on missing, failed and stray ones."""
    name, given = table.name, table.by_id
    for example in gold.all_examples:
        key = str(example.id)
        if example.renamed and key not in given and (own := key.rpartition("#")[0]) in given:
            raise UserError(
                f"several gold questions have the id {quote(own)}, so its prediction in {name} "
                f"could belong to any of them. Give each its own id, or {PREDICT_FROM_GOLD}."
            )
    labelled = {str(example.id): example for example in gold.examples}
    found = {key: _as_gold_reads(given[key], x) for key, x in labelled.items() if key in given}
    if not found:
        raise UserError(
            f"no prediction in {name} has an id from the labelled gold questions, such as "
            f"{quote(next(iter(labelled)))}. Use their ids, or {PREDICT_FROM_GOLD}."
        )
    known = {str(example.id) for example in gold.all_examples}
    kinds = {
        f"questions with no prediction in {name} count as wrong": [
            key for key in labelled if key not in found
        ],
        f"error lines in {name} count as wrong": [
            key for key, line in found.items() if line.answer is None
        ],
        f"predictions in {name} for ids that the gold data lacks are ignored": [
            key for key in given if key not in known
        ],
    }
    notes = [
        f"{kind}: {len(keys):,}, such as {quote(keys[0])}." for kind, keys in kinds.items() if keys
    ]
    if not table.names_answer:
        notes += _check_for_copied_gold(table, labelled)
    return [found.get(key, Prediction(None)) for key in labelled], notes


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
    if text.isascii():
        return prediction
    forms = (text, normalize("NFC", text), normalize("NFD", text))
    return prediction._replace(answer=next((form for form in forms if form in passage), text))


def _check_for_copied_gold(table: PredictionTable, labelled: Mapping[str, Example]) -> list[str]:
    """Refuse a results file whose `answer` repeats the gold answer beside the model's own.

    The model's column may have any name, so it is known by its values. If no column looks like it,
    this gives a note, as long as there is any other text that it could be.
    """
    rows = [
        (labelled[key], table.by_id[key].answer, column, line)
        for key, (column, line) in table.lines.items()
        if key in labelled and labelled[key].answer_texts
        if plain_name(column) in PREDICTION_OR_GOLD
    ]
    if all(_is_output_line(line, column) for _, _, column, line in rows):
        return []
    copies = len(rows)
    for example, answer, _, _ in rows:
        copies -= not DEFAULT_SCORER(answer, example).exact
        if copies < _COPY_SHARE * len(rows):
            return []
    # For each other column: how many of its values could be answers, and how many are right.
    plausible: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for example, _, column, line in rows:
        for other, text in _other_texts(line, column):
            scores = DEFAULT_SCORER(text, example)
            if scores.f1 or _LETTERS.search(text):  # not an offset, a time or a probability
                plausible[other] += _could_be_answer(text, example)
                right[other] += bool(scores.exact)
    # A column that is right as often gives the same score, or is itself the copy.
    others = [other for other in plausible if right[other] < copies]
    if not others:
        return []
    column = rows[0][2]
    copied = (
        f"{quote(column)} in {table.name} equals the gold answer on {copies:,} of "
        f"{len(rows):,} questions, so it may be a copy of it"
    )
    if not (rivals := [other for other in others if plausible[other] >= _ANSWER_SHARE * len(rows)]):
        return [f"{copied}. If so, name the model's column with {table.naming(answer='NAME')}."]
    rival = max(rivals, key=lambda other: (right[other], plausible[other]))
    raise UserError(
        f"{copied}, and {quote(rival)} may hold the model's answers. Say which to score, with "
        f"{table.naming(answer=rival)} or {table.naming(answer=column)}."
    )


def _is_output_line(line: Mapping[str, object], column: str) -> bool:
    """Whether one of our own readers wrote the answer, which it does under two keys."""
    answer = line[column]
    return isinstance(answer, str) and answer == line.get("best_span_str")


def _other_texts(line: Mapping[str, object], column: str) -> Iterator[tuple[str, str]]:
    """Each text in the line with its dotted name, but for the answer and what was asked."""
    roles = find_roles(tuple(line))
    asked = (
        name for role in ("id", "title", "passage", "question") for name in roles.get(role, ())
    )
    skipped = {column, "top_answers", *(name for name in asked if plain_name(name) != "text")}
    for name, value in line.items():
        if name not in skipped:
            yield from _texts_in(str(name), plain_value(value))


def _texts_in(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _texts_in(f"{name}.{key}", member)
    elif isinstance(value, list) and value:
        yield from _texts_in(f"{name}.0", value[0])
    elif type(value) in (str, int, float) and value != "":
        yield name, str(value)


def _could_be_answer(text: str, example: Example) -> bool:
    """Whether this shares a word with the gold answer, stands in the passage, or is a phrase.

    Of a prompt, or of a reply that repeats its prompt, only the rest is compared.
    """
    rest = text.replace(example.passage, "").replace(example.question, "")
    if DEFAULT_SCORER(rest, example).f1:
        return True
    if rest != text or text == example.document:
        return False
    return has_words(example.passage, text) or bool(_TWO_WORDS.search(text))
