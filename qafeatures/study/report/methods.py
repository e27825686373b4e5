"""A paragraph for a paper's methods section, filled from the study."""

import json
from collections.abc import Iterator

from qafeatures import __version__
from qafeatures.study.report import phrases
from qafeatures.study.report.phrases import counted
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.statistics.comparisons import EARLY, EARLY_ANSWERABLE
from qafeatures.study.statistics.ladder import LOOKS, RUNGS
from qafeatures.study.statistics.scores import ANSWERABLE


def paragraph(results: Results) -> str:
    parts = _training(results), _seeds(results), _intervals(results)
    return phrases.one_line(" ".join(sentence for part in parts for sentence in part))


def describe_set(results: Results, name: str) -> str:
    questions = results.study.questions[name]
    return (
        f"{phrases.label(results.study.manifest, name)} ({counted(len(questions.ids), 'question')} "
        f"from {counted(len(set(questions.documents)), 'article')})"
    )


def _training(results: Results) -> Iterator[str]:
    manifest = results.study.manifest
    yield f"We trained {counted(len(manifest.variants), 'variant')} with qafeatures {__version__}."
    budgets = {(each.training_questions, each.training_examples) for each in results.all_variants}
    known = [(questions, examples) for questions, examples in budgets if examples]
    if manifest.sizes:
        sizes = phrases.listed(f"{size:,}" for size in manifest.sizes)
        yield (
            f"Each was trained on {sizes} questions, on a schedule of at least "
            f"{manifest.min_updates:,} updates. Each seed drew its own nested samples, which "
            "all variants shared."
        )
    elif known:
        drawn = [questions for questions, _ in known if questions]
        source = f", from {_range(drawn)} questions" if len(drawn) == len(known) else ""
        yield f"A run saw {_range([examples for _, examples in known])} training examples{source}."
    selection = describe_set(results, manifest.selection_set.name)
    readers = (
        r.config.get("validation_dataset_reader", {}) for r in results.study.records.values()
    )
    whole = len(results.study.questions[manifest.selection_set.name].ids)
    read = [min(whole, reader.get("max_instances") or whole) for reader in readers]
    part = f"{_range(read)} questions of " if min(read, default=whole) < whole else ""
    yield f"Checkpoints were selected on {part}{selection}."
    if chosen := phrases.thresholds(*results.all_variants):
        yield (
            f"Each run's no-answer threshold ({chosen}) was the one with the best F1 on all of "
            "that set, and was then used on every set."
        )
    if manifest.tune:
        grid = phrases.listed(
            f"{key} in {{{', '.join(map(json.dumps, values))}}}"
            for key, values in manifest.tune.items()
        )
        yield (
            f"Every variant was tuned on all of that set over the same grid, {grid}, with a seed "
            "that the reported results do not use."
        )
        if failed := sum(run.seed == manifest.tuning_seed for run in results.standing.failures()):
            yield f"{counted(failed, 'tuning run')} failed, and could not be chosen."


def _seeds(results: Results) -> Iterator[str]:
    used = _range([len(variant.seeds) for variant in results.all_variants])
    if results.study.manifest.ladder:
        yield (
            f"Seeds were added in stages of {phrases.listed(map(str, RUNGS))}, to whichever side "
            "narrowed the undecided comparisons most, by a rule fixed in advance. "
            f"The variants ended with {used} seeds, and each difference rests on the seeds at "
            "which its comparison stopped."
        )
    else:
        yield f"Each variant was trained with {used} seed{'s' * (used != '1')}."


def _intervals(results: Results) -> Iterator[str]:
    manifest = results.study.manifest
    if not any(contrast.verdict for contrast in results.all_contrasts):
        yield f"Scores are on {describe_set(results, manifest.verdict_set.name)}."
        return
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
    metrics = {found.metric for found in results.comparisons if found.verdict}
    if ANSWERABLE in metrics:
        yield (
            "That family also has answer-versus-no-answer accuracy, and F1 on the answerable "
            "questions with abstaining turned off."
        )
    if EARLY in metrics:
        also = ", both with abstaining and, on the answerable questions, without"
        yield (
            "Learning speed, another such family, is F1 on the selection set at the last "
            f"validation within {manifest.learning_at:,} training examples"
            f"{also * (EARLY_ANSWERABLE in metrics)}."
        )


def _range(values: list[int]) -> str:
    return " to ".join(f"{value:,}" for value in sorted({min(values), max(values)}))
