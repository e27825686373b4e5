"""What a paper takes from a study: LaTeX tables for a two-column page, and a methods paragraph.

The captions and the paragraph say only what the records show was done.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from more_itertools import chunked, map_reduce, padded

from qafeatures.evaluation.intervals import Verdict
from qafeatures.pages import latex
from qafeatures.pages.latex import escape
from qafeatures.pages.wording import counted, listed, one_line
from qafeatures.study.report import phrases
from qafeatures.study.statistics.analysis import StudyAnalysis
from qafeatures.study.statistics.comparisons import EARLY, EARLY_ANSWERABLE, METRICS, Comparison
from qafeatures.study.statistics.ladder import LOOKS, RUNGS
from qafeatures.study.statistics.scores import ANSWERABLE, MEASURES
from qafeatures.study.statistics.variants import VariantResult

_MARKS = {Verdict.HELPS: r"\uparrow", Verdict.HURTS: r"\downarrow", Verdict.NEGLIGIBLE: r"\approx"}
#: The widths of Computer Modern's characters, a little over, in ems. Any other is a digit's.
_EMS = dict.fromkeys(".[]", 0.3) | dict.fromkeys("+-AEFMN", 0.8) | {",": 0.48, "^": 1.1, " ": 0}
_DIGIT, _GUTTER, _PAIRS_HEADING = 0.54, 0.75, 7.2

Cells = Callable[[VariantResult], list[str]]


class _Heading(NamedTuple):
    """A line of text that spans the whole table."""

    text: str


_BodyLine = latex.Line | _Heading


def scores(results: StudyAnalysis) -> str:
    """The content of `table.tex`: the scores and verdicts on the verdict set, in one column."""
    manifest = results.study.manifest
    judged = manifest.verdict_set.name
    measures = phrases.measures(results, judged)
    counts = {len(variant.seeds) for variant in results.all_variants}
    uneven, compared = len(counts) > 1, bool(results.all_contrasts)

    def cells(variant: VariantResult) -> list[str]:
        found = variant.scores.get(judged)
        return [
            *([str(len(variant.seeds))] if uneven else []),
            *(f"{found[measure].mean:.1f}" if found else "" for measure in measures),
            *(_difference(results.main_comparison(variant.row)) if compared else []),
        ]

    headings = ["$n$"] * uneven + [MEASURES[measure] for measure in measures]
    method = _method(results, manifest.family)
    selection = escape(phrases.label(manifest, manifest.selection_set.name))
    chosen = f", each with its best no-answer threshold on {selection}" * manifest.choose_threshold
    seeds = f"as means over {'$n$' if uneven else max(counts)} seeds"
    caption = (
        f"Scores on {escape(_describe_set(results, judged))}, "
        f"{'from one seed' if counts == {1} else seeds}{chosen}. {method}"
    )
    body = list(_body(results, cells))
    if start := results.starting_model:
        untouched = (f"{start.scores[judged][measure]:.1f}" for measure in measures)
        body[:0] = [
            [
                f"{escape(start.name)}, not fine-tuned",
                *[""] * uneven,
                *untouched,
                *["", ""] * compared,
            ],
            latex.RULE,
        ]
    return _table(headings, [_difference_heading(results, "f1")] * compared, body, caption)


def by_set(results: StudyAnalysis) -> str:
    """The content of `sets.tex`: the differences in F1 and EM, with two test sets side by side."""
    manifest = results.study.manifest
    if not results.all_contrasts:
        return "% This study has one variant, so there are no differences to show.\n"
    names = [found.name for found in manifest.test_sets]
    abreast = min(2, len(names))
    body: list[_BodyLine] = []
    for band in chunked(names, abreast):

        def cells(variant: VariantResult, band: list[str] = band) -> list[str]:
            wanted = product(padded(band, "", abreast), METRICS)
            found = (results.comparison(variant.row, *key) for key in wanted)
            return [cell for each in found for cell in _difference(each)]

        titles = (escape(phrases.label(manifest, name)) for name in band)
        spans = "".join(" & " + latex.spanning(4, rf"\textbf{{{title}}}") for title in titles)
        body += [latex.RULE] * bool(body) + [rf"{spans} \\"]
        body += _body(results, cells, references=False)
    primary = escape(phrases.label(manifest, manifest.verdict_set.name))
    corrected = ", and the rest are corrected apart from it" * results.has_verdicts
    caption = (
        f"Differences on every test set. F1 on {primary} is the primary comparison{corrected}. "
        f"{_method(results, None)}"
    )
    headings = [_difference_heading(results, metric) for metric in METRICS]
    return _table([], headings * abreast, body, caption, wide=True)


def _difference_heading(results: StudyAnalysis, metric: str) -> str:
    return rf"$\Delta${MEASURES[metric]}" + r" [95\% CI]" * results.has_verdicts


def _method(results: StudyAnalysis, family: int | None) -> str:
    """The part of a caption that explains the differences. `family` is their number, if known."""
    manifest = results.study.manifest
    references = {variant.reference for variant in manifest.variants if variant.reference}
    if not references:
        return ""
    name = escape(phrases.label(manifest, min(references)))
    against = rf"$\Delta$ is against {'the row named in italics' if len(references) > 1 else name}."
    if not results.has_verdicts:
        return f"{against} There are too few runs for intervals."
    corrected = "Bonferroni-corrected" + (f" over {family} comparisons" if family else "")
    clauses = [
        "cover seeds and test articles",
        *([f"are {corrected}"] if family != 1 else []),
        *(["allow for seeds being added in stages"] if manifest.ladder else []),
    ]
    return (
        rf"{against} Intervals {listed(clauses)}. $\uparrow$~helps; $\downarrow$~hurts; "
        rf"$\approx$~within $\pm{manifest.margin:g}$."
    )


def _body(results: StudyAnalysis, cells: Cells, references: bool = True) -> Iterator[_BodyLine]:
    """The rows by size, and then by reference. `references` keeps the baselines in."""
    manifest = results.study.manifest
    several = len({variant.reference for variant in manifest.variants} - {None}) > 1
    for size in manifest.every_size:
        if size:
            yield from [latex.RULE] * (references and size != manifest.sizes[0])
            yield _Heading(rf"\textbf{{{size:,}}} training questions")
        shown = (v for v in results.all_variants if v.size == size and (references or v.reference))
        for reference, variants in map_reduce(shown, lambda variant: variant.reference).items():
            if reference and several:
                yield _Heading(rf"\emph{{against {escape(phrases.label(manifest, reference))}}}")
            for variant in variants:
                yield [escape(phrases.label(manifest, variant.name)), *cells(variant)]


def _difference(found: Comparison | None) -> list[str]:
    if found is None or found.difference is None:
        return ["", ""]
    mark = _MARKS.get(found.verdict or Verdict.CANNOT_TELL)
    ends = latex.interval(found.low, found.high)
    return [latex.signed(found.difference), ends + (rf"\,${mark}$" if mark else "")]


def _table(
    scores: list[str],
    differences: list[str],
    body: list[_BodyLine],
    caption: str,
    wide: bool = False,
) -> str:
    """Lay out a table whose names wrap within the width that the figures leave.

    `scores` and `differences` are the columns' headings. Each difference takes two cells of a row.
    """
    rows = [line[1:] for line in body if isinstance(line, list)]
    blank = [*scores, *[""] * 2 * len(differences)]
    widths = [max(map(_width, column)) for column in zip(blank, *rows, strict=True)]
    pairs = map(sum, chunked(widths[len(scores) :], 2))
    taken = sum(widths[: len(scores)]) + sum(max(_PAIRS_HEADING, pair + 0.3) for pair in pairs)
    taken += _GUTTER * len(scores + differences)
    layout = "r" * len(scores) + r"r@{\hspace{2pt}}l" * len(differences)
    layout = rf"p{{\dimexpr\linewidth-{taken:.1f}em\relax}}{layout}"

    def written(line: _BodyLine) -> latex.Line:
        if isinstance(line, _Heading):
            return [latex.spanning(len(widths) + 1, line.text, "@{}l")]
        if isinstance(line, str):
            return line
        return [rf"\raggedright\hangindent=1em\hspace{{0pt}}{line[0]}", *line[1:]]

    paired = (latex.spanning(2, name, "c@{}") for name in differences)
    lines = [["", *scores, *paired], latex.RULE, *map(written, body)]
    return latex.table(layout, lines, caption, wide=wide)


def _width(cell: str) -> float:
    """Estimate the width of a cell of figures, in ems."""
    marked = re.sub(r"\\,\$\\\w+\$", "^", cell)
    plain = re.sub(r"\\scriptsize|[{}$]", "", marked)
    scale = 0.9 if "scriptsize" in cell else 1
    return scale * sum(_EMS.get(character, _DIGIT) for character in plain)


def methods(results: StudyAnalysis) -> str:
    """A paragraph for a paper's methods section, as plain text."""
    parts = [_shortfall(results)]
    if any(variant.seeds for variant in results.all_variants):
        parts = [
            _training(results),
            _selection(results),
            _seeds(results),
            *parts,
            _seen(results),
            _intervals(results),
        ]
    return one_line(" ".join(sentence for part in parts for sentence in part))


