import json

import _jsonnet
import pytest

from qafeatures.errors import UserError
from qafeatures.study.execution import isolation
from qafeatures.study.execution.conductor import plan_study
from qafeatures.study.planning.jobs import StudySource, scoring_key
from qafeatures.study.storage.folder import StudyFolder
from tests.study.running import MATCH, ROOT, plan, write_study

TWO = """features: [
  { name: 'em', change: features.exact_match(), control: features.shuffled(self.change) },
  { name: 'tf', change: features.term_frequency() },
]"""
CHANGED = "variants: { a: { model: { dropout: 0.3 } } }"
VECTORS = "model.text_field_embedder.token_embedders.tokens.pretrained_file"


def configs(found):
    return {each.run.variant: each.portable for job in found.jobs for each in job.scorings}


def keys(found):
    return {(run.variant, run.seed): run.key for run in found.manifest.runs}


def test_add_one_leave_one_out_and_controls_have_their_features_and_references(tmp_path):
    found = plan(write_study(tmp_path, f"{TWO}, leave_one_out: true"))
    features = {
        name: {each["type"] for each in config["dataset_reader"]["token_indexers"].values()}
        for name, config in configs(found).items()
    }
    assert [(v.name, v.reference, features[v.name] - {"words"}) for v in found.design.variants] == [
        ("baseline", None, set()),
        ("em", "baseline", {"exact_match"}),
        ("em_shuffled", "em", {"shuffled"}),
        ("tf", "baseline", {"term_frequency"}),
        ("all", "baseline", {"exact_match", "term_frequency"}),
        ("without_em", "all", {"term_frequency"}),
        ("without_tf", "all", {"exact_match"}),
    ]
    # The same model is trained once, under whichever names.
    assert len(found.jobs) == 5


def test_a_study_is_named_after_its_file_or_else_after_what_it_compares(tmp_path):
    file = write_study(tmp_path)
    assert plan(file).design.name == "figs"
    assert plan(file.rename(tmp_path / "study.jsonnet")).design.name == "match against baseline"


def test_only_keeps_the_references_too(tmp_path):
    found = plan(write_study(tmp_path, TWO), {"only": ["em_shuffled"]})
    assert [variant.name for variant in found.design.variants] == ["baseline", "em", "em_shuffled"]
    assert found.manifest.family == 3  # "tf" is still a question that the study asks


def test_a_change_that_touches_every_part_is_merged_like_any_other(tmp_path):
    change = """{ model: { dropout: 0.3 }, dataset_reader: { lowercase: true },
      trainer: { num_epochs: 2 }, train_data_path: $.base.train_data_path }"""
    planned = configs(plan(write_study(tmp_path, f"variants: {{ a: {change} }}")))
    assert planned["a"]["model"] == planned["baseline"]["model"] | {"dropout": 0.3}


def test_a_stock_model_is_refused_before_it_trains(tmp_path):
    stock = json.dumps(str(ROOT / "training_config/stock/bidaf_features.jsonnet"))
    file = write_study(tmp_path, f"base: import {stock}")
    with pytest.raises(UserError, match="no predictor that gives character offsets"):
        plan_study(StudySource(file), StudyFolder(tmp_path), ["allennlp_models.rc.models.bidaf"])


@pytest.mark.parametrize(("name", "folder"), [("wu_short", "wu"), ("slice", "slice")])
def test_the_committed_records_keep_their_keys(tmp_path, name, folder):
    write_study(tmp_path)
    files = {"train_data_path": "train", "validation_data_path": "dev", "held_out.test": "test"}
    here = {key: str(tmp_path / f"{stem}.jsonl") for key, stem in files.items()}
    here |= {VECTORS: str(ROOT / "fixtures/vectors.txt")}
    file = ROOT / f"training_config/studies/{name}.jsonnet"
    jobs = plan_study(StudySource(file, data=here), StudyFolder(tmp_path)).jobs
    planned = {(s.run.variant, s.run.seed): (s, job) for job in jobs for s in job.scorings}
    records = StudyFolder(ROOT / "results" / folder).read().records
    assert len(records) >= 9
    for run, record in records.items():
        scoring, job = planned[run.variant, run.seed]
        assert job.hashes.keys() == record.data_hashes.keys()
        assert scoring_key(scoring.portable, job.portable, record.data_hashes) == run.key


