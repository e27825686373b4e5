"""Tiny real studies, and ways to watch their processes."""

import json
import time
from pathlib import Path

import psutil

from qafeatures.commands import main
from qafeatures.study.execution.conductor import plan_study
from qafeatures.study.planning.jobs import StudySource
from qafeatures.study.reading import StudyResult
from qafeatures.study.storage.folder import StudyFolder
from tests.study.synthetic import write_data

ROOT = Path(__file__).resolve().parents[2]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
PLUGIN = "tests.study.steps"

_STUDY = """
local features = import %(features)s;
{
  base: (import %(small)s) + {
    train_data_path: %(train)s,
    validation_data_path: %(dev)s,
    vocabulary: {},
    data_loader+: { batch_size: 4 },
    model+: { text_field_embedder+: { hidden_size: 8 }, precision: 'fp32',
              no_answer_threshold: 1 },
    trainer+: {
      num_epochs: 1,
      validate_every: 8,
      learning_rate_scheduler: null,
      checkpointer+: { save_every_num_batches: 1 },
      callbacks: [{ type: 'steps' }],
    },
  },
  held_out: { test: %(test)s },
  seeds: [1],
} + { %(more)s }
"""
MATCH = "variants: { match: features.exact_match() }"


def write_study(folder, more=MATCH):
    """A study of four steps a run, with its data beside it."""
    folder.mkdir(exist_ok=True)
    paths = {name: ROOT / f"training_config/lib/{name}.libsonnet" for name in ("features", "small")}
    for name, place in (("train", "harbour"), ("dev", "market"), ("test", "bridge")):
        passage = f"Ivo sold ripe figs at the {place}."
        paths[name] = write_data(folder / f"{name}.jsonl", passage, articles=5, repeats=1)
    quoted = {name: json.dumps(str(path)) for name, path in paths.items()}
    (folder / "figs.jsonnet").write_text(_STUDY % (quoted | {"more": more}), encoding="utf-8")
    return folder / "figs.jsonnet"


def arguments(file, *more):
    folder = file.parent / "study"
    return ["study", str(file), "-s", str(folder), "--include-package", PLUGIN, *more]


def study(file, *more):
    return main(arguments(file, "--threads", "1", "--jobs", "1", *more))


def plan(file, overrides=None):
    folder = StudyFolder(file.parent / "study")
    return plan_study(StudySource(file, overrides=json.dumps(overrides or {})), folder, [PLUGIN])


def skip_report(monkeypatch):
    """Drawing the plots takes longer than the training."""
    monkeypatch.setattr(StudyResult, "save", lambda *_: None)


def stored(file):
    return StudyFolder(file.parent / "study").read()


def steps(file):
    """The (process, step) of each training step that was taken, by "VARIANT-seedN"."""
    found = {}
    for path in sorted((file.parent / "study/runs").glob("*/steps.txt")):
        lines = [tuple(map(int, line.split())) for line in path.read_text().splitlines()]
        found.setdefault(path.parent.name.rpartition("-")[0], []).extend(lines)
    return found


def order(file, what):
    """Have the next run that reaches its third step "wait", "die" or "raise" there."""
    (file.parent / "study").mkdir(exist_ok=True)
    (file.parent / "study/order").write_text(what)


def waiting_process(file):
    path = file.parent / "study/waiting"
    until(lambda: path.exists() and path.read_text())
    return psutil.Process(int(path.read_text()))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def until(condition):
    """The limit only keeps a broken test from hanging."""
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.1)
    raise TimeoutError(condition)


def results(record):
    """All of a record but its times."""
    return record.answers, [point.model_dump(exclude={"minutes"}) for point in record.curve]