def _describe_set(results: StudyAnalysis, name: str) -> str:
    questions = results.study.questions[name]
    return (
        f"{phrases.label(results.study.manifest, name)} ({counted(len(questions.ids), 'question')} "
        f"from {counted(len(set(questions.documents)), 'article')})"
    )


def _training(results: StudyAnalysis) -> Iterator[str]:
    manifest = results.study.manifest
    done = [each for each in results.all_variants if each.seeds]
    names = {each.name for each in done}
    trained = {manifest.variant(name).trained for name in names}
    further = len(names - trained)
    records = (record for each in done for record in results.standing.records(each.row))
    releases = sorted({record.versions.get("qafeatures", "") for record in records} - {""})
    software = f"qafeatures {listed(releases)}" if releases else "qafeatures"
    yield (
        f"We trained {counted(len(trained), 'variant')} with {software}"
        + f", and scored {further} more with the same models" * bool(further)
        + "."
    )
    if manifest.fine_tunes:
        start = results.starting_model
        before = f", which scores {start.f1:.1f} F1 untouched" if start else ""
        same = len({manifest.variant(name).starts_from for name in trained}) == 1
        yield f"{'Every run' if same else 'The baseline'} fine-tuned {manifest.fine_tunes}{before}."
    budgets = {(each.training_questions, each.training_examples) for each in done}
    known = [(questions, examples) for questions, examples in budgets if examples]
    if manifest.sizes:
        sizes = listed(f"{size:,}" for size in manifest.sizes if any(v.size == size for v in done))
        yield (
            f"Runs trained on {sizes} questions, on a schedule of at least "
            f"{manifest.min_updates:,} updates. Each seed drew its own nested samples, which "
            "all variants shared."
        )
    elif known:
        drawn = [questions for questions, _ in known if questions]
        source = f", from {_range(drawn)} questions" if len(drawn) == len(known) else ""
        yield f"A run saw {_range([examples for _, examples in known])} training examples{source}."


