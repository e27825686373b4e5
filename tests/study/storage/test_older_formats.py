"""Folders of every earlier format open whole, and their runs keep their keys."""

import json
import shutil

import pytest

from qafeatures import read_study
from qafeatures.commands import main
from qafeatures.corpus import Example, read_examples
from qafeatures.errors import UserError
from qafeatures.study.best_run import study_row
from qafeatures.study.planning.jobs import model_key
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.storage.folder import StudyFolder
from tests.study.running import ROOT
from tests.study.synthetic import make_study


def as_older(folder, version, **changes):
    """Rewrite each record as a release of that format would have."""
    for path in folder.path.glob("records/*.json"):
        content = json.loads(path.read_text()) | {"format_version": version} | changes
        if version < 3:
            del content["scoring"]
        path.write_text(json.dumps(content))


def test_a_study_folder_of_format_1_still_opens_and_reports(tmp_path):
    folder = shutil.copytree(ROOT / "fixtures/study-v1", tmp_path / "study")
    assert main(["report", str(folder)]) == 0
    found = json.loads((folder / "results.json").read_text())
    assert [run["status"] for run in found["runs"]] == ["finished"] * 6
    contrasts = [(each["variant"], each["paired"]) for each in found["contrasts"]]
    assert contrasts == [("match", False), ("short", True)]
    assert all(each["verdict"] for each in found["contrasts"])


def test_a_study_folder_of_format_2_opens_whole():
    study = StudyFolder(ROOT / "fixtures/study-v2").read()
    results = analyse(study)
    assert (len(study.records), study.problems, len(study.slicings)) == (20, [], 1)
    assert [(each.size, each.seeds, each.difference) for each in results.all_contrasts] == [
        (8, (3, 3), 0),
        (12, (3, 3), 0),
    ]
    # The sides scored alike, but on too few questions to be called equal.
    assert {(each.verdict, each.stopped) for each in results.all_contrasts} == {
        ("cannot tell", "out of budget")
    }
    assert all(each.identical and each.needs_more_test_data for each in results.all_contrasts)
    assert sum(each.verdict is not None for each in results.comparisons) == 10
    assert results.variants[1].setting == {"trainer.optimizer.lr": 0.01}
    assert results.variants[1].prediction_ratio == pytest.approx(1.13, abs=0.01)


@pytest.mark.parametrize(("name", "records"), [("slice", 9), ("smith", 21), ("wu", 33)])
def test_the_committed_studies_keep_their_released_records(name, records):
    study = StudyFolder(ROOT / "results" / name).read()
    assert (sum(run.seed <= 3 for run in study.records), study.problems) == (records, [])


def test_a_folder_of_format_3_opens_whole():
    study = StudyFolder(ROOT / "fixtures/study-v3").read()
    manifest, start = study.manifest, study.starting_model
    assert (len(study.records), study.problems, manifest.precision) == (6, [], 5)
    assert (manifest.verdict_set.unlabelled, manifest.verdict_set.shared_passages) == (1, 1)
    assert (start.name, sum(start.answers["test"].f1)) == (manifest.fine_tunes, 500)
    assert {each.starts_from for each in manifest.variants} == {
        each.data_hashes["fine_tune_from"] for each in study.records.values()
    }


def test_a_folder_of_format_4_opens_whole():
    result = read_study(ROOT / "fixtures/study-v4")
    study = result.analysis.study
    assert (len(study.records), study.problems) == (4, [])
    assert study.manifest.verdict_set.seen.keys() == {"training", "starting_model"}
    assert (len(study.stored_questions["test"].ids), len(study.questions["test"].ids)) == (17, 15)
    assert len(study.starting_model.answers["test"].f1) == 15
    assert not [note for note in result.notes if "earlier release" in note]


def test_reading_leaves_the_files_as_they_were_and_says_what_is_in_doubt(tmp_path):
    folder = shutil.copytree(ROOT / "fixtures/study-v3", tmp_path / "study")
    before = {path: path.read_bytes() for path in folder.rglob("*.json")}
    assert "scored the starting model with the baseline's decoder" in repr(read_study(folder))
    assert {path: path.read_bytes() for path in folder.rglob("*.json")} == before


def test_a_record_with_assumed_code_keeps_its_warning_and_its_weights(tmp_path):
    folder, config = make_study(tmp_path, seeds=[1]), {"model": {"type": "mine"}}
    hashes = {"train": "a" * 64, "code.mine": "b" * 64}
    as_older(folder, 2, code_assumed=True, config=config, data_hashes=hashes)
    assert "before your own classes were hashed" in repr(read_study(folder.path))
    run = folder.read_manifest().runs[0]
    weights = folder.run_path(
        run.model_copy(update={"key": model_key(config, {"train": "a" * 64})})
    )
    weights.mkdir()
    (weights / "best.th").touch()
    assert study_row(folder.path, "baseline")[0] == weights


def test_a_hash_is_assumed_only_for_code_that_stored_runs_used_and_only_once(tmp_path):
    folder = make_study(tmp_path, seeds=[1])
    as_older(folder, 3, config={"function": "mine:f"}, data_hashes={"code.mine:f": "a" * 64})
    now = [(role, "b" * 64) for role in ("code.mine:f", "reads.mine:f", "reads.mine:new")]
    assumed = folder.assumed_hashes(now)
    assert assumed == {"reads.mine:f": ["b" * 64]}

    manifest = folder.read_manifest().model_copy(update={"assumed_hashes": assumed})
    folder.write_manifest(
        manifest, {s.name: read_examples(s.path) for s in manifest.evaluation_sets}
    )
    assert folder.assumed_hashes([("reads.mine:f", "c" * 64)]) == assumed
    assert "all the code and files behind mine:f" in repr(read_study(folder.path))


def test_runs_that_were_scored_differently_are_not_pooled_with_new_ones(tmp_path):
    folder = make_study(tmp_path, seeds=[1])
    manifest = folder.read_manifest()
    sets = {each.name: read_examples(each.path) for each in manifest.evaluation_sets}
    chinese = Example("zh", "伊沃在港口卖无花果。", "谁卖无花果", "", ("伊沃",))
    unspaced = sets | {"test": [chinese, *sets["test"][1:]]}
    folder.write_manifest(manifest, unspaced)

    as_older(folder, 2)
    folder.write_manifest(manifest, sets)
    with pytest.raises(UserError, match="scored this script by whole words"):
        folder.write_manifest(manifest, unspaced)
    with pytest.raises(UserError, match="scored 144 questions of test, where 143 now count"):
        folder.write_manifest(manifest, sets | {"test": sets["test"][1:]})  # one has no label
