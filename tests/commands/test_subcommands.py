"""Faults that end an `allennlp` command on one line."""

import asyncio
import errno
import gzip
import importlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from types import SimpleNamespace

import pytest
from allennlp.commands import main
from allennlp.common import Params

from qafeatures.commands import subcommands
from qafeatures.errors import SetupError, UserError
from qafeatures.install import wheels
from qafeatures.training import checkpointer
from tests.tiny import ALLENNLP, CONFIGS, DATA, ROOT, config, contained, read_lines

LINE = '{"passage": "The café opened in 1884.", "question": "When?"}\n'


@pytest.fixture
def allennlp(tmp_path, monkeypatch):
    """Runs a command in this process, and gives the line that it ended on."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("allennlp.commands.import_plugins", lambda: None)
    config("bidaf/exact_match").to_file("config.json")
    (tmp_path / "in.jsonl").write_text(LINE, encoding="utf-8")
    (tmp_path / "out").write_text("kept")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["allennlp", *map(str, arguments)])
        try:
            with contained():
                main()
        except SystemExit as ending:
            assert ending.code.startswith("error: ") and "\n" not in ending.code
            return ending.code
        return None

    return run


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        ("base + {a: }", "", "mine.jsonnet:2:12"),
        ("base + {a: base.modle}", "", "modle (at mine.jsonnet:2"),
        ("import 'absent.libsonnet'", "", "absent.libsonnet"),
        ("[base]", "", "is not a config"),
        ("base + {model: {dropout: 0.1}}", "", "`model+: {...}`"),
        ("base + {dataset_reader: {lowercase: true}}", "", "`dataset_reader+: {...}`"),
        ("base + {model+: {text_field_embedder: {type: 'fused'}}}", "", "text_field_embedder+:"),
        (f"import '{CONFIGS}/studies/quickstart.jsonnet'", "", "`qafeatures study`"),
        ("base", '{"trainr.num_epochs": 1}', 'no "trainr". The nearest is "trainer"'),
        ("base", '{"model.decodr.beam": 1}', 'no "model.decodr". The nearest is "decoder"'),
        ("base", '{"trainer.num_epoch": 1}', "num_epoch"),
        ("base", '{"trainer.num_epochs.x": 1}', "holds no keys"),
        ("base", "trainer.num_epochs=1", "jsonnet cannot evaluate -o"),
        ("base", '{"distributed": {"cuda_devices": [63, 64]}}', "GPU 63 cannot be used"),
    ],
)
def test_a_bad_config_leaves_the_folder_alone(allennlp, tmp_path, text, overrides, message):
    (tmp_path / "mine.jsonnet").write_text(f"local base = import 'config.json';\n{text}")
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "earlier").touch()
    assert message in allennlp("train", "mine.jsonnet", "-s", "run", "--force", "-o", overrides)
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["earlier"]


def test_a_used_folder_and_a_missing_config(allennlp):
    assert "--recover" in allennlp("train", "config.json", "-s", ".")
    assert "absent.jsonnet" in allennlp("train", "absent.jsonnet", "-s", "run")


def test_a_trainer_that_replaced_the_bases_is_pointed_out(allennlp, capsys):
    allennlp("train", "config.json", "-s", ".", "-o", '{"trainer": {"num_epochs": 1}}')
    assert "`trainer+: {...}`" in capsys.readouterr().err


def test_a_full_disk_before_and_during_training(allennlp, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=1 << 30, free=0))
        assert "disk is full at run" in allennlp("train", "config.json", "-s", "run")
    assert not (tmp_path / "run").exists()

    class Full:
        room = 2000

        def write(self, data):
            self.room -= len(data)
            if self.room < 0:
                raise OSError(errno.ENOSPC, "No space left on device")

        def flush(self):
            pass

    with monkeypatch.context() as patch:
        save = checkpointer.torch.save
        patch.setattr(checkpointer.torch, "save", lambda state, _: save(state, Full()))
        assert "disk is full" in allennlp("train", "config.json", "-s", "run")
    assert allennlp("train", "config.json", "-s", "run", "--recover") is None
    assert (tmp_path / "run" / "model.tar.gz").exists()


@pytest.mark.parametrize("command", ["predict", "evaluate"])
@pytest.mark.parametrize("length", [0, 300, 9000])
def test_a_truncated_archive(allennlp, archive, tmp_path, command, length):
    (tmp_path / "cut.tar.gz").write_bytes(archive.read_bytes()[:length])
    assert "cut.tar.gz is not a whole model archive" in allennlp(command, "cut.tar.gz", "in.jsonl")


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_an_archive_is_checked_before_the_stock_command_has_it(allennlp, tmp_path, command):
    with tarfile.open("climbs.tar.gz", "w:gz") as packed:
        packed.add("out", os.path.relpath(tmp_path / "escaped", tempfile.gettempdir() + "/any"))
    assert "is not a model archive" in allennlp(command, "climbs.tar.gz", "in.jsonl")
    assert not (tmp_path / "escaped").exists()

    shutil.unpack_archive(ROOT / "fixtures/archive-v2/model.tar.gz", "run")
    stored = json.loads((tmp_path / "run/config.json").read_text())
    stored["dataset_reader"] = {"type": "os.mkdir", "path": "called"}
    (tmp_path / "run/config.json").write_text(json.dumps(stored))
    assert "--include-package os" in allennlp(command, "run", "in.jsonl")
    assert not (tmp_path / "called").exists()


def test_truncated_weights_in_a_run_folder(allennlp, archive, tmp_path):
    best = shutil.copytree(archive.parent, tmp_path / "run") / "best.th"
    best.write_bytes(best.read_bytes()[:5000])
    tuning = json.dumps({"fine_tune_from": "run"})
    assert "best.th is cut short" in allennlp("predict", "run", "in.jsonl")
    assert "best.th is cut short" in allennlp("train", "config.json", "-s", "new", "-o", tuning)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jsonl"], "absent.jsonl is missing"),
        (["absent.json", "--use-dataset-reader"], "absent.json is missing"),
        (["config.json", "--use-dataset-reader"], "config.json"),
        (["latin.jsonl"], "not UTF-8"),
        (["wide.jsonl.gz"], "not UTF-8"),
        (["cut.jsonl.gz"], "damaged"),
        (["out"], "would replace"),
        (["in.jsonl", "--predictor-args", '{"threshold": 50}'], "from 0 to 1"),
        (["in.jsonl", "--predictor-args", '{"treshold": 0.5}'], "not treshold"),
        (["in.jsonl", "--predictor-args", "top_k=2"], "JSON object"),
        (["in.jsonl", "-o", '{"model.no_answer_threshold": 50}'], "from 0 to 1"),
        (["in.jsonl", "-o", '{"modle.precision": "fp32"}'], 'nearest is "model"'),
        (["in.jsonl", "-o", '{"model.precison": "fp32"}'], "precison"),
        (["in.jsonl", "-o", '{"precision": "fp32"}'], 'no key "precision"'),
        (["in.jsonl", "--cuda-device", "64"], "GPU 64 cannot be used"),
    ],
)
def test_a_failed_prediction_keeps_the_output(allennlp, archive, tmp_path, arguments, message):
    (tmp_path / "latin.jsonl").write_text(LINE, encoding="cp1252")
    (tmp_path / "wide.jsonl.gz").write_bytes(gzip.compress(LINE.encode("utf-16")))
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(LINE.encode())[:-9])
    assert message in allennlp("predict", archive, *arguments, "--output-file", "out")
    assert (tmp_path / "out").read_text() == "kept"


def test_an_unlabelled_file_is_answered_but_never_scored(allennlp, archive, tmp_path):
    assert "in.jsonl has no gold answers" in allennlp("evaluate", archive, "in.jsonl")
    overrides = json.dumps({"validation_data_path": "in.jsonl"})
    assert "no gold answers" in allennlp("train", "config.json", "-s", "run", "-o", overrides)
    options = ["--use-dataset-reader", "--output-file", "out"]
    assert allennlp("predict", archive, "in.jsonl", *options) is None
    assert ["answer" in line for line in read_lines(tmp_path / "out")] == [True]


@pytest.mark.parametrize(("asked", "questions"), [(None, 15), (5, 5), (7, 7)])
def test_a_short_validation_does_not_shorten_later_commands(
    allennlp, tmp_path, capsys, asked, questions
):
    key = "validation_dataset_reader.max_instances"
    shutil.unpack_archive(ROOT / "fixtures/archive-v2/model.tar.gz", "run")
    Params.from_file("run/config.json", {key: 5}).to_file("run/config.json")
    options = ["--output-file", "out", "-o", json.dumps({key: asked} if asked else {})]
    assert allennlp("evaluate", "run", DATA, *options) is None
    assert f"loading instances: {questions}it" in capsys.readouterr().err
    assert allennlp("predict", "run", DATA, "--use-dataset-reader", *options) is None
    assert len(read_lines(tmp_path / "out")) == questions


def test_the_other_subcommands_end_on_one_line_too(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("allennlp.commands.import_plugins", lambda: None)
    monkeypatch.setattr(sys, "argv", ["allennlp", "count-instances", str(tmp_path / "absent")])
    with contained():
        with pytest.raises(FileNotFoundError) as ending:
            main()
        sys.excepthook(ending.type, ending.value, ending.tb)
    assert capsys.readouterr().err == f"error: file {tmp_path / 'absent'} not found\n"


def test_a_study_ends_with_its_status_or_on_one_line(monkeypatch, capsys):
    monkeypatch.setattr("allennlp.commands.import_plugins", lambda: None)
    monkeypatch.setattr(sys, "argv", ["allennlp", "study", "study.jsonnet"])
    with contained():
        with pytest.raises(UserError) as ending:
            main()
        sys.excepthook(ending.type, ending.value, ending.tb)
        monkeypatch.setattr("qafeatures.commands.study.run", lambda _: 130)
        with pytest.raises(SystemExit, match="130"):
            main()
    assert capsys.readouterr().err == "error: give the study a folder, with -s DIR.\n"


def test_an_allennlp_without_the_patch_is_refused(monkeypatch):
    monkeypatch.setattr(wheels, "installed_version", lambda _: "2.10.1")
    with pytest.raises(SetupError, match="Run `qafeatures setup`"):
        importlib.reload(subcommands)


def test_with_no_plugin_file_a_fault_is_still_one_line(archive, tmp_path):
    (tmp_path / "out").write_text("kept")
    (tmp_path / "empty.json").write_text("[]")
    command = [*ALLENNLP, "predict", archive, "empty.json", "--use-dataset-reader"]
    command += ["--output-file", "out"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 1 and "Traceback" not in ended.stderr
    assert ended.stderr.splitlines()[-1].startswith("error: empty.json")
    assert not list(tmp_path.glob(".*.partial"))
    assert (tmp_path / "out").read_text() == "kept"


def test_a_fault_in_a_users_plugin_is_one_line(tmp_path):
    (tmp_path / ".allennlp_plugins").write_text("mine")
    (tmp_path / "mine.py").write_text(
        "from qafeatures.errors import UserError\nraise UserError('No list of towns.')"
    )
    command = [*ALLENNLP, "train", "config.json", "-s", "run"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 1 and "Traceback" not in ended.stderr
    assert ended.stderr.splitlines()[-1] == "error: No list of towns."


def test_a_bug_keeps_its_traceback(allennlp, archive, monkeypatch):
    monkeypatch.setattr("qafeatures.commands.subcommands.evaluate_from_args", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        allennlp("evaluate", archive, DATA)


def test_a_setup_error_does_not_stop_an_event_loop():
    async def fail():
        raise SetupError("no")

    async def gather():
        return await asyncio.gather(fail(), return_exceptions=True)

    (error,) = asyncio.run(gather())
    assert isinstance(error, UserError)


def test_evaluate_refuses_a_threshold_before_it_reads_its_file(allennlp, archive, tmp_path):
    (tmp_path / "unreadable.json").write_text("{")
    overrides = '{"model.no_answer_threshold": 50}'
    assert "from 0 to 1" in allennlp("evaluate", archive, "unreadable.json", "-o", overrides)
