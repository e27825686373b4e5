"""report.html and errors.json."""

import heapq
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from qafeatures import __version__, pages
from qafeatures.evaluation.traits import matched_spans
from qafeatures.evaluation.verdicts import FEW_ARTICLES
from qafeatures.files import write_text
from qafeatures.pages.passages import Piece, mark_up
from qafeatures.screening.errors import figures
from qafeatures.screening.errors.kinds import MEANINGS, Kind, Outcome
from qafeatures.screening.folders import MARK, PAGE
from qafeatures.screening.telling import Telling

JSON = "errors.json"
_SHOWN = 6


@dataclass(frozen=True)
class Findings:
    gold: Path
    predictions: Path
    #: What `qafeatures score` prints.
    scores: Mapping[str, float]
    outcomes: Sequence[Outcome]
    slicings: Sequence[figures.Slicing]
    #: None if they were not looked for.
    features: Sequence[Telling] | None
    notes: Sequence[str]


def write_report(found: Findings, folder: Path) -> str:
    """Returns a summary for the terminal."""
    outcomes = found.outcomes
    overall, costs = figures.group("all", outcomes), figures.costs(outcomes)
    articles = len({outcome.example.document for outcome in outcomes})
    notes = [*found.notes, *_on_articles(articles)]
    content = {
        MARK: __version__,
        "format_version": 1,
        "gold": str(found.gold),
        "predictions": str(found.predictions),
        "scores": found.scores,
        "articles": articles,
        "f1": asdict(overall.f1),
        "notes": notes,
        "kinds": [asdict(cost) for cost in costs],
        "slices": [asdict(slicing) for slicing in found.slicings],
        "features": [asdict(feature) for feature in found.features or ()],
        "errors": [_as_json(outcome) for outcome in outcomes if outcome.kind],
    }
    page = pages.render(
        __package__,
        "errors.html.jinja",
        found=found,
        overall=overall,
        articles=articles,
        notes=[note[0].upper() + note[1:] for note in notes],
        costs=costs,
        meanings=MEANINGS,
        samples={cost.kind: [*_samples(outcomes, cost.kind)] for cost in costs},
        slicings=found.slicings,
        fewest=figures.FEWEST_QUESTIONS,
    )
    write_text(folder / JSON, json.dumps(content, indent=2) + "\n")
    write_text(folder / PAGE, page)
    return _summary(overall, costs)


def _on_articles(articles: int) -> Iterator[str]:
    if articles == 1:
        yield "the questions are all on one article, so the intervals hold for that one alone."
    elif articles < FEW_ARTICLES:
        yield f"the questions are on only {articles} articles, so the intervals are rough."


def _as_json(outcome: Outcome) -> dict[str, object]:
    example, (start, end) = outcome.example, outcome.span or (None, None)
    return {
        "id": example.id,
        "kind": outcome.kind,
        "document": example.document,
        "question": example.question,
        "gold": example.answer_texts,
        "answer": outcome.answer,
        "start": start,
        "end": end,
        "f1": outcome.f1,
    }


def _samples(outcomes: Sequence[Outcome], kind: Kind) -> Iterator[tuple[Outcome, list[Piece]]]:
    """Chosen by a checksum, so that two models that make one error tend to show it both."""

    def checksum(outcome: Outcome) -> int:
        return zlib.crc32(ascii(outcome.example.id).encode())

    for outcome in heapq.nsmallest(_SHOWN, (o for o in outcomes if o.kind == kind), checksum):
        example = outcome.example
        asked = matched_spans(example.question, example.passage)
        answers = {"gold": example.label, "variant": outcome.span}
        yield outcome, mark_up(example.passage, answers, match=asked)


def _summary(overall: figures.Group, costs: Sequence[figures.Cost]) -> str:
    wrong = sum(cost.errors for cost in costs)
    lines = [
        f"F1 {overall.f1.value:.2f}, exact match {overall.exact:.2f}. "
        f"Wrong: {wrong:,} of {overall.questions:,}."
    ]
    if costs:
        lines += ["", f"{'Kind':<28}{'Errors':>8}{'F1 lost':>10}"]
    lines += [f"{cost.kind:<28}{cost.errors:>8,}{cost.f1_lost.value:>10.2f}" for cost in costs]
    return "\n".join(lines)
