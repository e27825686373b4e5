"""The screen's gains beside those of real training, for docs/tasks/screening.md."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from scipy.stats import spearmanr

from qafeatures.pages import figures
from qafeatures.pages.wording import signed
from qafeatures.study.statistics.analysis import StudyAnalysis

#: Each study whose baseline was screened, and what the manual calls that model.
MODELS = {"screen_slice": "BiDAF", "screen_wu": "Wu's network"}
#: Wu's name for this feature. It differs only on the question's tokens, which no screen sees.
_SCREENED_AS = {"binary_match": "exact_match"}


class Gains(NamedTuple):
    screened: float
    promising: bool
    trained: float


def gains(folder: Path, results: StudyAnalysis) -> dict[str, Gains]:
    screen = json.loads((folder / "screen.json").read_text("utf-8"))
    screened = {each["feature"]: each for each in screen["features"]}
    found = {}
    for contrast in results.all_contrasts:
        each = screened[name := _SCREENED_AS.get(contrast.variant, contrast.variant)]
        found[name] = Gains(each["gain"], each["verdict"] == "promising", contrast.difference)
    return dict(sorted(found.items(), key=lambda item: -item[1].screened))


def table(found: Mapping[str, Gains]) -> str:
    rows = (
        f"| `{name}` | {signed(screened, 1)}{' *' * promising} | {signed(trained, 1)} |\n"
        for name, (screened, promising, trained) in found.items()
    )
    screened, _, trained = zip(*found.values(), strict=True)
    rank = f"Spearman's correlation is {spearmanr(screened, trained).statistic:.2f}."
    return f"| Feature | Screened | Trained |\n|---|--:|--:|\n{''.join(rows)}\n{rank}\n"


def drawing(by_study: Mapping[str, Mapping[str, Gains]]) -> figures.Drawing:
    def draw(width: float) -> Figure:
        figure = Figure((width, width * 0.8), layout="constrained")
        axes = figure.subplots()
        axes.axline((0, 0), slope=1, color=figures.GREY, linewidth=0.8)
        for number, (study, found) in enumerate(by_study.items(), 1):
            screened, _, trained = zip(*found.values(), strict=True)
            look = figures.series(number) | {"linestyle": ""}
            axes.plot(screened, trained, label=MODELS[study], **look)
        axes.set(xlabel="Screened gain in F1", ylabel="Trained gain in F1")
        axes.grid()
        axes.legend(frameon=False)
        return figure

    return draw
