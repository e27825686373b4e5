"""Results in words and figures, the same on the page, in the tables and at the terminal."""

import re
from collections.abc import Iterable

from qafeatures.evaluation.verdicts import Verdict
from qafeatures.study.statistics.analysis import Contrast, Results, Spread, VariantResult
from qafeatures.study.statistics.breakdowns import Gap
from qafeatures.study.statistics.comparisons import SPEEDS, Comparison
from qafeatures.study.statistics.ladder import RUNGS, Stop
from qafeatures.study.statistics.scores import NAMES
from qafeatures.study.storage.manifest import Design

#: Control characters and halves of characters, which XML, UTF-8 or a terminal cannot take.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def signed(value: float | None) -> str:
    return "" if value is None else f"{value:+z.2f}"


def spread(score: Spread) -> str:
    return f"{score.mean:.2f}" + ("" if score.sd is None else f" ± {score.sd:.2f}")


def interval(contrast: Contrast | Comparison | Gap) -> str:
    return "" if contrast.low is None else f"[{signed(contrast.low)}, {signed(contrast.high)}]"


def verdict(contrast: Contrast | Comparison) -> str:
    return contrast.verdict or "no verdict"


def alone(contrast: Contrast) -> str:
    return f"this row alone [{signed(contrast.alone_low)}, {signed(contrast.alone_high)}]"


def stopped(contrast: Contrast) -> str:
    ours, theirs = contrast.seeds
    seeds = f"{ours} seeds a side" if ours == theirs else f"{ours} and {theirs} seeds"
    return f"stopped at {seeds}: {contrast.stopped}" if contrast.stopped else f"open at {seeds}"


def so_far(contrast: Contrast) -> str:
    outcome = f"{signed(contrast.difference)} {interval(contrast)} {verdict(contrast)}"
    return f"{contrast.row} against {contrast.reference}: {outcome}; {stopped(contrast)}"


def measure(found: Comparison) -> str:
    if found.metric not in SPEEDS:
        return f"{NAMES[found.metric]} on {found.set}"
    when = f" after {found.examples:,} examples" if found.examples else ""
    return f"{NAMES[SPEEDS[found.metric]]}{when} on the selection set"


def outcome(found: Comparison) -> str:
    return (
        f"{measure(found)}: {verdict(found)} {signed(found.difference)} {interval(found)}".strip()
    )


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


def cost(variant: VariantResult) -> str:
    if variant.prediction_ms is None:
        return ""
    ratio = f" ({variant.prediction_ratio:.2f}×)" if variant.prediction_ratio else ""
    return f"{variant.prediction_ms:.1f} ms{ratio}"


def label(design: Design, name: str) -> str:
    """What a paper calls a variant or a set."""
    return one_line(design.labels.get(name) or name.replace("_", " "))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Iterable[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last


def explanation(contrast: Contrast, margin: float) -> str:
    if contrast.stopped == Stop.FAILED:
        return "A seed that it needs has failed, and no other takes its place."
    if contrast.difference is None:
        if contrast.paired:
            return "No seed has finished on both sides."
        idle = contrast.reference if contrast.seeds[0] else contrast.variant
        return f"No run of {idle} has finished."
    if contrast.low is None or contrast.high is None:
        if min(contrast.seeds) > 1:
            return f"An interval needs two questions, and on the ladder {RUNGS[0]} seeds a side."
        return "One seed cannot show how much runs vary. Each side needs two, and better three."
    if contrast.verdict == Verdict.HELPS:
        return f"Better by at least {contrast.low:.2f} F1."
    if contrast.verdict == Verdict.HURTS:
        return f"Worse by at least {-contrast.high:.2f} F1."
    if contrast.verdict == Verdict.NEGLIGIBLE:
        return f"Any difference is within the margin of {margin:g} F1."
    if contrast.needs_more_test_data:
        return "Only more test data can settle it: the difference varies too much between articles."
    if contrast.seeds_needed is None:
        return "A higher max_runs may settle it." if contrast.stopped else "More runs are to come."
    seeds = f"About {contrast.seeds_needed} seeds a side"
    if contrast.stopped == Stop.BEYOND_POWER:
        seeds += f", past the ladder's {RUNGS[-1]},"
    return f"{seeds} would settle it, if the estimate holds."
