"""A paragraph for a paper's methods section. It tells what the records show was done."""

import json
from collections.abc import Iterator

from qafeatures import __version__
from qafeatures.pages.wording import counted, listed, one_line
from qafeatures.study.report import phrases
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.statistics.comparisons import EARLY, EARLY_ANSWERABLE
from qafeatures.study.statistics.ladder import LOOKS, RUNGS
from qafeatures.study.statistics.scores import ANSWERABLE


def paragraph(results: Results) -> str:
    parts = [_shortfall(results)]
    if any(variant.seeds for variant in results.all_variants):
        parts = [
            _training(results),
            _selection(results),
            _seeds(results),
            *parts,
            _intervals(results),
        ]
    return one_line(" ".join(sentence for part in parts for sentence in part))


def describe_set(results: Results, name: str) -> str:
    questions = results.study.questions[name]
    return (
        f"{phrases.label(results.study.manifest, name)} ({counted(len(questions.ids), 'question')} "
        f"from {counted(len(set(questions.documents)), 'article')})"
    )


def _training(results: Results) -> Iterator[str]:
    manifest = results.study.manifest
    done = [each for each in results.all_variants if each.seeds]
    names = {each.name for each in done}
    trained = {manifest.variant(name).trained for name in names}
    further = len(names - trained)
    yield (
        f"We trained {counted(len(trained), 'variant')} with qafeatures {__version__}"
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


def _selection(results: Results) -> Iterator[str]:
    manifest = results.study.manifest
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
        grid = listed(
            f"{key} in {{{', '.join(map(json.dumps, values))}}}"
            for key, values in manifest.tune.items()
        )
        tuned = all(each.ended for each in results.standing.tunings.values())
        yield (
            f"{'Every variant was' if tuned else 'Variants are'} tuned on all of that set over the "
            f"same grid, {grid}, with a seed that the reported results do not use."
        )


def _seeds(results: Results) -> Iterator[str]:
    manifest = results.study.manifest
    used = _range([len(variant.seeds) for variant in results.all_variants if variant.seeds])
    if manifest.ladder:
        yield (
            f"By a rule fixed in advance, seeds are added in stages of {listed(map(str, RUNGS))}, "
            "to whichever side narrows the open comparisons most."
        )
        if manifest.precision:
            yield f"The rule aims for a verdict and a half-width within {manifest.precision:g} F1."
    yield f"Scores are means over {used} seed{'s' * (used != '1')}."


def _shortfall(results: Results) -> Iterator[str]:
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
    yield (
        f"Exact match{f' and the scores on {listed(others)}' if others else ''} "
        f"{'are' if others else 'is'} secondary, and corrected apart from it."
    )
    metrics = {found.metric for found in results.comparisons if found.verdict}
    if ANSWERABLE in metrics:
        yield (
            "So are answer-versus-no-answer accuracy, and F1 on the answerable questions with "
            "abstaining turned off, all under one correction."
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