def test_tuning_has_its_own_seed_and_never_sees_a_held_out_set(tmp_path):
    found = plan(
        write_study(tmp_path, MATCH), {"tune": {"model.dropout": [0, 0.3]}, "sizes": [4, 8]}
    )
    trials = [job for job in found.jobs if job.config["random_seed"] not in found.design.seeds]
    assert len(trials) == len(found.jobs) - len(trials) == 8
    assert {each.role for job in trials for each in job.evaluation_sets} == {"selection"}
    assert {job.config["model"]["dropout"] for job in trials} == {0, 0.3}


def test_overrides_reach_every_variant_and_what_the_file_derives(tmp_path):
    whole = json.loads(_jsonnet.evaluate_file(str(write_study(tmp_path, ""))))["base"]
    (tmp_path / "whole.json").write_text(json.dumps(whole | {"datasets_for_vocab_creation": None}))
    variants = """variants: {
      nested: { model: { dropout: 0.3 } },
      dotted: { 'trainer.num_epochs': $.base.trainer.num_epochs + 1 },
      '../a file; $(x)': 'whole.json',
    }"""
    found = plan(write_study(tmp_path, variants), {"trainer.num_epochs": 5, "seeds": [9]})
    assert {name: each["trainer"]["num_epochs"] for name, each in configs(found).items()} == {
        "baseline": 5,
        "nested": 5,
        "dotted": 6,
        "../a file; $(x)": 5,
    }
    assert configs(found)["nested"]["model"] == whole["model"] | {"dropout": 0.3}
    assert {job.config["pytorch_seed"] for job in found.jobs} == {9}
    assert {job.folder.parent for job in found.jobs} == {tmp_path / "study/runs"}


def test_a_key_follows_content_and_no_path_or_device(tmp_path):
    def keyed(name, vectors="figs 1 2\n", **overrides):
        file = write_study(tmp_path / name)
        (tmp_path / name / f"{name}.txt").write_text(vectors)
        return keys(plan(file, {VECTORS: str(tmp_path / name / f"{name}.txt"), **overrides}))

    first = keyed("a")
    assert keyed("b", **{"trainer.cuda_device": -1, "margin": 2}) == first
    for other in (keyed("a", vectors="figs 1 3\n"), keyed("a", **{"model.dropout": 0.3})):
        assert not set(other.values()) & set(first.values())


def test_a_file_that_changes_during_a_study_gives_no_record(tmp_path):
    (job,) = plan(write_study(tmp_path, "")).jobs
    (tmp_path / "train.jsonl").write_text("{}")
    with pytest.raises(UserError, match=r"train\.jsonl has changed"):
        isolation.call("qafeatures.study.execution.worker:perform", job, -1, 1, log=job.log)


