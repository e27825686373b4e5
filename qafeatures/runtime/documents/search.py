"""One ranked list of answers, out of the passages that were read."""

from collections.abc import Sequence

from more_itertools import unique_everseen

from qafeatures.corpus import Example
from qafeatures.runtime.confidence.regression import Weights, chances
from qafeatures.runtime.documents.contest import Contender, sentence_around
from qafeatures.runtime.spans.answers import Span
from qafeatures.runtime.spans.lines import Line, answer_line

#: How a reader with no calibration weighs passages: a rounded fit for squad1, on shared words
#: and the final alone.
UNCALIBRATED: Weights = {
    "passage_share": 2,
    "best_sentence_share": 4,
    "pair_share": 5.5,
    "final": 0.4,
}
#: The keys that say where an answer stands, beside its offsets.
PLACE = ("source", "line", "page", "sentence")


def merged_line(
    example: Example,
    contenders: Sequence[Contender],
    weights: Weights,
    threshold: float,
    top_k: int | None,
) -> Line:
    """Each passage gets a share by `weights`, which its answers' probabilities are multiplied by.
    The reader abstains if it would on the passage of the best answer."""
    shares = chances(weights, [x.signals for x in contenders]) if len(contenders) > 1 else [1.0]
    total = sum(shares)

    def describe(contender: Contender, share: float, span: Span) -> Line:
        passage, verdict = contender.passage, contender.verdict
        found = verdict.describe(span)
        found["start"], found["end"] = passage.start + span.start, passage.start + span.end
        found["score"] *= share / total
        if found["confidence"] is not None:
            found["confidence"] *= share
        first, after = sentence_around(verdict.answers, span)
        place = {"source": passage.source, **passage.place(span.start)}
        found |= {"no_answer_probability": verdict.no_answer_at(share), **place}
        return found | {"sentence": passage.text[first:after]}

    def worth(found: Line) -> float:
        return found["score"] if found["confidence"] is None else found["confidence"]

    lists = [
        [describe(each, share, span) for span in each.verdict.answers.top(top_k or 1)]
        for each, share in zip(contenders, shares, strict=False)
    ]
    nothing: Line = {"answer": "", "start": None, "end": None, "score": 1.0, "confidence": None}
    nothing |= {"no_answer_probability": 1.0, **dict.fromkeys(PLACE)}
    line = answer_line(example, nothing, 1.0)
    ranked: list[Line] = []
    if lists:
        # Only a passage's own best can lead, so the answer does not depend on `top_k`.
        winner = max(range(len(lists)), key=lambda number: worth(lists[number][0]))
        best, verdict = lists[winner][0], contenders[winner].verdict
        others = sorted((x for each in lists for x in each), key=worth, reverse=True)
        ranked = list(unique_everseen([best, *others], _wording))
        no_answer = best["no_answer_probability"]
        given = best if no_answer <= threshold else nothing | verdict.describe(None)
        line = answer_line(example, given, no_answer)
    return line | ({"top_answers": ranked[:top_k]} if top_k else {})


def without_places(line: Line) -> Line:
    """With the keys that a short passage's line has."""
    plain = {key: value for key, value in line.items() if key not in PLACE}
    if "top_answers" in line:
        dropped = *PLACE, "no_answer_probability"
        spans = ({k: v for k, v in x.items() if k not in dropped} for x in line["top_answers"])
        plain["top_answers"] = list(spans)
    return plain


def _wording(found: Line) -> str:
    return " ".join(found["answer"].casefold().split())
