"""Rebuild the studies' tables and plots in the manual: python -m scripts.write_results

A page marks each table with the folder whose records it shows. The words around it are left
alone, so reread them when a verdict changes.
"""

import argparse
import re
import shutil
from functools import cache
from pathlib import Path

import qafeatures
from qafeatures.pages import figures
from qafeatures.study.report import phrases, plots
from qafeatures.study.statistics.analysis import StudyAnalysis
from qafeatures.study.statistics.comparisons import EARLY, EARLY_ANSWERABLE
from qafeatures.study.statistics.scores import ANSWERABLE
from qafeatures.study.statistics.variants import VariantResult
from scripts import published_scores, screened_and_trained
from scripts.published_scores import SMITH, WU
from scripts.smith_claims import claims

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/results/findings.md"
PAGES = (PAGE, ROOT / "docs/tutorials/worked-study.md", ROOT / "docs/tasks/screening.md")
IMAGES = ROOT / "docs/images"
BLOCK = re.compile(r"(?P<mark><!-- results/(?P<study>\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)
SCREENED = re.compile(BLOCK.pattern.replace("results/", "screened/"), re.DOTALL)
RECIPES_BLOCK = re.compile(r"(?P<mark><!-- recipes -->\n).*?(?=<!-- end -->)", re.DOTALL)
EPOCHS_BLOCK = re.compile(r"(?P<mark><!-- epochs -->\n).*?(?=<!-- end -->)", re.DOTALL)
CLAIMS = re.compile(r"(?P<mark><!-- claims -->\n).*?(?=<!-- end -->)", re.DOTALL)

PUBLISHED = {"smith_table": SMITH.scores, "wu_long": WU.scores}
#: The studies that follow a paper's own recipe.
RECIPES = {"smith_full": SMITH, "wu_full": WU}
#: Each plot in the manual: its study, and its name there.
DRAWN = {
    "smith-curves.svg": ("smith_table", "answerable-f1-by-examples"),
    "wu-curves.svg": ("wu", "f1-by-examples"),
    "encoder-sizes.svg": ("encoder", "sizes"),
    "sentence-sizes.svg": ("sentence", "sizes"),
}
#: The study whose report the manual shows.
PICTURED = "wu"
WORDED = (
    *("Variant", "Against", "Verdict", "Early F1"),
    *("Difference in answerable F1", "Difference in AvNA", "Early answerable F1"),
    *("Smith's claim", "Judged by", "Model", "Scored on"),
)
#: A column that has one value throughout becomes a sentence under its table.
SAID_ONCE = {"Seeds": "Each row has {} seeds.", "Against": "Differences are from {}."}
#: In pixels. The manual shows the picture smaller, so a wider one would be hard to read.
PAGE_WIDTH = 1000


@cache
def read(study: str) -> StudyAnalysis:
    return qafeatures.read_study(ROOT / "results" / study).analysis


def table(study: str) -> str:
    results = read(study)
    rows = [cells(study, results, variant) for variant in results.all_variants]
    sentences = []
    for heading, sentence in SAID_ONCE.items():
        if len(values := {row[heading] for row in rows} - {""}) == 1:
            sentences.append(sentence.format(*values))
            rows = [row | {heading: ""} for row in rows]
    text = markdown(rows)
    judged = results.study.manifest.verdict_set.name
    abstains = any(ANSWERABLE in each.scores.get(judged, ()) for each in results.all_variants)
    if abstains and study not in PUBLISHED:
        text += "\n" + markdown([abstaining_cells(results, each) for each in results.all_variants])
        sentences.append(f"Always abstaining scores {results.always_abstaining[judged]:.2f} F1.")
    return f"{text}\n{' '.join(sentences)}\n" if sentences else text


def markdown(rows: list[dict[str, str]]) -> str:
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    rule = ["---" if name in WORDED else "--:" for name in headings]
    lines = [headings, rule, *([row[heading] for heading in headings] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def cells(study: str, results: StudyAnalysis, variant: VariantResult) -> dict[str, str]:
    scores = variant.scores.get(results.study.manifest.verdict_set.name)
    contrast, published = results.contrast_of(*variant.row), PUBLISHED.get(study, {})
    return {
        "Variant": f"`{variant.name}`",
        "Size": f"{variant.size:,}" if variant.size else "",
        "Seeds": str(len(variant.seeds)),
        "EM": phrases.spread(scores["em"]) if scores and published else "",
        "F1": phrases.spread(scores["f1"]) if scores else "",
        "Against": f"`{contrast.reference}`" if contrast else "",
        "Difference in F1": phrases.amount(contrast) if contrast else "",
        "Verdict": phrases.verdict(contrast) if contrast else "",
        "Uncorrected": phrases.uncorrected(contrast) if contrast and published else "",
        "Early F1": outcome(results, variant, EARLY) if not published else "",
        "Early answerable F1": outcome(results, variant, EARLY_ANSWERABLE) if published else "",
        "Published EM / F1": published.get(variant.name, ""),
    }


def abstaining_cells(results: StudyAnalysis, variant: VariantResult) -> dict[str, str]:
    """A second table, which tells a gain in answering from one in abstaining."""
    scores = variant.scores.get(results.study.manifest.verdict_set.name, {})
    return {
        "Variant": f"`{variant.name}`",
        "Size": f"{variant.size:,}" if variant.size else "",
        "Thresholds": phrases.thresholds(variant),
        "Answerable F1": phrases.spread(scores[ANSWERABLE]) if ANSWERABLE in scores else "",
        "Difference in answerable F1": outcome(results, variant, ANSWERABLE),
        "AvNA": phrases.spread(scores["avna"]) if scores else "",
        "Difference in AvNA": outcome(results, variant, "avna"),
        "Early answerable F1": outcome(results, variant, EARLY_ANSWERABLE),
    }


def outcome(results: StudyAnalysis, variant: VariantResult, metric: str) -> str:
    found = results.main_comparison(variant.row, metric)
    return phrases.outcome(found) if found else ""


def claims_table() -> str:
    """It gives a figure only where the studies' own tables lack it."""
    shown = table("smith2") + table("smith_table")
    rows, above = [], ""
    for claim in claims(read("smith2"), read("smith_table")):
        measure = f"{claim.measure} in `{claim.study}`"
        rows.append(
            {
                "Smith's claim": "The same" if claim.words == above else claim.words,
                "Verdict": claim.mark if claim.mark == "unsettled" else f"**{claim.mark}**",
                "Judged by": measure if claim.figure in shown else f"{measure}: {claim.figure}",
            }
        )
        above = claim.words
    return markdown(rows)


def recipes_table() -> str:
    rows, sentences = [], []
    for study, paper in RECIPES.items():
        if (folder := ROOT / "results" / study).exists():
            own_rows, own_sentences = published_scores.describe(paper, folder)
            rows += own_rows
            sentences += own_sentences
    return f"{markdown(rows)}\n{' '.join(sentences)}\n" if sentences else markdown(rows)


def epochs_table() -> str:
    return markdown(published_scores.contrast_by_epoch(SMITH.contrast, ROOT / "results/smith_full"))


def screened(study: str) -> dict[str, screened_and_trained.Gains]:
    return screened_and_trained.gains(ROOT / "results" / study, read(study))


def with_current_tables(page: str) -> str:
    page = SCREENED.sub(
        lambda block: f"{block['mark']}\n{screened_and_trained.table(screened(block['study']))}\n",
        page,
    )
    page = RECIPES_BLOCK.sub(lambda block: f"{block['mark']}\n{recipes_table()}\n", page)
    page = EPOCHS_BLOCK.sub(lambda block: f"{block['mark']}\n{epochs_table()}\n", page)
    page = CLAIMS.sub(lambda block: f"{block['mark']}\n{claims_table()}\n", page)
    return BLOCK.sub(lambda block: f"{block['mark']}\n{table(block['study'])}\n", page)


def photograph(study: str, target: Path, chromium: str) -> None:
    """The report's first screen."""
    from playwright.sync_api import sync_playwright

    folder = ROOT / "results" / study
    qafeatures.read_study(folder).save(folder)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_viewport_size({"width": PAGE_WIDTH, "height": 800})
        page.goto((folder / "report.html").as_uri())
        plot = page.locator("figure").first.bounding_box()
        part = {"x": 0, "y": 0, "width": PAGE_WIDTH, "height": plot["y"] + plot["height"] + 12}
        page.screenshot(path=target, clip=part, full_page=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", action="store_true", help="the report too; needs chromium")
    args = parser.parse_args()
    chromium = shutil.which("chromium")
    if args.picture and not chromium:
        parser.error("--picture needs chromium on PATH")

    for page in PAGES:
        page.write_text(with_current_tables(page.read_text("utf-8")), "utf-8")
    for file, (study, plot) in DRAWN.items():
        (IMAGES / file).write_text(figures.svg(plots.drawings(read(study))[plot]), "utf-8")
    drawing = screened_and_trained.drawing(
        {name: screened(name) for name in screened_and_trained.MODELS}
    )
    (IMAGES / "screened-and-trained.svg").write_text(figures.svg(drawing, 4.6), "utf-8")
    if args.picture:
        photograph(PICTURED, IMAGES / "report.png", chromium)


if __name__ == "__main__":
    main()
