"""A screen's results as a page, a table for a paper, JSON, and lines for the terminal."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qafeatures import __version__, pages
from qafeatures.evaluation.folds import Gain
from qafeatures.files import write_text
from qafeatures.pages import latex
from qafeatures.pages.forest import Effect
from qafeatures.pages.passages import Piece, mark_up
from qafeatures.pages.wording import counted, interval, listed, one_line, signed
from qafeatures.screening.folders import MARK, PAGE
from qafeatures.screening.screen import PROMISING, Change, Finding, ModelScreen, Screen, verdict

FORMAT_VERSION = 1
RESULTS_FILE, TABLE_FILE = "screen.json", "table.tex"
CAVEAT = (
    "A screen measures the model as it now is, and an early gain may vanish with longer training: "
    "Smith's exact-match flag leads by 20 F1 early and by 2 at the end. Only a study can tell."
)


def write_report(screen: Screen, gold: Path, folder: Path) -> None:
    write_text(folder / RESULTS_FILE, json.dumps(as_json(screen), indent=2) + "\n")
    write_text(folder / TABLE_FILE, "".join(f"{line}\n" for line in _latex(screen)))
    page = pages.render(
        __package__,
        "screen.html.jinja",
        screen=screen,
        title=gold.name,
        rows=_by_feature(screen),
        caveat=CAVEAT,
        method=_method(screen),
        effects=_effects,
        pieces=_pieces,
        chosen=chosen_sentence,
    )
    write_text(folder / PAGE, page)


def as_json(screen: Screen) -> dict[str, Any]:
    def gains(f1: Gain, information: Gain) -> dict[str, Any]:
        figures = {"gain": f1.estimate, "low": f1.low, "high": f1.high}
        figures |= {"information": information.estimate}
        figures |= {"information_low": information.low, "information_high": information.high}
        rounded = {key: round(value, 4) or 0.0 for key, value in figures.items()}
        return rounded | {"verdict": verdict(f1, information)}

    return {
        MARK: __version__,
        "format_version": FORMAT_VERSION,
        "questions": screen.questions,
        "unit": screen.unit,
        "units": screen.units,
        "features": [
            {"feature": each.name, "model": model.name, **gains(each.f1, each.information)}
            | {"placebo": not each.reference, "fixes": each.fixes, "breaks": each.breaks}
            for model in screen.models
            for each in model.findings
        ],
        "chosen": [
            {"model": model.name, "features": model.choice.features}
            | gains(model.choice.f1, model.choice.information)
            | {"questions": model.choice.questions}
            for model in screen.models
        ],
        "models": [
            {"model": model.name, "f1": round(model.own_f1, 4), "warnings": model.warnings}
            | {"reference_f1": round(model.reference_f1, 4), "ceiling": round(model.ceiling_f1, 4)}
            for model in screen.models
        ],
        "notes": [*screen.notes, CAVEAT],
    }


def terminal_lines(screen: Screen) -> Iterator[str]:
    for model in screen.models:
        names = [
            one_line(each.name) + " (placebo)" * (not each.reference) for each in model.findings
        ]
        width = max(map(len, names))
        yield f"{one_line(model.name)}: {model.own_f1:.1f} F1 on {screen.questions:,} questions"
        yield f"  {'feature':{width}}  {'F1 gain':>7}  {'95% interval':18}  millinats"
        for name, each in zip(names, model.findings, strict=True):
            ends, information = interval(each.f1.low, each.f1.high), each.information.estimate
            gain = signed(each.f1.estimate)
            yield f"  {name:{width}}  {gain:>7}  {ends:18}  {round(information):+9}  {each.verdict}"
        yield one_line(chosen_sentence(model))
        yield from (f"warning: {one_line(warning)}" for warning in model.warnings)
        yield ""
    yield from (f"note: {note}" for note in (*screen.notes, CAVEAT))


def chosen_sentence(model: ModelScreen) -> str:
    choice = model.choice
    if not choice.features:
        return "No set was chosen: no feature gained clearly on the questions that choose."
    gain = f"{signed(choice.f1.estimate)} F1 {interval(choice.f1.low, choice.f1.high)}"
    return (
        f"Chosen set: {listed(choice.features)}. On {choice.questions:,} questions that had no "
        f"part in choosing: {gain}, {verdict(choice.f1, choice.information)}."
    )


def _method(screen: Screen) -> str:
    return (
        "Held-out gain in F1 from reordering each model's likeliest spans with one feature's help, "
        f"on {counted(screen.questions, 'question')}, with no training. The 95% intervals are over "
        f"{counted(screen.units, screen.unit)}, and corrected for {counted(screen.tests, 'test')}."
    )


def _effects(model: ModelScreen, number: int) -> list[Effect]:
    return [
        Effect(
            each.name,
            each.f1.estimate,
            each.f1.low,
            each.f1.high,
            each.verdict,
            note="" if each.reference else "placebo",
            link=f"feature-{number}-{place}",
        )
        for place, each in enumerate(model.findings)
    ]


def _pieces(change: Change) -> list[Piece]:
    answers = {"gold": change.example.label, "reference": change.before, "variant": change.after}
    return mark_up(change.example.passage, answers, match=change.marked)


def _by_feature(screen: Screen) -> dict[str, list[Finding | None]]:
    """Each feature's finding for each model, in the first model's order."""
    found = [{each.name: each for each in model.findings} for model in screen.models]
    return {name: [each.get(name) for each in found] for column in found for name in column}


def _latex(screen: Screen) -> Iterator[str]:
    def cell(each: Finding | None) -> str:
        if each is None:
            return "&"
        star = "$^*$" if each.verdict == PROMISING else r"\phantom{$^*$}"
        return (
            f"{latex.signed(each.f1.estimate)}{star} & {latex.interval(each.f1.low, each.f1.high)}"
        )

    def row(name: str, cells: Iterator[str]) -> str:
        return rf"{name} & {' & '.join(cells)} \\"

    def across(texts: Iterator[str]) -> Iterator[str]:
        return (rf"\multicolumn{{2}}{{c}}{{{text}}}" for text in texts)

    kind = "table" if len(screen.models) == 1 else "table*"
    yield rf"\begin{{{kind}}}[t]\centering\small  % needs \usepackage{{booktabs}}"
    yield rf"\begin{{tabular}}{{l{'r@{~}l' * len(screen.models)}}}\toprule"
    yield row("Feature", across(latex.escape(model.name) for model in screen.models))
    yield row("The model's own F1", across(f"{model.own_f1:.1f}" for model in screen.models))
    yield r"\midrule"
    for name, findings in _by_feature(screen).items():
        placebo = any(each and not each.reference for each in findings)
        label = latex.escape(name.replace("_", " ")) + " (placebo)" * placebo
        yield row(label, map(cell, findings))
    yield r"\bottomrule\end{tabular}"
    yield rf"\caption{{{latex.escape(_method(screen))} $^*$Promising, for the model as it now is.}}"
    yield rf"\label{{tab:screen}}\end{{{kind}}}"