def _selection(results: StudyAnalysis) -> Iterator[str]:
    manifest = results.study.manifest
    selection = _describe_set(results, manifest.selection_set.name)
    keys = (r.config.get("validation_dataset_reader", {}) for r in results.study.records.values())
    whole = len(results.study.questions[manifest.selection_set.name].ids)
    read = [min(whole, each.get("max_instances") or whole) for each in keys]
    part = f"{_range(read)} questions of " if min(read, default=whole) < whole else ""
    yield f"Checkpoints were selected on {part}{selection}."
    if chosen := phrases.thresholds(*results.all_variants):
        yield (
            f"Each run's no-answer threshold ({chosen}) was the one with the best F1 on all of "
            "that set, and was then used on every set."
        )
    if manifest.tune:
        grid = listed(
            f"{key} in {{{', '.join(map(json.dumps, values))}}}"
            for key, values in manifest.tune.items()
        )
        tuned = all(each.ended for each in results.standing.tunings.values())
        yield (
            f"{'Every variant was' if tuned else 'Variants are'} tuned on all of that set over the "
            f"same grid, {grid}, with a seed that the reported results do not use."
        )


def _seeds(results: StudyAnalysis) -> Iterator[str]:
    manifest = results.study.manifest
    used = _range([len(variant.seeds) for variant in results.all_variants if variant.seeds])
    if manifest.ladder:
        yield (
            f"By a rule fixed in advance, seeds are added in stages of {listed(map(str, RUNGS))}, "
            "to whichever side narrows the open comparisons most."
        )
        if manifest.precision:
            yield f"The rule aims for a verdict and a half-width within {manifest.precision:g} F1."
    yield "Each score is from one seed." if used == "1" else f"Scores are means over {used} seeds."


