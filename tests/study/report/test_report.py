import csv
import json
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import pytest
from playwright.sync_api import sync_playwright

from qafeatures.pages import figures
from qafeatures.study.reading import StudyResult
from qafeatures.study.report import phrases, plots
from qafeatures.study.report.rendering import page as report_page
from qafeatures.study.report.rendering import write_report
from qafeatures.study.report.samples import find_changes
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.storage.manifest import Variant
from tests.study.invented import Invented
from tests.study.synthetic import PASSAGE, VARIANTS, make_study

NAMES = ["=1+1 $\\x$", "_<b>a</b>|[語]&%"]
MARKED_UP = f"<script>document.title='ran'</script> 😀 &amp; <img src=x> {PASSAGE}"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A study whose names and passages look like markup, with one failed run."""
    variants = [Variant(name=NAMES[0]), Variant(name=NAMES[1], reference=NAMES[0])]
    root = tmp_path_factory.mktemp("report")
    folder = make_study(root, variants, seeds=(1, 2, 3, 4), passage=MARKED_UP, name="<i>\x1b")
    run = folder.read_manifest().runs[-1]
    folder.record_path(run).unlink()
    folder.write_failure(run, "Traceback\nMemoryError: <b>full</b>")
    results = analyse(folder.read())
    write_report(results, folder.path)
    return folder.path, results


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


def test_json_and_the_terminal_summary(report):
    path, results = report
    content = json.loads((path / "results.json").read_text())
    (contrast,) = content["contrasts"]
    assert [contrast[key] for key in ("reference", "variant", "verdict")] == [*NAMES, "helps"]
    assert 0 < contrast["low"] < contrast["difference"] < contrast["high"]
    assert content["budget"] == {"runs": 7, "examples": 2800, "minutes": 14, "devices": ["cpu"]}
    assert [run["status"] for run in content["runs"]] == ["finished"] * 7 + ["failed"]
    summary = repr(StudyResult(results))
    assert f"HELPS {contrast['difference']:+.2f}" in summary
    assert "seed 4, failed: MemoryError" in summary
    assert "\x1b" not in summary


def test_names_stay_text_in_the_tables(report):
    path, results = report
    markdown, latex, sheet = (
        (path / f"table.{suffix}").read_text(encoding="utf-8") for suffix in ("md", "tex", "csv")
    )
    assert r"| \_\<b\>a\<\/b\>\|\[語\]\&\% | 3 of 4 | 1,234 |" in markdown
    assert r"=1+1 \$\textbackslash{}x\$ & 4 & " in latex
    assert r"\textgreater{}\textbar{}{[}語{]}\&\% & 3 & " in latex
    first, second = csv.DictReader(sheet.splitlines())
    assert first["variant"] == second["reference"] == f"'{NAMES[0]}"
    assert float(second["low"]) == pytest.approx(results.contrasts[0].low, abs=1e-4)


def test_names_stay_text_in_the_plots(report):
    texts = {
        plot.stem: {text.strip() for text in ElementTree.parse(plot).getroot().itertext()}
        for plot in (report[0] / "plots").glob("*.svg")
    }
    assert NAMES[1] in texts.pop("forest")
    assert len(texts) == 3
    assert all(found >= set(NAMES) for found in texts.values())


@pytest.mark.parametrize(
    ("name", "lines"),
    [("pos", {"pos vs match"}), ("p" * 35, {"p" * 35, "vs match"})],
)
def test_the_forest_names_a_reference_on_the_same_line_if_it_fits(tmp_path, name, lines):
    variants = [*VARIANTS, Variant(name=name, reference="match")]
    results = analyse(Invented(lambda *_: 0, [1] * 3, variants=variants).finished())
    svg = figures.svg(plots.drawings(results)["forest"])
    assert lines <= set(ElementTree.fromstring(svg).itertext())


def test_long_names_take_no_width_from_the_curves():
    names = [f"a_variant_with_a_very_long_name_{number}" for number in range(4)]
    variants = [
        Variant(name=name, reference=names[0] if n else None) for n, name in enumerate(names)
    ]
    results = analyse(Invented(lambda *_: 0, [1] * 4, variants=variants).finished())
    figure = plots.drawings(results)["f1-by-examples"](figures.WIDE)
    with matplotlib.rc_context({"font.size": 9}):
        figure.draw_without_rendering()
    assert min(axes.get_position().width for axes in figure.axes) > 0.24


def test_a_ratio_stands_beside_the_two_times_that_give_it(report):
    baseline, match = report[1].variants
    baseline = replace(baseline, prediction_ms=62.7)
    match = replace(match, prediction_ms=52.2, reference_prediction_ms=48.7)
    results = replace(report[1], all_variants=[baseline, match])
    assert phrases.cost(results, match) == "1.07× (52.20 ms against 48.70)"
    assert phrases.cost(results, baseline) == ""


def test_the_page_links_to_every_file_beside_it(report):
    linked = set(re.findall(r'href="([^#"]+)"', (report[0] / "report.html").read_text("utf-8")))
    files = {*report[0].glob("*.*"), *report[0].glob("plots/*")}
    names = {path.relative_to(report[0]).as_posix() for path in files}
    assert linked == names - {"manifest.json", "report.html", ".report.sha256"}


def test_a_second_report_has_the_same_bytes(report):
    def contents():
        return {file: file.read_bytes() for file in report[0].rglob("*") if file.is_file()}

    before = contents()
    write_report(report[1], report[0])
    assert contents() == before


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_in_a_browser(report, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    address = (report[0] / "report.html").as_uri()
    page.goto(address)
    for summary in page.locator("details:not([open]) > summary").element_handles():
        summary.click()

    assert ([url for url in requests if not url.startswith("data:")], messages) == ([address], [])
    assert page.locator(".forest .name a").inner_text() == NAMES[1]
    assert page.locator(".card h3").inner_text() == NAMES[1]
    assert page.locator(".card .badge").inner_text() == "helps"
    assert "MemoryError: <b>full</b>" in page.locator("#notes").inner_text()
    passage = page.locator(".fixed .passage").first
    assert passage.text_content() == MARKED_UP
    assert page.locator("script, .passage img, h1 i").count() == 0
    assert page.locator(".fixed .passage .gold:not(.variant)").count() == 0
    assert page.locator(".fixed .passage .reference").first.inner_text() == "harbour"
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(drawn) == 3
    assert all(0 < natural <= width for natural in drawn)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_ten_verdicts_fit_a_phones_first_screen_ranked_and_in_the_dark(browser):
    results = analyse(Invented(lambda run, _: 2 * int(run.variant[1:]), [1] * 11).finished())
    page = browser.new_page(viewport={"width": 390, "height": 660}, color_scheme="dark")
    page.set_content(report_page(results, [], {}, find_changes(results, None)))
    shown = [float(text) for text in page.locator(".forest .amount b").all_inner_texts()]
    assert len(shown) == 10 and shown == sorted(shown, reverse=True)
    for result in (".forest", "#scores td .badge"):
        box = page.locator(result).first.bounding_box()
        assert box["x"] + box["width"] <= 390
    assert page.evaluate("document.querySelector('.forest').getBoundingClientRect().bottom") <= 660
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 31)"
    targets = page.evaluate("[...document.links].map(a => a.hash).filter(Boolean)")
    assert targets and all(page.locator(target).count() for target in targets)


def test_printing_hides_no_closed_panel_and_no_column_of_a_wide_table(report, browser):
    page = browser.new_page(viewport={"width": 200, "height": 800})
    page.emulate_media(media="print")
    page.goto((report[0] / "report.html").as_uri())
    assert page.evaluate("[...document.querySelectorAll('table')].every(t => t.checkVisibility())")
    edges = page.locator("table").evaluate_all(
        "tables => tables.map(table => table.getBoundingClientRect().right)"
    )
    # A browser shrinks the whole width of the document to fit the paper.
    assert 200 < round(max(edges)) <= page.evaluate("document.documentElement.scrollWidth")
