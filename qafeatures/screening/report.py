"""A screen's result: as rows, terminal text, a notebook's table, a page, LaTeX and JSON."""

import json
import os
import shlex
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qafeatures import __version__, pages
from qafeatures.evaluation.intervals import Estimate
from qafeatures.files import OutputInUse, require_replaceable, write_outputs, write_text
from qafeatures.pages import latex
from qafeatures.pages.forest import Effect
from qafeatures.pages.passages import Piece, mark_up
from qafeatures.pages.wording import counted, interval, listed, one_line, signed
from qafeatures.results import Result, Row
from qafeatures.screening.findings import (
    CHANGE,
    NOTHING_FOUND,
    PROMISING,
    UNCLEAR,
    Change,
    Finding,
    Findings,
    Gains,
)
from qafeatures.screening.study_file import STUDY_FILE, StudyPlan

FORMAT_VERSION = 2
PAGE, TABLE_FILE = "report.html", "table.tex"
CAVEAT = (
    "These gains are those of a correction. In training, an early gain may vanish: Smith's "
    "exact-match flag leads by 20 F1 early and by 2 at the end. Only a study can tell."
)
#: The page's plot shows this many features, and the placebos. Its table has them all.
_PLOTTED = 10


@dataclass(frozen=True)
class ScreenedModel:
    """One model of a screen."""

    name: str
    #: What `score` gives its answers to all the labelled questions that it was not trained on.
    f1: float
    questions: int
    findings: Findings

    @property
    def effects(self) -> list[Effect]:
        """Each feature's gain over the refit, for a forest plot."""
        return [
            Effect(
                each.name,
                each.gains.over_refit.value,
                each.gains.over_refit.low,
                each.gains.over_refit.high,
                each.gains.verdict,
                note=_small_print(each),
            )
            for each in self.findings.features
        ]

    @property
    def chosen_sentence(self) -> str:
        """The chosen set and its gains."""
        chosen = self.findings.chosen
        if len(chosen.names) < 2:
            return "No set was chosen, since no two features add clearly to each other."
        return (
            f"Chosen set: {listed(chosen.names)}. On the {chosen.questions:,} questions that had "
            f"no part in choosing it, it gains {_amount(chosen.gains.over_refit)} F1 over the "
            f"refit, and {_amount(chosen.gains.over_model)} over the model."
        )


