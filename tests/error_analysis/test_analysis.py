import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from qafeatures import find_errors
from qafeatures.commands import TRAINING_MODULES, main
from tests.screening.invented import invent

ROOT = Path(__file__).resolve().parents[2]
HOSTILE = "<script>document.title='ran'</script> &amp; <img src=x> {{ 7 * 7 }} \u202e" + "w" * 90
PASSAGE = f"Ann Lee rowed 12 miles home. Bob Ray cooked figs. {HOSTILE}"
#: The gold answer, the reply, and the kind of error.
CASES = [
    ("12 miles", "12 miles", None),
    ("12 miles", "Bob Ray", "wrong sentence"),
    ("12 miles", "Ann Lee", "right sentence, wrong span"),
    ("Ann Lee", "Ann", "too short"),
    ("Ann Lee", f"It was {HOSTILE}", "not in the passage"),
    ("Ann Lee", "N/A", "abstained wrongly"),
    ("", "figs", "answered wrongly"),
    ("", "", None),
]
OWN = '''
from qafeatures.study.slices import Slice

def has_digit(example):
    """The answer has a <b>digit</b>."""
    return any(map(str.isdigit, example.answer_texts[0])) if example.answer_texts else None

def careless(example):
    return example.answer_texts[0]

@Slice.register("ending")
class Ending(Slice):
    def group(self, example):
        return example.passage[-200:]
'''
FEATURES = '''
def digit(text):
    """The word is a <i>number</i>."""
    return [word.isdigit() for word in text.words]
'''
FILES = ["gold.csv", "<i>replies.csv", "--prediction-columns", "id=key", "answer=reply"]


