"""Results in words and figures, the same on the page, in the tables and at the terminal."""

from qafeatures.evaluation.intervals import MOST_SEEDS, Verdict
from qafeatures.pages import wording
from qafeatures.pages.wording import counted, one_line, signed
from qafeatures.study.statistics.analysis import StudyAnalysis
from qafeatures.study.statistics.comparisons import (
    SPEEDS,
    Comparison,
    Contrast,
    JudgedDifference,
    RowDifference,
)
from qafeatures.study.statistics.ladder import RUNGS, StopReason
from qafeatures.study.statistics.scores import MEASURES, NAMES
from qafeatures.study.statistics.variants import Spread, VariantResult
from qafeatures.study.storage.manifest import Design

_WHAT_NEXT = {
    None: "More runs are to come.",
    StopReason.OUT_OF_BUDGET: "A higher max_runs may settle it.",
    StopReason.FAILED: "A seed that it needs has failed, and no other takes its place.",
    StopReason.BEYOND_POWER: (
        f"On this test set, even {RUNGS[-1]} seeds a side are unlikely to reach it."
    ),
}


def spread(score: Spread) -> str:
    """A score over the seeds, such as "61.20 ± 0.35"."""
    return f"{score.mean:.2f}" + ("" if score.sd is None else f" ± {score.sd:.2f}")


def interval(found: RowDifference) -> str:
    """The corrected interval, or nothing if there is none."""
    return wording.interval(found.low, found.high)


def amount(found: RowDifference) -> str:
    """A difference with its interval, such as "+1.20 [+0.30, +2.10]"."""
    return f"{signed(found.difference)} {interval(found)}".strip()


def verdict(found: JudgedDifference) -> str:
    """The verdict, or "no verdict"."""
    return found.verdict or "no verdict"


def uncorrected(contrast: Contrast) -> str:
    """The uncorrected interval, or nothing if the correction changed nothing."""
    alone = contrast.alone_low, contrast.alone_high
    return "" if alone == (contrast.low, contrast.high) else wording.interval(*alone)


def _seeds(contrast: Contrast) -> str:
    ours, theirs = contrast.seeds
    return f"{counted(ours, 'seed')} a side" if ours == theirs else f"{ours} and {theirs} seeds"


def stopped(contrast: Contrast) -> str:
    """At how many seeds the contrast stands, and why it has stopped if it has."""
    at = _seeds(contrast)
    return f"stopped at {at}: {contrast.stopped}" if contrast.stopped else f"open at {at}"


def so_far(contrast: Contrast) -> str:
    """A contrast in one line, for a study that is still running."""
    outcome = f"{amount(contrast)} {verdict(contrast)}"
    return f"{contrast.row} against {contrast.reference}: {outcome}; {stopped(contrast)}"


def measure(found: Comparison) -> str:
    """What a comparison measures, such as "EM on test"."""
    if found.metric not in SPEEDS:
        return f"{NAMES[found.metric]} on {found.set}"
    when = f" after {found.examples:,} examples" if found.examples else ""
    return f"{NAMES[SPEEDS[found.metric]]}{when} on the selection set"


def measures(results: StudyAnalysis, set_name: str) -> list[str]:
    """The measures to show for a set. AvNA is left out if every question has an answer."""
    return [each for each in MEASURES if each != "avna" or set_name in results.always_abstaining]


def outcome(found: Comparison) -> str:
    """A comparison's verdict, difference and interval."""
    return f"{verdict(found)} {amount(found)}".strip()


def need(found: Comparison) -> str:
    """What would settle a "cannot tell", in few words."""
    if found.needs_more_test_data:
        return "needs more test data"
    if found.seeds_needed:
        return f"needs about {found.seeds_needed} seeds"
    unsettled = found.verdict == Verdict.CANNOT_TELL and not found.primary
    return f"needs over {MOST_SEEDS:,} seeds" if unsettled else ""


def opposition(results: StudyAnalysis, contrast: Contrast) -> str:
    """Where a row helps and where it hurts, or nothing unless it does both."""
    both = results.opposed(contrast.row)
    return f"helps {measure(both[0])}, but hurts {measure(both[1])}" if both else ""


def trained_on(variant: VariantResult) -> str:
    """The training budget: the questions and the passes over them, or else the examples."""
    questions, examples = variant.training_questions, variant.training_examples
    if questions and examples and questions != examples:
        epochs = f"{examples / questions:.3g}"
        return f"{questions:,} questions for {epochs} epoch{'s' * (epochs != '1')}"
    return f"{examples:,} examples" if examples else ""


def thresholds(*variants: VariantResult) -> str:
    """The range of the no-answer thresholds that the selection set chose."""
    chosen = sorted(each for variant in variants for each in variant.thresholds)
    return " to ".join(dict.fromkeys(f"{each:.3g}" for each in chosen[:1] + chosen[-1:]))