@dataclass(frozen=True, repr=False)
class ScreenResult(Result):
    """What `qafeatures.screen` returns.

    `rows` has one row for each feature on each model, `models` has each model's own figures, and
    `to_json()` is all that screen.json holds.
    """

    #: The data's path, or "the data".
    data: str
    #: How many questions were screened, and how many more of the data were kept for a study's test.
    questions: int
    test_questions: int
    #: What the intervals are over, "article" or "passage", and how many there are.
    unit: str
    units: int
    #: How many pairs of a feature and a model the intervals are corrected for.
    tests: int
    models: list[ScreenedModel]
    study: StudyPlan
    #: What `qafeatures adapt` needs to ship the first model's correction. It is None unless the
    #: data and that model were given by their paths.
    adapt_arguments: list[str] | None
    notes: list[str]

    @property
    def rows(self) -> list[Row]:
        return [
            {"feature": each.name, "model": model.name, **_gains_as_json(each.gains)}
            | {"placebo": each.is_placebo, "fixes": each.fixes.count, "breaks": each.breaks.count}
            for model in self.models
            for each in model.findings.features
        ]

    def to_json(self) -> dict[str, Any]:
        """The content of screen.json."""
        return {
            "qafeatures": __version__,
            "format_version": FORMAT_VERSION,
            "questions": self.questions,
            "test_questions": self.test_questions,
            "unit": self.unit,
            "units": self.units,
            "features": self.rows,
            "chosen": list(map(_chosen_as_json, self.models)),
            "models": list(map(_model_as_json, self.models)),
            "notes": [*self.notes, *self.study.notes, CAVEAT],
        }

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *self.steps_in_python])

    def summary(self) -> str:
        """The tables and the notes, without the next steps."""
        lines = [line for model in self.models for line in (*self._text(model), "")]
        return "\n".join([*lines, *(f"note: {one_line(x)}" for x in (*self.notes, CAVEAT))])

    @property
    def steps_in_python(self) -> list[str]:
        """The next steps, for someone who called the function."""
        steps = ["Next, `qafeatures.adapt(data, model, features)` makes a reader that uses them."]
        if self.study.variants:
            steps.append(
                f"Or `save(folder)`, and run the study. {one_line(self.study.description)}"
            )
        return steps

    def adapt_command(self, folder: Path) -> str | None:
        """The shell command that makes a reader with the features, if there is one."""
        if self.adapt_arguments is None:
            return None
        output = "-o", str(folder / "reader")
        return shlex.join(["qafeatures", "adapt", *self.adapt_arguments, *output])

    def _repr_html_(self) -> str:
        return pages.render(__package__, "notebook.html.jinja", screen=self, caveat=CAVEAT)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write report.html, table.tex, screen.json and the study into `folder`.

        It warns of an edited table or study, which is kept, and of whatever the study leaves out.
        """
        for note in self.write(Path(folder).expanduser())[1]:
            warnings.warn(note, stacklevel=2)

    def write(self, folder: Path) -> tuple[str | None, list[str]]:
        """As `save`, but return the study's command, if one was written, and the warnings."""
        require_own_folder(folder, "screen", TABLE_FILE)
        notes, study = list(self.study.notes), self.study.files(folder)
        command = self.study.command(folder) if study else None
        try:
            write_outputs({folder / TABLE_FILE: self._latex()}, "screen")
        except OutputInUse as error:
            notes.append(f"{TABLE_FILE} was not written: {error}")
        try:
            write_outputs(study, "screen", remove=[folder / STUDY_FILE] * (not study))
        except OutputInUse as error:
            command = None
            notes.append(f"{STUDY_FILE} was not written: {error}")
        page = pages.render(
            __package__,
            "screen.html.jinja",
            screen=self,
            title=Path(self.data).name,
            caveat=CAVEAT,
            command=command,
            adapt_command=self.adapt_command(folder),
            study_file=folder / STUDY_FILE,
            study_notes=notes,
            plotted=_plotted,
            pieces=_pieces,
            least_change=CHANGE,
        )
        write_text(folder / "screen.json", json.dumps(self.to_json(), indent=2) + "\n")
        write_text(folder / PAGE, page)
        return command, notes

    @property
    def method(self) -> str:
        """What the figures are, in sentences that suit a caption."""
        return (
            "Held-out F1 after reordering each model's likeliest spans with one feature's help, on "
            f"{counted(self.questions, 'question')}, with no training. Gains are over a refit with "
            f"no feature. The 95% intervals are over {counted(self.units, self.unit)}, and "
            f"corrected for {counted(self.tests, 'test')}."
        )

    def scope(self, model: ScreenedModel) -> str:
        """Which questions the screen's figures are on, if not all that the model's F1 is on."""
        if self.questions == model.questions:
            return ""
        kept = (
            f", leaving {self.test_questions:,} for the study's test" if self.test_questions else ""
        )
        return f"The figures below are on {self.questions:,} of them{kept}."

    @property
    def by_feature(self) -> dict[str, list[Finding | None]]:
        """Each feature's finding on each model, in the first model's order."""
        found = [{each.name: each for each in model.findings.features} for model in self.models]
        return {name: [each.get(name) for each in found] for column in found for name in column}

    def _text(self, model: ScreenedModel) -> Iterator[str]:
        findings = model.findings
        table = [
            ("", f"{'F1':>5}  {'gain':>7}  95% interval"),
            ("the model itself", f"{findings.model_f1:5.1f}"),
            ("refit, no feature", f"{findings.refit_f1:5.1f}"),
        ]
        for each in findings.features:
            gains, gain = each.gains, each.gains.over_refit
            figures = (
                f"{gains.f1:5.1f}  {signed(gain.value):>7}  {interval(gain.low, gain.high):16}"
            )
            verdict = f"{gains.verdict}: {gains.doubt}" if gains.doubt else gains.verdict
            name = one_line(each.name) + " (placebo)" * each.is_placebo
            table.append((name, f"{figures}  {verdict}"))
        width = max(len(name) for name, _ in table)
        heading = f"{model.name}: {model.f1:.1f} F1 on {counted(model.questions, 'question')}."
        yield one_line(f"{heading} {self.scope(model)}")
        yield from (f"  {name:{width}}  {figures}" for name, figures in table)
        yield one_line(model.chosen_sentence)
        yield from (f"warning: {one_line(warning)}" for warning in findings.warnings)

    def _latex(self) -> str:
        def cells(finding: Finding | None) -> list[str]:
            if finding is None:
                return ["", "", ""]
            gains, gain = finding.gains, finding.gains.over_refit
            mark = {PROMISING: "$^*$", UNCLEAR: "$^?$"}.get(gains.verdict, r"\phantom{$^*$}")
            ends = latex.interval(gain.low, gain.high)
            return [f"{gains.f1:.1f}", latex.signed(gain.value) + mark, ends]

        def baseline(label: str, f1s: list[float]) -> list[str]:
            return [label, *(cell for f1 in f1s for cell in (f"{f1:.1f}", "", ""))]

        lines: list[latex.Line] = [
            ["", *(latex.spanning(3, latex.escape(model.name)) for model in self.models)],
            ["Feature", *["F1", latex.spanning(2, "Gain")] * len(self.models)],
            latex.RULE,
            baseline("The model itself", [each.findings.model_f1 for each in self.models]),
            baseline("Refit, no feature", [each.findings.refit_f1 for each in self.models]),
            latex.RULE,
        ]
        for name, findings in self.by_feature.items():
            is_placebo = any(each and each.is_placebo for each in findings)
            label = latex.escape(name.replace("_", " ")) + " (placebo)" * is_placebo
            lines.append([label, *(cell for each in findings for cell in cells(each))])
        caption = f"{latex.escape(self.method)} $^*$Promising: it also beats the model itself."
        if any(row["verdict"] == UNCLEAR for row in self.rows):
            caption += " $^?$It may not beat the model, or may not raise the fit's objective."
        layout = "l" + "rr@{~}l" * len(self.models)
        return latex.table(layout, lines, caption, wide=len(self.models) > 1, label="tab:screen")