@pytest.mark.parametrize(
    ("more", "overrides", "message"),
    [
        ("varients: {}", {}, "varients: no such key"),
        ("seeds: [", {}, "cannot evaluate"),
        ("seeds: [1, 1]", {}, "the seed 1 2 times"),
        ("seeds: 0", {}, "a count from 1"),
        ("variants: { baseline: {} }", {}, "the variant 'baseline' 2 times"),
        ("variants: { same: {} }", {}, "same config as its reference"),
        ("variants: { a: 'absent.jsonnet' }", {}, "no file .*absent.jsonnet"),
        ("variants: [{ name: 'a', change: {}, reference: 'b' }]", {}, "no variant 'b'"),
        ("variants: { a: features.add('x', { type: 'exact_mach' }) }", {}, "'a': .*exact_mach"),
        ("variants: { a: { distributed: { cuda_devices: [0, 1] } } }", {}, "one device"),
        ("seeds: 'many'", {}, "give 'auto', a list"),
        (f"{MATCH}, seeds: 'auto', max_runs: 5", {}, "first rung take 6 trainings"),
        ("seeds: 'auto', max_runs: 4, tune: { 'model.dropout': [0, 0.1] }", {}, "tuning take 5"),
        ("primary: 'tset'", {}, "no held-out set. Choose from test"),
        (f"{MATCH}, labels: {{ mtach: 'M' }}", {}, "'mtach'.*baseline, match, validation, test"),
        ("precision: 1", {}, "needs seeds: 'auto'"),
        ("seeds: 'auto', precision: 0", {}, "precision: .*greater than 0"),
        ("sizes: [4, 4]", {}, "the size 4 2 times"),
        ("tune: { 'model.dropout': [] }", {}, "at least 1 item"),
        ("tune: { 'modl.dropout': [0] }", {}, 'tune sets "modl.dropout".*nearest is "model"'),
        ("tune: { random_seed: [1, 2] }", {}, "cannot be tuned"),
        (f"{CHANGED}, tune: {{ 'model.dropout': [0] }}", {}, "'a': it sets model.dropout"),
        (
            "sizes: [4], variants: { a: { 'dataset_reader.max_instances': 2 } }",
            {},
            "`sizes` decides",
        ),
        (
            "choose_threshold: true, variants: { a: { 'model.no_answer_threshold': 0.2 } }",
            {},
            "`choose_threshold` decides",
        ),
        ("choose_threshold: true", {"tune": {"model.no_answer_threshold": [0]}}, "cannot be tuned"),
        ("slices: ['absent']", {}, "slice 'absent' cannot be built"),
        ("", {"trainer": {"type": "gradient_descent", "optimizer": "adam"}}, "learning curves"),
        (MATCH, {"trainr.num_epochs": 1}, "trainr.num_epochs"),
        (MATCH, {"validation_data_path": None}, "validation_data_path"),
    ],
)
def test_a_fault_is_named_before_anything_runs(tmp_path, more, overrides, message):
    with pytest.raises(UserError, match=message):
        plan(write_study(tmp_path, more), overrides)


@pytest.mark.parametrize(
    ("name", "variants", "ladder", "rescored"),
    [
        ("quickstart", 2, False, {}),
        ("smith", 9, True, {}),
        ("smith2", 2, False, {}),
        ("smith_table", 7, False, {}),
        ("features", 17, True, {}),
        ("wu", 12, True, {"switch_decoding"}),
        ("smith_one_epoch", 7, True, {}),
        ("wu_long", 2, False, {}),
        ("wu_full", 2, False, {}),
        ("smith_full", 2, False, {}),
        ("wu_short", 11, True, {"switch_decoding", "independent_ends"}),
    ],
)
def test_shipped_studies_pass_their_checks_without_data(
    tmp_path, monkeypatch, name, variants, ladder, rescored
):
    monkeypatch.chdir(tmp_path)
    found = plan_study(
        StudySource(ROOT / f"training_config/studies/{name}.jsonnet"), StudyFolder("study")
    )
    assert len(found.design.variants) == variants
    assert found.design.ladder == bool(found.design.max_runs) == ladder
    assert {variant.name for variant in found.design.variants if variant.rescores} == set(rescored)
    assert any("test.json" in message for message in found.missing)


@pytest.mark.parametrize(("name", "family"), [("smith", "bidaf"), ("wu", "fastqa")])
def test_the_papers_studies_train_the_shipped_configs(tmp_path, name, family):
    write_study(tmp_path)
    here = {
        "train_data_path": str(tmp_path / "train.jsonl"),
        "validation_data_path": str(tmp_path / "dev.jsonl"),
        "held_out": {},
        "dataset_reader.annotator.type": "spacy",
        VECTORS: None,
    }
    file = ROOT / f"training_config/studies/{name}.jsonnet"
    planned = configs(plan_study(StudySource(file, data=here), StudyFolder(tmp_path)))
    shipped = [path for path in ROOT.glob(f"training_config/{family}/*") if path.stem in planned]
    assert len(shipped) == {"smith": 7, "wu": 2}[name]
    for path in shipped:
        config = json.loads(_jsonnet.evaluate_file(str(path)))
        config["model"]["text_field_embedder"]["token_embedders"]["tokens"]["pretrained_file"] = (
            None
        )
        for key in ("dataset_reader", "model", "data_loader", "trainer"):
            assert planned[path.stem][key] == config[key]