def _shortfall(results: StudyAnalysis) -> Iterator[str]:
    study, standing = results.study, results.standing
    failed = standing.failures()
    if tuning := sum(run.seed == study.manifest.tuning_seed for run in failed):
        yield f"{counted(tuning, 'tuning run')} failed, and could not be chosen."
    lost = (run for run in failed if run.seed != study.manifest.tuning_seed)
    if seeds := [
        f"seed {run.seed} of {phrases.label(study.manifest, run.variant)}"
        + (f" at {run.size:,}" if run.size else "")
        for run in lost
    ]:
        yield f"{counted(len(seeds), 'run')} failed, with no replacement: {listed(seeds)}."
    if standing.wanted():
        asked = standing.asked()
        finished = sum(run in study.records for run in asked)
        yield f"The study is unfinished: {finished} of its {len(asked)} runs so far have finished."


def _seen(results: StudyAnalysis) -> Iterator[str]:
    manifest = results.study.manifest
    for each in manifest.evaluation_sets:
        if ids := each.seen_ids:
            yield (
                f"Scores on {phrases.label(manifest, each.name)} leave out "
                f"{counted(len(ids), 'question')} that the models had already seen."
            )


def _intervals(results: StudyAnalysis) -> Iterator[str]:
    manifest = results.study.manifest
    if not results.has_verdicts:
        yield f"Scores are on {_describe_set(results, manifest.verdict_set.name)}."
        return
    primary, *others = (_describe_set(results, each.name) for each in manifest.test_sets)
    held_out = "the held-out set" if manifest.verdict_set.role == "held_out" else "the same set,"
    yield f"The primary measure is the difference in mean F1 on {held_out} {primary}."
    yield (
        "Its 95% interval combines the variance between seeds with a jackknife over articles, each "
        "with its own t quantile."
    )
    if paired := [contrast for contrast in results.all_contrasts if contrast.paired]:
        shared = "a trained model, a training sample or their starting weights"
        some = len(paired) < len(results.all_contrasts)
        yield f"Runs are paired by seed{f' where both sides share {shared}' * some}."
    if manifest.family > 1:
        yield f"Intervals are Bonferroni-corrected over {manifest.family} comparisons."
    if manifest.ladder:
        yield (
            f"To allow for the stages, the level is divided by a further {LOOKS}, and a "
            "comparison's intervals are intersected."
        )
    yield f"A difference is negligible if its interval lies within {manifest.margin:g} of zero."
    metrics = {found.metric for found in results.comparisons if found.verdict}
    secondary = ["exact match"]
    if ANSWERABLE in metrics:
        secondary += [
            "answer-versus-no-answer accuracy",
            "F1 on the answerable questions with abstaining turned off",
        ]
    secondary += [f"the scores on {each}" for each in others]
    subject = "measures are" if len(secondary) > 1 else "measure is"
    yield (
        f"The secondary {subject} {listed(secondary)}. All secondary intervals share one "
        "Bonferroni correction, separate from that of the primary measure."
    )
    if EARLY in metrics:
        also = ", both with abstaining and, on the answerable questions, without"
        yield (
            "Learning speed, corrected on its own, is F1 on the selection set at the last "
            f"validation within {manifest.learning_at:,} training examples"
            f"{also * (EARLY_ANSWERABLE in metrics)}."
        )


def _range(values: list[int]) -> str:
    return " to ".join(f"{value:,}" for value in sorted({min(values), max(values)}))