def cost(results: StudyAnalysis, variant: VariantResult) -> str:
    """A variant's time at prediction, beside its reference's from the same process."""
    ours, theirs = variant.prediction_ms, variant.reference_prediction_ms
    if ours and theirs:
        return f"{ours / theirs:.2f}× ({ours:.2f} ms against {theirs:.2f})"
    beside = {each.reference for each in results.variants if each.reference_prediction_ms}
    return f"{ours:.2f} ms" if ours and variant.name not in beside else ""


def caption(results: StudyAnalysis) -> str:
    """The caption of the table of scores."""
    trained = set(map(trained_on, results.all_variants)) - {""}
    budget = f", after training on {trained.pop()}" if len(trained) == 1 else ""
    several = any(len(each.seeds) > 1 for each in results.all_variants)
    what = "Mean ± standard deviation over the seeds," if several else "Scores of one seed,"
    text = f"{what} on {results.study.manifest.verdict_set.name}{budget}."
    if results.all_contrasts:
        text += " Differences are in F1."
    if any(
        found.paired and len(set(_finished(results, found))) > 1 for found in results.all_contrasts
    ):
        text += " A difference that is paired by seed uses only the seeds that both sides have."
    if chosen := thresholds(*results.all_variants):
        text += f" The selection set chose each run's no-answer threshold: {chosen}."
    if start := results.starting_model:
        text += f" Before fine-tuning, {start.name} scores {start.f1:.2f} F1."
    return one_line(text)


def _finished(results: StudyAnalysis, contrast: Contrast) -> list[int]:
    rows = contrast.row, results.standing.reference(contrast.row)
    return [len(each.seeds) for each in results.all_variants if each.row in rows]


def label(design: Design, name: str) -> str:
    """What a paper calls a variant or a set."""
    return one_line(design.labels.get(name) or name.replace("_", " "))


def explanation(contrast: Contrast, design: Design) -> str:
    """What the verdict means, or what it would take to get one."""
    if contrast.low is None or contrast.high is None:
        return _why_no_verdict(contrast, design)
    if contrast.verdict == Verdict.CANNOT_TELL:
        return _advice(contrast, design)
    if contrast.verdict == Verdict.NEGLIGIBLE:
        text = f"Any difference is within the margin of {design.margin:g} F1."
    elif contrast.verdict == Verdict.HELPS:
        text = f"Better by at least {signed(contrast.low)[1:]} F1."
    else:
        text = f"Worse by at least {signed(contrast.high)[1:]} F1."
    if contrast.precise is False:
        text += f" The interval is wider than the ±{design.precision:g} asked for. "
        text += _WHAT_NEXT[contrast.stopped]
    return text


def _why_no_verdict(contrast: Contrast, design: Design) -> str:
    if contrast.stopped == StopReason.FAILED:
        return _WHAT_NEXT[StopReason.FAILED]
    if contrast.difference is None:
        if contrast.paired:
            return "No seed has finished on both sides."
        idle = contrast.reference if contrast.seeds[0] else contrast.variant
        return f"No run of {idle} has finished."
    if design.ladder:
        return f"The ladder's first interval needs seeds 1 to {RUNGS[0]} on each side."
    if min(contrast.seeds) > 1:
        return "An interval needs two questions."
    return "One seed cannot show how much runs vary. Each side needs two, and better three."


def _advice(contrast: Contrast, design: Design) -> str:
    """Why a contrast is unsettled, and what would settle it."""
    same = "Both sides have the same F1 on every question. " if contrast.identical else ""
    if contrast.needs_more_test_data:
        cause = "the difference varies too much between articles"
        if not contrast.varies_by_article:
            cause = f"there are too few questions to rule out a difference of {design.margin:g} F1"
        return f"{same}Only more test data can settle it: {cause}."
    if contrast.stopped not in (StopReason.FIXED, StopReason.BEYOND_POWER):
        return same + _WHAT_NEXT[contrast.stopped]
    needed = f"about {contrast.seeds_needed}" if contrast.seeds_needed else f"over {MOST_SEEDS:,}"
    text = f"{same}A new study would need {needed} seeds a side, if the estimate holds."
    if not design.ladder:
        text += " Adding seeds to this one, after a look, risks a false verdict."
    return text


def squad_commands(path: str) -> str:
    """The commands that make a file, if it is one of the SQuAD files of the shipped studies."""
    for name, version in (("squad1", "1.1"), ("squad2", "2.0")):
        download, whole = f"`qafeatures download {name}`", f"data/dev-v{version}.json"
        if path == whole:
            return download
        if path in (f"data/{name}/dev.json", f"data/{name}/test.json"):
            return f"{download} and `qafeatures split {whole} -o data/{name}`"
    return ""