def write_sheet(path, *rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Forty articles with each case, and a reply short."""
    folder = tmp_path_factory.mktemp("errors")
    cases = [(f"<b>{n}", f"article {n // 8}", *case) for n, case in enumerate(CASES * 40)]
    gold = [(*case[:2], f"{PASSAGE} {case[1]}", f"Who? {HOSTILE}", case[2]) for case in cases]
    write_sheet(folder / FILES[0], ("id", "title", "context", "question", "answer"), *gold)
    write_sheet(folder / FILES[1], ("key", "reply"), *((case[0], case[3]) for case in cases[1:]))
    (folder / "own_slices.py").write_text(OWN)
    (folder / "own_digits.py").write_text(FEATURES)
    return folder


@pytest.fixture(scope="module")
def written(folder):
    """By a process in which the training stack cannot be imported."""
    blocked = f"sys.modules.update(dict.fromkeys({sorted(TRAINING_MODULES)}))"
    program = f"import sys; {blocked}; from qafeatures.commands import main; sys.exit(main())"
    options = ["--slices", "own_slices:has_digit", "ending", "document", "-o", folder / "out"]
    options += ["--include-package", "own_slices", "--features", "own_digits.py"]
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r}); {program}"]
    subprocess.run([*command, "errors", *FILES, *options], cwd=folder, check=True)
    return json.loads((folder / "out" / "errors.json").read_text())


@pytest.fixture
def errors(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run(*arguments):
        status = main(["errors", "--no-features", *map(str, arguments)])
        return status, capsys.readouterr().err

    return run


def test_the_totals_are_those_of_score(written, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert main(["score", *FILES]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert written["scores"] == scores
    counts = {each["kind"]: each["errors"] for each in written["kinds"]}
    assert counts == {kind: 40 for *_, kind in CASES if kind} | {"no prediction": 1}
    assert len(written["errors"]) == round(scores["total"] * (1 - scores["exact"] / 100)) == 241
    lost = sum(each["f1_lost"]["value"] for each in written["kinds"])
    assert 100 - lost == pytest.approx(scores["f1"]) == written["f1"]["value"]
    assert written["f1"]["low"] < scores["f1"] < written["f1"]["high"]
    for slicing in written["slices"][1:]:
        total = sum(group["questions"] * group["f1"]["value"] for group in slicing["groups"])
        assert total / scores["total"] == pytest.approx(scores["f1"])


def test_own_slices_and_features(written):
    digit, ending, document, *_ = written["slices"]
    assert [digit["title"], ending["title"]] == ["The answer has a <b>digit</b>", "ending"]
    sizes = {group["name"]: group["questions"] for group in digit["groups"]}
    assert sizes == {"yes": 120, "no": 120}
    # Every article scores alike in the second, which is no proof that the next one will.
    assert all(group["f1"]["low"] < group["f1"]["high"] for group in digit["groups"])
    # Each article is too small for an interval.
    assert [group["f1"]["low"] for group in document["groups"]] == [None] * 40
    (feature,) = written["features"]
    assert feature["name"].endswith("digit") and feature["low"] > 50


def test_the_page_keeps_text_as_text_and_fits_a_phone(written, folder):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 360, "height": 740})
        page.goto((folder / "out" / "report.html").as_uri())
        assert page.title() == "<i>replies.csv: errors"
        page.get_by_role("link", name="Not in the passage").click()
        assert page.locator("#not_in_passage + .columns .sample").first.is_visible()
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.locator("script, img").count() == 0
        assert page.locator(".sample").count() == 6 * 6 + 1
        assert page.locator(".question").first.text_content() == f"Who? {HOSTILE}"
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_threshold_and_offsets(errors, tmp_path):
    lines = [
        {"id": "<b>0", "answer": "12 miles", "no_answer_probability": 0.9},
        {"id": "<b>1", "answer": "script", "start": PASSAGE.rindex("script")},
    ]
    (tmp_path / "lines.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for _ in range(2):  # its own files may be replaced
        assert (
            errors(FILES[0], tmp_path / "lines.jsonl", "--threshold", 0.5, "-o", tmp_path)[0] == 0
        )
    content = json.loads((tmp_path / "errors.json").read_text())
    assert content["errors"][0]["kind"] == "abstained wrongly"
    assert content["errors"][1]["start"] == lines[1]["start"]
    assert content["f1"]["value"] == content["scores"]["f1"] == 0


def test_one_question_answered_rightly(errors, tmp_path):
    write_sheet(
        tmp_path / "one.csv", ("id", "context", "question", "answer"), (1, "Al.", "?", "Al")
    )
    assert errors(tmp_path / "one.csv", tmp_path / "one.csv", "-o", tmp_path)[0] == 0
    assert "Every answer is right." in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["report.html", "errors.json"])
def test_no_other_file_is_overwritten(errors, tmp_path, name):
    (tmp_path / name).write_text("mine")
    status, message = errors(*FILES, "-o", tmp_path)
    assert status == 1 and f"would overwrite {tmp_path / name}" in message
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent", "there is no slice"),
        ("own_slices:absent", "there is no slice"),
        ("nowhere:absent", "The module nowhere cannot be loaded"),
        ("own_slices:careless", "<b>6"),
    ],
)
def test_a_faulty_slice_is_named(errors, tmp_path, name, cause):
    status, message = errors(*FILES, "--slices", name, "-o", tmp_path)
    assert status == 1 and cause in message


def test_a_stored_analysis_is_known_as_ours_and_keeps_its_keys(errors, written, tmp_path):
    stored = (ROOT / "fixtures" / "errors-v1" / "errors.json").read_text()
    (tmp_path / "errors.json").write_text(stored)
    assert errors(*FILES, "-o", tmp_path)[0] == 0
    old = json.loads(stored)
    assert old.keys() == written.keys()
    for part in ("kinds", "slices", "features", "errors"):
        assert old[part][0].keys() == written[part][0].keys()


def test_functions_and_rows_in_memory():
    rows, nbest = invent(120)

    def constant(text):
        return [3] * len(text)

    def is_bought(example):
        return "bought" in example.question

    wrong = {
        row["id"]: next(x["text"] for x in nbest[row["id"]] if x["text"] not in row["answers"])
        for row in rows
    }
    found = find_errors(rows, wrong, features=[constant, "content_match"], slices=[is_bought])
    leads = [(each.name, round(each.right.value)) for each in found.features]
    assert leads == [("content_match", 100), ("constant", 50)]
    assert [group.name for group in found.slices[0].groups] == ["yes", "no"]
    assert [row["kind"] for row in found.rows] == ["wrong sentence"] * 120
    assert "<rect" in found._repr_html_() and "Wrong: 120 of 120" in repr(found)


def test_questions_that_the_model_was_trained_on_are_left_out():
    rows, _ = invent(20)
    lines = [{"id": row["id"], "answer": "It"} for row in rows]
    lines[:5] = ({"id": x["id"], "answer": x["answers"][0], "trained_on": True} for x in rows[:5])
    found = find_errors(rows, lines, features=[])
    assert (found.f1, found.overall.questions) == (0, 15)
    assert "trained on" in found.notes[0]
