"""Questions that a variant fixed or broke, with their passages marked up."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from qafeatures.corpus import Example, read_examples
from qafeatures.corpus.folding import Span
from qafeatures.errors import UserError
from qafeatures.evaluation.slices import matched_spans
from qafeatures.files import file_hash
from qafeatures.pages.passages import Piece, mark_up
from qafeatures.study.statistics.analysis import StudyAnalysis
from qafeatures.study.statistics.comparisons import Contrast
from qafeatures.study.statistics.scores import question_scores
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.records import RunRecord

#: How many fixed questions, and how many broken ones, the page shows for each contrast.
_SHOWN = 3


@dataclass(frozen=True)
class UsualAnswer:
    """One side's commonest answer to a question: "" for an abstention, and None for an error."""

    answer: str | None
    span: Span
    right: int
    runs: int


@dataclass(frozen=True)
class SampleQuestion:
    """A question to show, with both sides' answers marked in its passage."""

    example: Example
    variant: UsualAnswer
    reference: UsualAnswer
    pieces: list[Piece]


@dataclass(frozen=True)
class ChangedQuestions:
    """The questions that one variant fixed and broke.

    It fixed a question if most of its runs match a gold answer exactly, and most of the reference's
    do not. The reverse is a break.
    """

    contrast: Contrast
    #: Both have the keys "fixed" and "broke".
    counts: dict[str, int]
    samples: dict[str, list[SampleQuestion]]


@dataclass(frozen=True)
class ChangesSection:
    """What the page shows of the fixed and broken questions."""

    by_contrast: list[ChangedQuestions]
    #: Why there are no samples, if the passages could not be had.
    absence: str | None


def find_changes(results: StudyAnalysis, data: Path | None) -> ChangesSection:
    """Count each contrast's fixed and broken questions, and pick the clearest to show."""
    examples, absence = _questions_if_any(results.study, data)
    contrasts = [found for found in results.contrasts if found.difference is not None]
    return ChangesSection([_change(results, found, examples) for found in contrasts], absence)


def every_change(results: StudyAnalysis, data: Path | None) -> Iterator[dict[str, object]]:
    """Yield each fixed or broken question. Without the data file, it has spans but no text."""
    examples, _ = _questions_if_any(results.study, data)
    name = results.study.manifest.verdict_set.name
    for contrast in (found for found in results.all_contrasts if found.difference is not None):
        sides = results.standing.compared(contrast.row)
        for kind, positions in _changed(sides, name).items():
            for position in positions.tolist():
                example = examples[position] if examples else None
                line: dict[str, object] = {
                    "variant": contrast.variant,
                    "reference": contrast.reference,
                    "size": contrast.size,
                    "set": name,
                    "change": kind,
                    "id": example.id if example else results.study.questions[name].ids[position],
                }
                if example:
                    line |= {"question": example.question, "passage": example.passage}
                    line["gold"] = example.answer_texts
                for role, records in zip(("variant", "reference"), sides, strict=True):
                    side = _usual_answer(
                        records, name, position, example.passage if example else ""
                    )
                    answer = asdict(side) | ({} if example else {"answer": None})
                    line[f"{role}_prediction"] = answer
                yield line


def _questions_if_any(study: Study, data: Path | None) -> tuple[list[Example], str | None]:
    """The verdict set's examples, or why they cannot be had. A wrong `data` is an error."""
    try:
        return _read_questions(study, data), None
    except UserError as error:
        if data:
            raise
        return [], str(error)


def _read_questions(study: Study, data: Path | None) -> list[Example]:
    chosen = study.manifest.verdict_set
    path = data or Path(chosen.path)
    if not path.is_file():
        raise UserError(f"{path} was not found.")
    if file_hash(path) != chosen.sha256:
        raise UserError(f"{path} is not the file that the study was judged on: its hash differs.")
    by_id = {str(example.id): example for example in read_examples(path)}
    ids = study.questions[chosen.name].ids
    if not by_id.keys() >= set(ids):
        raise UserError(f"{path} lacks some of the ids that the study recorded.")
    return [by_id[key] for key in ids]


def _changed(sides: Sequence[Sequence[RunRecord]], set_name: str) -> dict[str, np.ndarray]:
    ours, theirs = (question_scores(side, set_name, "em").mean(axis=0) for side in sides)
    return {
        "fixed": np.flatnonzero((ours > 50) & (theirs < 50)),
        "broke": np.flatnonzero((ours < 50) & (theirs > 50)),
    }


def _change(
    results: StudyAnalysis, contrast: Contrast, examples: Sequence[Example]
) -> ChangedQuestions:
    name = results.study.manifest.verdict_set.name
    sides = results.standing.compared(contrast.row)
    ours_f1, theirs_f1 = (question_scores(side, name).mean(axis=0) for side in sides)
    size, groups = np.abs(ours_f1 - theirs_f1), _changed(sides, name)

    def clearest(positions: np.ndarray) -> Iterator[SampleQuestion]:
        # The checksum breaks ties without favouring the file's first article.
        order = sorted(positions, key=lambda at: (-size[at], zlib.crc32(str(at).encode())))
        for position in order[:_SHOWN]:
            example = examples[position]
            variant, reference = (
                _usual_answer(side, name, position, example.passage) for side in sides
            )
            answers = {"gold": example.label, "variant": variant.span, "reference": reference.span}
            asked = matched_spans(example.question, example.passage)
            pieces = mark_up(example.passage, answers, match=asked)
            yield SampleQuestion(example, variant, reference, pieces)

    return ChangedQuestions(
        contrast,
        counts={kind: len(positions) for kind, positions in groups.items()},
        samples={
            kind: list(clearest(positions)) if examples else []
            for kind, positions in groups.items()
        },
    )


def _usual_answer(
    records: Sequence[RunRecord], set_name: str, position: int, passage: str
) -> UsualAnswer:
    runs = [record.answers[set_name] for record in records]
    right = sum(run.em[position] == "1" for run in runs)
    usual = "1" if 2 * right > len(runs) else "0"
    given = Counter(
        (run.starts[position], run.lengths[position], position in run.errors)
        for run in runs
        if run.em[position] == usual
    )
    start, length, failed = given.most_common(1)[0][0]
    answer = None if failed else passage[start : start + length]
    return UsualAnswer(answer, (start, start + length), right, len(runs))
