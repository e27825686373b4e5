"""Results in words and figures, the same on the page, in the tables and at the terminal."""

from qafeatures.evaluation.verdicts import Verdict
from qafeatures.pages import wording
from qafeatures.pages.wording import counted, one_line, signed
from qafeatures.study.statistics.analysis import Contrast, Results, Spread, VariantResult
from qafeatures.study.statistics.comparisons import SPEEDS, Comparison
from qafeatures.study.statistics.ladder import RUNGS, Stop
from qafeatures.study.statistics.scores import MEASURES, NAMES
from qafeatures.study.statistics.starting import Gain
from qafeatures.study.storage.manifest import Design


def spread(score: Spread) -> str:
    return f"{score.mean:.2f}" + ("" if score.sd is None else f" ± {score.sd:.2f}")


def interval(found: Contrast | Comparison | Gain) -> str:
    return wording.interval(found.low, found.high)


def amount(found: Contrast | Comparison | Gain) -> str:
    return f"{signed(found.difference)} {interval(found)}".strip()


def verdict(found: Contrast | Comparison) -> str:
    return found.verdict or "no verdict"


def uncorrected(contrast: Contrast) -> str:
    """Nothing, where there was nothing to correct for."""
    alone = contrast.alone_low, contrast.alone_high
    return "" if alone == (contrast.low, contrast.high) else wording.interval(*alone)


def seeds(contrast: Contrast) -> str:
    ours, theirs = contrast.seeds
    return f"{counted(ours, 'seed')} a side" if ours == theirs else f"{ours} and {theirs} seeds"


def stopped(contrast: Contrast) -> str:
    at = seeds(contrast)
    return f"stopped at {at}: {contrast.stopped}" if contrast.stopped else f"open at {at}"


def so_far(contrast: Contrast) -> str:
    outcome = f"{amount(contrast)} {verdict(contrast)}"
    return f"{contrast.row} against {contrast.reference}: {outcome}; {stopped(contrast)}"


def measure(found: Comparison) -> str:
    if found.metric not in SPEEDS:
        return f"{NAMES[found.metric]} on {found.set}"
    when = f" after {found.examples:,} examples" if found.examples else ""
    return f"{NAMES[SPEEDS[found.metric]]}{when} on the selection set"


def measures(results: Results, set_name: str) -> list[str]:
    """Where every question has an answer, AvNA says nothing."""
    return [each for each in MEASURES if each != "avna" or set_name in results.always_abstaining]


def outcome(found: Comparison) -> str:
    return f"{verdict(found)} {amount(found)}".strip()


def need(found: Comparison) -> str:
    """What would settle a "cannot tell", in few words."""
    if found.needs_more_test_data:
        return "needs more test data"
    return f"needs about {found.seeds_needed} seeds" if found.seeds_needed else ""


def opposition(results: Results, contrast: Contrast) -> str:
    both = results.opposed(contrast.row)
    return f"helps {measure(both[0])}, but hurts {measure(both[1])}" if both else ""


def trained_on(variant: VariantResult) -> str:
    questions, examples = variant.training_questions, variant.training_examples
    if questions and examples and questions != examples:
        return f"{questions:,} questions × {examples / questions:.3g}"
    return f"{examples:,} examples" if examples else ""


def thresholds(*variants: VariantResult) -> str:
    """The range of those that were chosen."""
    chosen = sorted(each for variant in variants for each in variant.thresholds)
    return " to ".join(dict.fromkeys(f"{each:.3g}" for each in chosen[:1] + chosen[-1:]))


def cost(results: Results, variant: VariantResult) -> str:
    """Times from two processes do not compare, so a reference's stands beside its variant's."""
    ours, theirs = variant.prediction_ms, variant.reference_prediction_ms
    if ours and theirs:
        return f"{ours / theirs:.2f}× ({ours:.2f} ms against {theirs:.2f})"
    beside = {each.reference for each in results.variants if each.reference_prediction_ms}
    return f"{ours:.2f} ms" if ours and variant.name not in beside else ""


def caption(results: Results) -> str:
    """Of the table of scores."""
    trained = set(map(trained_on, results.all_variants)) - {""}
    budget = f", after training on {trained.pop()}" if len(trained) == 1 else ""
    text = (
        f"Mean ± standard deviation over the seeds, on {results.study.manifest.verdict_set.name}"
        f"{budget}. Differences are in F1."
    )
    if any(
        found.paired and len(set(_finished(results, found))) > 1 for found in results.all_contrasts
    ):
        text += " A difference that is paired by seed uses only the seeds that both sides have."
    if chosen := thresholds(*results.all_variants):
        text += f" The selection set chose each run's no-answer threshold: {chosen}."
    if start := results.starting_model:
        text += f" Before fine-tuning, {start.name} scores {start.f1:.2f} F1."
    return one_line(text)


def _finished(results: Results, contrast: Contrast) -> list[int]:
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


_WHAT_NEXT = {
    None: "More runs are to come.",
    Stop.OUT_OF_BUDGET: "A higher max_runs may settle it.",
    Stop.FAILED: "A seed that it needs has failed, and no other takes its place.",
    Stop.BEYOND_POWER: f"On this test set, even {RUNGS[-1]} seeds a side are unlikely to reach it.",
}


def _why_no_verdict(contrast: Contrast, design: Design) -> str:
    if contrast.stopped == Stop.FAILED:
        return _WHAT_NEXT[Stop.FAILED]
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
    if contrast.needs_more_test_data:
        return "Only more test data can settle it: the difference varies too much between articles."
    if contrast.stopped not in (Stop.FIXED, Stop.BEYOND_POWER):
        return _WHAT_NEXT[contrast.stopped]
    text = (
        f"A new study would need about {contrast.seeds_needed} seeds a side, if the estimate holds."
    )
    if not design.ladder:
        text += " Adding seeds to this one, after a look, risks a false verdict."
    return text
