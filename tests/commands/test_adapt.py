import json
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pytest

import qafeatures
from qafeatures.commands import main
from qafeatures.corpus import read_examples
from qafeatures.evaluation.confidence import Cut, least_precision
from qafeatures.evaluation.squad import score_answer
from qafeatures.runtime.confidence import judging
from qafeatures.runtime.manifest import copy_export
from qafeatures.training import adapting
from tests.tiny import write_questions

ROOT = Path(__file__).parents[2]
TINY = ROOT / "fixtures" / "export-v1" / "reader"
SAMPLE = ROOT / "sample_data" / "dev.json"
CHOIR = "The choir sang in Tarn in {} and in Holm in 1980. Its leader was Rafe Odum."


@pytest.fixture
def data(tmp_path):
    """The tiny reader is right about each passage's leader, and wrong about the rest."""
    asked = [("Who led the choir?", "Rafe Odum"), ("Which word comes first?", "The choir")]
    rows = [(CHOIR.format(1900 + n), *pair) for n in range(25) for pair in asked]
    return write_questions(tmp_path / "data.jsonl", rows)


def adapt(data, *arguments, model=TINY):
    output = Path(data).with_name("adapted")
    return main(["adapt", str(data), "-o", str(output), "--model", str(model), *arguments]), output


def test_calibrating_for_a_precision_needs_no_torch_and_keeps_the_weights(data, tmp_path):
    output = tmp_path / "adapted"
    arguments = ["adapt", data, "-o", str(output), f"--model={TINY}", "--precision=0.9"]
    program = (
        "import sys; sys.modules['torch'] = sys.modules['allennlp'] = None;"
        f"from qafeatures.commands import main; arguments = {arguments!r};"
        "sys.exit(main(arguments) - 1 or main([*arguments, '--calibrate-only']))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and "add --calibrate-only" in done.stderr, done.stderr
    assert "answered 50% of the questions, 100% of them rightly" in done.stdout
    assert (output / "read.onnx").read_bytes() == (TINY / "read.onnx").read_bytes()
    reader = qafeatures.load(output, threads=1)
    assert reader("Who led the choir?", CHOIR.format(1910))["answer"] == "Rafe Odum"
    assert reader("Which word comes first?", CHOIR.format(1910))["answer"] == ""
    assert reader("Which word comes first?", CHOIR.format(1910), threshold=1)["answer"]


def test_a_precision_that_cannot_be_shown_fails_but_leaves_a_calibrated_reader(data, capsys):
    status, output = adapt(data, "--calibrate-only", "--precision=0.99")
    assert status == 1 and "can vouch for is 0.91" in capsys.readouterr().err
    assert not qafeatures.load(output).calibration.by_confidence


@pytest.mark.parametrize(("right", "bound"), [(0, 0), (21, 0.8962), (22, 0.9006)])
def test_few_answers_vouch_for_little(right, bound):
    cut = Cut(0.5, max(right, 1) / 100, float(bool(right)))
    assert least_precision(cut, 100) == pytest.approx(bound, abs=1e-4)


@pytest.mark.parametrize(("gain", "kept"), [(True, "tuned"), (False, "starting")])
def test_tuned_weights_are_kept_only_if_they_win_on_unseen_documents(
    data, tmp_path, monkeypatch, capsys, gain, kept
):
    trained_on, calibrate = [], judging.cross_calibrated

    class Tuner:
        def __init__(self, start, questions, scratch, packages):
            self.examples, self.scratch = [example for _, example in questions], scratch

        def tune(self, but=()):
            trained_on.append({x.passage for n, x in enumerate(self.examples) if n not in but})
            assert not trained_on[-1] & {self.examples[n].passage for n in but}
            copy_export(TINY, folder := self.scratch / str(len(trained_on)))
            (folder / "assets").mkdir(exist_ok=True)
            (folder / "assets" / "tuned").touch()
            return qafeatures.load(folder, threads=1)

    def judge(readers, folds, *rest):
        found = calibrate(readers, folds, *rest)
        pairs = zip(found.lines, folds.examples, strict=True)
        right = [x | {"answer": e.answer_texts[0], "no_answer_probability": 0} for x, e in pairs]
        return replace(found, lines=right) if gain and trained_on else found

    monkeypatch.setattr(adapting, "Tuner", Tuner)
    monkeypatch.setattr(adapting, "trainable", lambda model, *_: qafeatures.load(model, threads=1))
    monkeypatch.setattr(judging, "cross_calibrated", judge)
    status, output = adapt(data)
    assert status == 0 and f"the {kept} weights are kept" in capsys.readouterr().out
    assert (output / "assets" / "tuned").exists() == gain
    assert list(map(len, trained_on)) == [20] * 5 + [25] * gain
    if gain:
        assert adapt(data, "--calibrate-only", model=output.rename(tmp_path / "tuned"))[0] == 1
        assert "fine-tuned on 25 of the passages" in capsys.readouterr().err


def test_a_reader_still_answers_where_most_questions_have_no_answer(tmp_path, capsys):
    model = shutil.copytree(TINY, tmp_path / "eager")
    manifest = json.loads((model / "reader.json").read_text()) | {"no_answer_threshold": 1}
    (model / "reader.json").write_text(json.dumps(manifest))
    # Nothing tells the two kinds apart, so never answering would have the best F1.
    rows = [
        (CHOIR.format(1900 + n), "Who led the choir?", None if n % 3 else "Rafe Odum")
        for n in range(90)
    ]
    status, output = adapt(
        write_questions(tmp_path / "a.jsonl", rows), "--calibrate-only", model=model
    )
    assert status == 0 and "It abstains below a confidence of" in capsys.readouterr().out
    found = qafeatures.load(output, threads=1)("Who led the choir?", [row[0] for row in rows])
    assert any(each["answer"] for each in found)


def test_what_cannot_work_is_refused_before_any_work(data, tmp_path, capsys):
    frozen = shutil.copytree(TINY, tmp_path / "frozen", ignore=shutil.ignore_patterns("training"))
    few = write_questions(tmp_path / "few.jsonl", [(CHOIR, "Who led it?", "Rafe Odum")])
    for file, arguments, cause in [
        (few, [], "at least 30"),
        (data, ["--precision=90"], "such as 0.9"),
        (data, [], "Add --calibrate-only"),
    ]:
        status, output = adapt(file, *arguments, model=frozen)
        assert (status, output.exists()) == (1, False) and cause in capsys.readouterr().err
    output.mkdir()
    (output / "mine").touch()
    assert adapt(data, "--calibrate-only")[0] == 1 and "in use" in capsys.readouterr().err


def test_a_strangers_export_neither_runs_its_code_nor_takes_the_users_files(data, tmp_path, capsys):
    export = shutil.copytree(TINY, tmp_path / "strange")
    (export / "training/config.json").write_text(json.dumps({"model": {"type": "this.Model"}}))
    assert adapt(data, model=export)[0] == 1
    assert "--include-package this" in capsys.readouterr().err
    shutil.copy(TINY / "training/config.json", export / "training")
    manifest = json.loads((export / "reader.json").read_text())
    manifest["text"]["annotator"] = {"type": "that.Tagger"}
    (export / "reader.json").write_text(json.dumps(manifest))
    assert adapt(data, model=export)[0] == 1
    assert "--include-package that" in capsys.readouterr().err
    shutil.copy(TINY / "reader.json", export)
    (export / ".allennlp_plugins").write_text("this")
    with chdir(export):
        assert adapt(data, model=".")[0] == 1 and "came with" in capsys.readouterr().err
    (export / "training/weights.npz").unlink()
    (export / "training/weights.npz").symlink_to(data)
    status, output = adapt(data, "--calibrate-only", model=export)
    assert (status, output.exists()) == (1, False) and "is a link" in capsys.readouterr().err


@pytest.mark.slow
def test_the_shipped_reader_learns_the_sample_and_meets_a_precision(tmp_path, capsys):
    main(["split", str(SAMPLE), "-o", str(tmp_path), "--shares", "40", "60"])
    status, output = adapt(tmp_path / "dev.json", "--precision=0.9", model="squad1")
    assert status == 0
    unseen = read_examples(tmp_path / "test.json")
    lines = zip(qafeatures.load(output).answer(unseen), unseen, strict=True)
    f1s = [score_answer(x["answer"], e.answer_texts).f1 for x, e in lines if x["answer"]]
    assert len(f1s) > len(unseen) / 2 and sum(f1 >= 0.5 for f1 in f1s) >= 0.87 * len(f1s)
