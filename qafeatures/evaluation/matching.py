"""Pairing predictions with the gold questions, or refusing where that leaves a doubt."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from unicodedata import normalize

from qafeatures.corpus import Example, LabelledData, fold
from qafeatures.corpus.alignment import has_words
from qafeatures.corpus.answers import Answer
from qafeatures.corpus.checking import means_no_answer
from qafeatures.corpus.example import quote
from qafeatures.corpus.names import PREDICTION_OR_GOLD, find_roles, plain_name
from qafeatures.corpus.source import plain_value
from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import PREDICT_FROM_GOLD, Prediction, PredictionTable
from qafeatures.evaluation.squad import DEFAULT_SCORER

#: A column that equals the gold answer on the first share of the questions may be a copy of it,
#: made before some labels were corrected. From the second share on, it very likely is one.
_STALE_COPY_SHARE, _COPY_SHARE = 0.5, 0.95
#: Another column may hold the model's answers if this share of its values could be answers.
_ANSWER_SHARE = 0.2
#: About this many lines are enough to tell.
_SAMPLE = 1000
_GOLD_NAME = re.compile(r"gold|target|reference|label|truth|true|expected|correct|^(refs?|answers)")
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

    The model's column may have any name, so it is known by its values. Where `answer` is likely a
    copy, any column of phrases is a rival to it. Where it may as well be a good model's, a rival
    must draw on the passage, vary more than a category does, and sometimes disagree with `answer`,
    which the raw output that `answer` was cut from never does.
    """
    rows = [
        (labelled[key], table.by_id[key].answer or "", column, line)
        for key, (column, line) in table.lines.items()
        if key in labelled and labelled[key].answer_texts
        if plain_name(column) in PREDICTION_OR_GOLD
    ]
    if all(_is_output_line(line, column) for _, _, column, line in rows):
        return []
    rows = rows[:: 1 + len(rows) // _SAMPLE]
    total, column = len(rows), rows[0][2]
    copies = sum(DEFAULT_SCORER(answer, example).exact for example, answer, _, _ in rows)
    if copies < _STALE_COPY_SHARE * total:
        return []
    is_likely = copies >= _COPY_SHARE * total
    # For each other column: its values that could be answers, and how many are right or agree.
    plausible: dict[str, list[str]] = {}
    right, agreeing = Counter[str](), Counter[str]()
    for example, answer, _, line in rows:
        for other, text in _other_texts(line, column):
            scores = DEFAULT_SCORER(text, example)
            if scores.f1 or not text or _LETTERS.search(text):  # not an offset or a probability
                texts = plausible.setdefault(other, [])
                is_new = text != example.id and text not in texts
                if (is_likely or is_new) and _could_be_answer(text, example, is_likely):
                    texts.append(text)
                right[other] += bool(scores.exact)
                agreeing[other] += fold(answer).casefold() in fold(text).casefold()
    if any(right[other] > copies and _GOLD_NAME.search(other.lower()) for other in right):
        return []
    if is_likely:  # a column that is right as often gives the same score
        others = [other for other in plausible if right[other] != copies]
    else:
        others = [other for other in plausible if agreeing[other] < _COPY_SHARE * total]
    rivals = [other for other in others if len(plausible[other]) >= _ANSWER_SHARE * total]
    copied = (
        f"{quote(column)} in {table.name} equals the gold answer on {copies / total:.0%} of the "
        "questions, so it may be a copy of it"
    )
    if rivals:
        rival = max(rivals, key=lambda other: (right[other], len(plausible[other])))
        raise UserError(
            f"{copied}, and {quote(rival)} may hold the model's answers. Say which to score, with "
            f"{table.naming(answer=rival)} or {table.naming(answer=column)}."
        )
    if is_likely and others:
        return [f"{copied}. If so, name the model's column with {table.naming(answer='NAME')}."]
    return []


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
    elif type(value) in (str, int, float):
        yield name, str(value)


def _could_be_answer(text: str, example: Example, any_phrase: bool) -> bool:
    """Whether this shares a word with the gold answer, or stands in the passage.

    Of a prompt, or of a reply that repeats its prompt, only the rest is compared. With
    `any_phrase`, two words of any kind are enough.
    """
    rest = text.replace(example.passage, "").replace(example.question, "")
    if DEFAULT_SCORER(rest, example).f1:
        return True
    if rest != text or text in ("", example.document):
        return False
    return has_words(example.passage, text) or bool(any_phrase and _TWO_WORDS.search(text))
