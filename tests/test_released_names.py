"""Whatever the release let a program import, it still can."""

import importlib
from pathlib import Path

from qafeatures.moved import MODULES

RELEASED = Path(__file__).parents[1] / "fixtures/released-names.txt"


def test_every_released_name_imports():
    lost = []
    for path, *names in map(str.split, RELEASED.read_text().splitlines()):
        if path != "qafeatures.study.preload":  # importing it freezes the process's heap
            module = importlib.import_module(path)
            lost += [f"{path}.{name}" for name in names if not hasattr(module, name)]
    assert lost == []


def test_an_old_path_gives_the_new_module_itself():
    from qafeatures.study.records import Record

    from qafeatures.study import runner
    from qafeatures.study.execution import conductor
    from qafeatures.study.storage.records import RunRecord

    assert (runner, Record) == (conductor, RunRecord)
    assert {f"qafeatures.{old}" for old in MODULES} <= set(RELEASED.read_text().split())
