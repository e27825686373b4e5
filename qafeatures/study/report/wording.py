"""Results in words and figures, the same on the page, in the tables and at the terminal."""

import re

from qafeatures.evaluation.verdicts import FEW_ARTICLES, Verdict
from qafeatures.study.analysis import Contrast, Results, Spread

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


def interval(contrast: Contrast) -> str:
    return "" if contrast.low is None else f"[{signed(contrast.low)}, {signed(contrast.high)}]"


def verdict(contrast: Contrast) -> str:
    return contrast.verdict or "no verdict"


def explanation(contrast: Contrast, margin: float) -> str:
    if contrast.difference is None:
        if contrast.paired:
            return "No seed has finished on both sides."
        idle = contrast.reference if contrast.seeds[0] else contrast.variant
        return f"No run of {idle} has finished."
    if contrast.low is None or contrast.high is None:
        if min(contrast.seeds) > 1:
            return "One question is too few for an interval."
        return "One seed cannot show how much runs vary. Each side needs two, and better three."
    if contrast.verdict == Verdict.HELPS:
        return f"Better by at least {contrast.low:.2f} F1."
    if contrast.verdict == Verdict.HURTS:
        return f"Worse by at least {-contrast.high:.2f} F1."
    if contrast.verdict == Verdict.NEGLIGIBLE:
        return f"Any difference is within the margin of {margin:g} F1."
    if contrast.needs_more_test_data:
        return "Only more test data can settle it: the difference varies too much between articles."
    return f"About {contrast.seeds_needed} seeds a side would settle it, if the estimate holds."


def caveats(results: Results) -> list[str]:
    """What a reader must know before trusting the verdicts."""
    study, chosen = results.study, results.study.manifest.verdict_set
    notes = []
    if study.missing:
        notes.append(
            f"The study is incomplete: {len(study.records)} of {len(study.manifest.runs)} runs "
            "have finished, and the results cover those alone."
        )
    for run, message in study.failures.items():
        last_line = message.strip().rpartition("\n")[2]  # a traceback ends with its cause
        notes.append(f"{run.variant}, seed {run.seed}, failed: {last_line[:300]}")
    notes += study.problems
    errors = sum(
        len(answers.errors)
        for record in study.records.values()
        for answers in record.answers.values()
    )
    if errors:
        notes.append(f"Predictions that gave an error count as wrong: {errors:,} over all runs.")
    if chosen.role == "selection":
        notes.append(
            "No set is held out. The verdicts come from the questions that also chose the "
            "checkpoints, which flatters the scores."
        )
    articles = len(set(study.questions[chosen.name].documents))
    if articles == 1:
        notes.append("The questions are all on one article, so the verdicts hold for it alone.")
    elif articles < FEW_ARTICLES:
        notes.append(f"The verdicts rest on only {articles} articles, so the intervals are rough.")
    return notes


def terminal_summary(results: Results) -> str:
    manifest = results.study.manifest
    lines = [f"{manifest.name}: F1 on {manifest.verdict_set.name}"]
    for variant in results.variants:
        scores = variant.scores.get(manifest.verdict_set.name)
        line = f"{variant.name}: {spread(scores['f1']) if scores else 'no finished run'}"
        if contrast := results.contrast_of(variant.name):
            line += (
                f"; against {contrast.reference}: {verdict(contrast).upper()} "
                f"{signed(contrast.difference)} {interval(contrast)} "
                f"{explanation(contrast, manifest.margin)}"
            )
        lines.append(line)
    notes = [f"\nnote: {one_line(note)}" for note in caveats(results)]
    return "\n  ".join(map(one_line, lines)) + "".join(notes)