def require_own_folder(folder: Path, command: str, *others: str) -> None:
    """Raise `OutputInUse` unless `command` may write its page and its JSON into `folder`.

    A study writes files of the same names, and the user's input may be called errors.json. Nobody
    edits these two, so they are known by their content, whichever release wrote them.

    Args:
        folder: The output folder.
        command: "screen" or "errors".
        others: More files that must not be in the way, unless the folder has the command's JSON.
    """

    def holds(path: Path, mark: str) -> bool:
        return path.is_file() and mark.encode() in path.read_bytes()

    data, page = folder / f"{command}.json", folder / PAGE
    doubtful = [] if holds(page, f">qafeatures {command}<") else [page]
    if not (holds(data, '"qafeatures":') and holds(data, '"format_version":')):
        doubtful += [data, *(folder / name for name in others)]
    require_replaceable(doubtful, command)


def _gains_as_json(gains: Gains) -> dict[str, Any]:
    figures = {"f1": gains.f1, **gains.over_refit.to_json("gain")}
    for name, each in (("over_model", gains.over_model), ("information", gains.information)):
        figures |= {name: each.value, f"{name}_low": each.low, f"{name}_high": each.high}
    rounded = {key: round(value or 0, 4) or 0.0 for key, value in figures.items()}
    return rounded | {"verdict": gains.verdict}


def _chosen_as_json(model: ScreenedModel) -> dict[str, Any]:
    chosen = model.findings.chosen
    found = {"model": model.name, "features": chosen.names, **_gains_as_json(chosen.gains)}
    if chosen.names and found["verdict"] == NOTHING_FOUND:  # a member showed a gain on more data
        found["verdict"] = UNCLEAR
    return found | {"questions": chosen.questions}


def _model_as_json(model: ScreenedModel) -> dict[str, Any]:
    findings = model.findings
    return {
        "model": model.name,
        "f1": model.f1,
        "questions": model.questions,
        "screened_f1": round(findings.model_f1, 4),
        "reference_f1": round(findings.refit_f1, 4),
        "ceiling": round(findings.ceiling_f1, 4),
        "warnings": findings.warnings,
    }


def _amount(gain: Estimate) -> str:
    return f"{signed(gain.value)} {interval(gain.low, gain.high)}"


def _small_print(finding: Finding) -> str:
    parts = ["placebo" * finding.is_placebo, f"{finding.gains.f1:.1f} F1", finding.gains.doubt]
    return ", ".join(filter(None, parts))


def _plotted(model: ScreenedModel, number: int) -> list[Effect]:
    """The best features and the placebos, each with a link to its examples."""
    pairs = enumerate(zip(model.findings.features, model.effects, strict=True))
    return [
        replace(effect, link=f"feature-{number}-{place}")
        for place, (finding, effect) in pairs
        if place < _PLOTTED or finding.is_placebo
    ]


def _pieces(change: Change) -> list[Piece]:
    answers = {"gold": change.example.label, "reference": change.before, "variant": change.after}
    return mark_up(change.example.passage, answers, match=change.marked)
