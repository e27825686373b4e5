import json
import shutil

import _jsonnet
import pytest
from playwright.sync_api import sync_playwright

import qafeatures
from qafeatures.screening.study_file import Origin
from tests.screening.invented import invent


def saved_study(folder, **keys):
    rows, nbest = invent(60)
    keys = keys or {"predictions": nbest}
    qafeatures.screen(rows, features=["content_match"], **keys).save(folder)
    return json.loads(_jsonnet.evaluate_file(str(folder / "study.jsonnet")))


def test_a_model_from_elsewhere_gets_a_small_bidaf_on_the_screened_questions(tmp_path):
    study = saved_study(tmp_path)
    assert [each["name"] for each in study["variants"]] == ["content_match"]
    assert study["base"]["train_data_path"] == str(tmp_path / "data" / "train.json")
    assert study["base"]["validation_data_path"] == str(tmp_path / "data" / "dev.json")
    assert study["held_out"] == {"test": str(tmp_path / "data" / "test.json")}


def test_the_users_own_run_is_studied_with_its_own_config(archive, tmp_path):
    config = json.loads((archive.parent / "config.json").read_text())
    study = saved_study(tmp_path, model=archive)
    assert study["base"] == config | {"validation_data_path": str(tmp_path / "data" / "dev.json")}
    assert study["held_out"] == {"test": str(tmp_path / "data" / "test.json")}


def test_a_config_that_the_user_did_not_train_is_never_copied(archive, tmp_path):
    reader = qafeatures.load(archive)
    run = shutil.copytree(archive.parent, tmp_path / "run")
    assert Origin.of(reader, run).config
    config = json.loads((run / "config.json").read_text())
    config["trainer"]["callbacks"] = [{"type": "elsewhere.Callback"}]
    (run / "config.json").write_text(json.dumps(config))
    assert Origin.of(reader, run).config is None


def test_a_feature_that_the_model_has_is_left_out_with_the_reason(tmp_path):
    origin = Origin(features=frozenset({"content_match"}), shipped="squad1-plus")
    rows, nbest = invent(100)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("qafeatures.screening.screen.Origin", lambda: origin)
        found = qafeatures.screen(rows, features=["content_match", "position"], predictions=nbest)
    with pytest.warns(UserWarning, match="leaves out content_match, which predictions has already"):
        found.save(tmp_path)
    assert "has already" in (tmp_path / "report.html").read_text()
    study = json.loads(_jsonnet.evaluate_file(str(tmp_path / "study.jsonnet")))
    assert [each["name"] for each in study["variants"]] == ["position"]
    assert study["base"]["fine_tune_from"] == "squad1"
    assert "Nothing new looked promising, and position came nearest." in repr(found)


def test_the_page_keeps_each_verdict_in_view_on_a_phone(tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    saved_study(tmp_path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 390, "height": 740})
        page.goto((tmp_path / "report.html").as_uri())
        table = page.locator("#table .scroll").bounding_box()
        verdicts = [each.bounding_box() for each in page.locator("#table .badge").all()]
    assert len(verdicts) == 3
    assert max(box["x"] + box["width"] for box in verdicts) <= table["x"] + table["width"]
