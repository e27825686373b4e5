"""A paragraph for a paper's methods section, filled from the study."""

import json
from collections.abc import Iterator

from qafeatures import __version__
from qafeatures.study.report import phrases
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.statistics.comparisons import EARLY
from qafeatures.study.statistics.ladder import LOOKS, RUNGS


def paragraph(results: Results) -> str:
    parts = _training(results), _seeds(results), _intervals(results)
    return phrases.one_line(" ".join(sentence for part in parts for sentence in part))


def describe_set(results: Results, name: str) -> str:
    questions = results.study.questions[name]
    articles = len(set(questions.documents))
    return (
        f"{phrases.label(results.study.manifest, name)} ({len(questions.ids):,} questions from "
        f"{articles:,} article{'s' * (articles != 1)})"
    )


def _training(results: Results) -> Iterator[str]:
    manifest = results.study.manifest
    yield f"We compared {len(manifest.variants)} variants with qafeatures {__version__}."
    budgets = {(each.training_questions, each.training_examples) for each in results.all_variants}
    known = [(questions, examples) for questions, examples in budgets if examples]
    if manifest.sizes:
        sizes = phrases.listed(f"{size:,}" for size in manifest.sizes)
        yield (
            f"Each was trained on {sizes} questions, for at least {manifest.min_updates:,} "
            "updates. Each seed drew its own nested samples, which all variants shared."
        )
    elif known:
        drawn = [questions for questions, _ in known if questions]
        source = f", from {_range(drawn)} questions" if len(drawn) == len(known) else ""
        yield f"A run saw {_range([examples for _, examples in known])} training examples{source}."
    selection = describe_set(results, manifest.selection_set.name)
    yield f"Checkpoints were selected on {selection}."
    if manifest.tune:
        grid = phrases.listed(
            f"{key} in {{{', '.join(map(json.dumps, values))}}}"
            for key, values in manifest.tune.items()
        )
        yield (
            f"Every variant was tuned on that set over the same grid, {grid}, with a seed that the "
            "reported results do not use."
        )


def _seeds(results: Results) -> Iterator[str]:
    used = _range([len(variant.seeds) for variant in results.all_variants])
    if results.study.manifest.ladder:
        yield (
            f"Seeds were added in stages of {phrases.listed(map(str, RUNGS))}, to whichever side "
            "narrowed the undecided comparisons most, by a rule fixed in advance. "
            f"The variants ended with {used} seeds."
        )
    else:
        yield f"Each variant was trained with {used} seeds."


def _intervals(results: Results) -> Iterator[str]:
    manifest = results.study.manifest
    primary, *others = (describe_set(results, each.name) for each in manifest.test_sets)
    held_out = "the held-out set" if manifest.verdict_set.role == "held_out" else "the same set,"
    yield f"The primary measure is the difference in mean F1 on {held_out} {primary}."
    yield (
        "Its 95% interval combines the variance between seeds with a jackknife over articles, each "
        "with its own t quantile" + (", and pairs the runs by seed." if manifest.sizes else ".")
    )
    if manifest.family > 1:
        yield f"Intervals are Bonferroni-corrected over {manifest.family} comparisons."
    if manifest.ladder:
        yield (
            f"To allow for the stages, the level is divided by a further {LOOKS}, and a "
            "comparison's intervals are intersected."
        )
    yield f"A difference is negligible if its interval lies within {manifest.margin:g} of zero."
    yield (
        f"Exact match{f' and the scores on {phrases.listed(others)}' if others else ''} "
        f"{'are' if others else 'is'} secondary, and corrected as a separate family."
    )
    if any(found.metric == EARLY and found.verdict for found in results.comparisons):
        yield (
            "Learning speed, another such family, is F1 on the selection set at the last "
            f"validation within {manifest.learning_at:,} training examples."
        )


def _range(values: list[int]) -> str:
    return " to ".join(f"{value:,}" for value in sorted({min(values), max(values)}))
