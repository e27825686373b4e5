import json

import pytest
from pydantic import ValidationError

from qafeatures.corpus import Example, read_examples
from qafeatures.errors import UserError
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import FORMAT_VERSION, StudyManifest, StudyRun, run_key
from qafeatures.study.storage.records import CurvePoint, describe_questions, score_lines
from tests.study.synthetic import PASSAGE, make_study

EXAMPLES = [
    Example("a", PASSAGE, "Who sold figs?", "Market", ("Ivo",)),
    Example(2, PASSAGE, "Ivo sold what kind of thing?", "Harbour", ("ripe figs",)),
    Example("c", PASSAGE, "How much rain fell?", "Market"),
    Example("d", PASSAGE, "Name a town.", "Market"),
]
LINES = [
    {"id": "d", "error": "too long"},
    {"id": "c", "answer": "", "start": None, "end": None},
    {"id": 2, "answer": "figs", "start": 14, "end": 18},
    {"id": "a", "answer": "Ivo", "start": 0, "end": 3},
]


@pytest.fixture
def folder(tmp_path):
    return make_study(tmp_path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*.json")}


def missing(study):
    return [run for run in study.manifest.runs if run not in study.records]


def update(folder, manifest):
    sets = {found.name: read_examples(found.path) for found in manifest.evaluation_sets}
    folder.write_manifest(manifest, sets)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_questions_are_described():
    assert describe_questions(EXAMPLES).model_dump() == {
        "ids": ["a", "2", "c", "d"],
        "documents": [0, 1, 0, 0],
        "question_words": ["who", "what", "how many", "other"],
        "answer_lengths": [1, 2, 0, 0],
        "overlaps": [100, 50, 0, 0],
    }


def test_lines_are_scored_in_the_order_of_the_questions():
    assert score_lines(EXAMPLES, LINES).model_dump(exclude_none=True) == {
        "em": "1010",
        "f1": [100, 66.6667, 100, 0],
        "avna": "1110",
        "starts": [0, 14, 0, 0],
        "lengths": [3, 4, 0, 0],
        "errors": [3],
    }


def test_absent_lines_and_wrong_offsets_are_refused():
    with pytest.raises(UserError, match="1 of 4 questions have no prediction, such as 'd'"):
        score_lines(EXAMPLES, LINES[1:])
    with pytest.raises(UserError, match="not the passage's text"):
        score_lines(EXAMPLES, [*LINES, {"id": "a", "answer": "Ivo", "start": 1, "end": 4}])


def test_writing_again_gives_the_same_bytes_and_no_text(folder):
    before, study = contents(folder), folder.read()
    update(folder, study.manifest)
    for record in study.records.values():
        folder.write_record(record)
    assert contents(folder) == before
    assert (len(study.records), missing(study), study.problems) == (6, [], [])
    assert not any(b"Ivo" in content for content in before.values())


def test_a_changed_key_neither_uses_nor_loses_the_old_record(folder):
    manifest = folder.read_manifest()
    changed = manifest.runs[0].model_copy(update={"key": run_key({}, {"train": "new"})})
    update(folder, manifest.model_copy(update={"runs": [changed, *manifest.runs[1:]]}))
    assert missing(folder.read()) == [changed]
    folder.record_path(changed).write_bytes(folder.record_path(manifest.runs[0]).read_bytes())
    assert missing(folder.read()) == [changed]
    update(folder, manifest)
    assert missing(folder.read()) == []


def test_a_record_clears_the_failure(folder):
    run, record = next(iter(folder.read().records.items()))
    folder.record_path(run).unlink()
    folder.write_failure(run, "out of memory")
    assert (folder.read().failures, missing(folder.read())) == ({run: "out of memory"}, [run])
    folder.write_record(record)
    assert not folder.failure_path(run).exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:100]),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"\xff\xfe"),
        lambda path: path.write_text("[]"),
        lambda path: edit(path, minutes="soon"),
        lambda path: edit(path, answers={}),
    ],
)
def test_a_damaged_record_counts_as_missing(folder, damage):
    run = folder.read_manifest().runs[2]
    damage(folder.record_path(run))
    study = folder.read()
    assert missing(study) == [run]
    assert folder.record_path(run).name in study.problems[0]


def test_a_newer_format_is_refused_and_left_alone(folder):
    manifest = folder.read_manifest()
    edit(folder.record_path(manifest.runs[0]), format_version=FORMAT_VERSION + 1)
    with pytest.raises(UserError, match=f"format {FORMAT_VERSION + 1}.*Upgrade"):
        folder.read()
    edit(folder.manifest_path, format_version=99)
    before = contents(folder)
    with pytest.raises(UserError, match="format 99"):
        update(folder, manifest)
    assert contents(folder) == before


def test_file_names_are_safe_and_distinct(tmp_path):
    names = ["../up", "a b", "a/b", "A B", "語", "x" * 999]
    runs = [StudyRun(variant=name, seed=1, key="0" * 64) for name in names]
    paths = [StudyFolder(tmp_path).record_path(run) for run in runs]
    assert {path.parent for path in paths} == {tmp_path / "records"}
    assert len({path.name.lower() for path in paths if len(path.name) < 100}) == len(names)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"variants": [{"name": "a"}, {"name": "a"}]}, "the variant 'a' 2 times"),
        ({"variants": [{"name": "a", "reference": "b"}]}, "no other variant"),
        ({"evaluation_sets": []}, "selection set"),
        ({"seeds": [1]}, "with seed 2"),
    ],
)
def test_a_manifest_must_agree_with_itself(folder, change, message):
    with pytest.raises(ValidationError, match=message):
        StudyManifest.model_validate(folder.read_manifest().model_dump() | change)


def test_a_diverged_loss_and_an_undecodable_message_can_be_stored(folder):
    (run, record), (failed, _) = list(folder.read().records.items())[:2]
    point = CurvePoint(examples=1, minutes=1, em=0, f1=0, avna=0, loss=float("nan"))
    folder.write_record(record.model_copy(update={"curve": [point]}))
    folder.record_path(failed).unlink()
    folder.write_failure(failed, "no file \udcff.json")
    study = folder.read()
    assert "NaN" not in folder.record_path(run).read_text()
    assert study.records[run].curve[0].loss is None
    assert study.failures[failed].startswith("no file ")
