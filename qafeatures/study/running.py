"""`qafeatures.run_study`: train a study's variants, and report which differences are real."""

import hashlib
import json
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from more_itertools import always_iterable

from qafeatures.corpus import Data
from qafeatures.corpus.checking import check_records
from qafeatures.corpus.reading import read_records
from qafeatures.corpus.writing import squad_layout
from qafeatures.errors import UserError
from qafeatures.files import write_text
from qafeatures.install.starter_files import STARTER
from qafeatures.study.execution.conductor import Compute, conduct, plan_study
from qafeatures.study.planning.jobs import StudySource
from qafeatures.study.reading import StudyResult, read_study
from qafeatures.study.storage.folder import StudyFolder

_FEATURES_LIBRARY = STARTER / "training_config" / "lib" / "features.libsonnet"


@contextmanager
def _process_restored() -> Iterator[None]:
    """Restore `sys.path`, and the default start method, which using `multiprocessing` fixes."""
    path, method = sys.path[:], multiprocessing.get_start_method(allow_none=True)
    try:
        yield
    finally:
        sys.path[:] = path
        multiprocessing.set_start_method(method, force=True)


@_process_restored()
def run_study(
    study: str | os.PathLike[str] | Mapping[str, Any],
    folder: str | os.PathLike[str],
    *,
    train: Data | None = None,
    validation: Data | None = None,
    held_out: Mapping[str, Data] | None = None,
    overrides: Mapping[str, Any] | str = "",
    include_package: str | Sequence[str] = (),
    jobs: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    slurm: Mapping[str, Any] | None = None,
    verbose: bool = False,
) -> StudyResult:
    """Train each variant of a study with several seeds, and judge it against its reference.

    Only the runs that `folder` lacks are done, so the same call resumes a study that was stopped.
    Training takes place in other processes. The calling script needs no `__main__` guard.

    Args:
        study: A study file, or a dict with the same keys. In a dict, a feature function may stand
            wherever a change does, `features` may list functions, library names and `.py` files,
            and `slices` may list functions. Each function must come from an importable file.
        folder: Where the records, the run folders and the report are written.
        train: Training data to use in place of the base config's: a path, a list of dicts, a
            DataFrame or a `datasets.Dataset`. Data from memory is saved in `folder/runs/data`.
        validation: The selection set, in the same forms. It chooses each run's weights.
        held_out: The test sets by name, in the same forms, in place of the study's own.
        overrides: Keys of the study or of its base config, as a dict or as Jsonnet text, such as
            `{"seeds": 5, "trainer.num_epochs": 1}`.
        include_package: Packages of your own that register AllenNLP classes.
        jobs: How many runs, or Slurm jobs, go on at once. By default, as many as fit.
        threads: The threads of each run. By default, its share of the cores.
        scheduler: The address of a Dask scheduler whose workers should do the runs.
        slurm: The options of dask-jobqueue's `SLURMCluster`, to do the runs through Slurm.
        verbose: Whether to print a line as each run ends, in place of a progress bar.

    Returns:
        The scores and verdicts, as `read_study` gives them. A run that fails does not stop the
        others: its error is in the result's `failures` and `notes`.

    Raises:
        UserError: The study, its data or its folder cannot be used. Nothing has been trained.

    Example:
        from my_features import overlap

        study = {"base": "training_config/lib/small.libsonnet", "features": [overlap]}
        result = qafeatures.run_study(
            study, "runs/overlap", train=train_rows, validation=dev_rows, held_out={"test": rows}
        )
        result.rows[1]["verdict"]
    """
    compute, stored = Compute(jobs, threads, scheduler, slurm), StudyFolder(folder)
    jsonnet = _as_jsonnet(study) if isinstance(study, Mapping) else None
    given = {"train_data_path": train, "validation_data_path": validation}
    data: dict[str, Any] = {k: _as_file(v, stored) for k, v in given.items() if v is not None}
    if held_out is not None:
        if not isinstance(held_out, Mapping):
            raise UserError('held_out takes each test set with its name, as in {"test": rows}.')
        data["held_out"] = {name: _as_file(each, stored) for name, each in held_out.items()}
    source = StudySource(
        file=None if isinstance(study, Mapping) else Path(study).expanduser(),
        jsonnet=jsonnet,
        overrides=overrides if isinstance(overrides, str) else _expression(overrides),
        data=data,
    )
    plan = plan_study(source, stored, list(always_iterable(include_package)), download=True)
    conduct(plan, stored, compute, verbose)
    result = read_study(folder)
    result.save(folder)
    return result


def _as_file(data: Data, folder: StudyFolder) -> str:
    """The data's path. Data from memory is saved first, since other processes must read it."""
    if isinstance(data, str | os.PathLike):
        return os.path.expanduser(data)
    records = read_records(data)
    layout = squad_layout(list(zip(records, check_records(records), strict=True)))
    text = json.dumps(layout, default=str)
    path = folder.path / "runs" / "data" / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
    folder.keep_runs_out_of_git()
    write_text(path, text)
    return str(path)


def _as_jsonnet(study: Mapping[str, Any]) -> str:
    """Write a study that was given as a dict as the study file that means the same."""
    keys = dict(study)
    if isinstance(keys.get("features"), list | tuple):
        keys["features"] = [entry for each in keys["features"] for entry in _feature_entries(each)]
    if isinstance(keys.get("slices"), list | tuple):
        keys["slices"] = [_reference(each) if callable(each) else each for each in keys["slices"]]
    return _expression(keys)


class _Feature(str):
    """The reference of a feature function, which stands for the change that adds the feature."""


def _feature_entries(feature: object) -> list[object]:
    """The items of `features` for a function, a name in the library, or a file of functions."""
    if callable(feature):
        return [{"name": _reference(feature).partition(":")[2], "change": feature}]
    if not isinstance(feature, str | Path):
        return [feature]
    from qafeatures.features.given import make_features  # which loads spaCy

    made = make_features(feature)
    sys.path += {str(each.folder) for each in made if each.folder}  # each run inherits the path
    return [{"name": each.name, "change": _Feature(each.require_file("A study"))} for each in made]


def _expression(value: object) -> str:
    """A Python value as a Jsonnet expression."""
    if callable(value):
        value = _Feature(_reference(value))
    if isinstance(value, _Feature):
        return f"(import {_expression(_FEATURES_LIBRARY)}).own({json.dumps(value)})"
    if isinstance(value, Mapping):
        fields = (f"{_expression(str(key))}: {_expression(each)}" for key, each in value.items())
        return f"{{{', '.join(fields)}}}"
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_expression, value))}]"
    if hasattr(value, "tolist"):  # a numpy array or number
        return _expression(value.tolist())
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str | int | float | None):
        raise UserError(
            f"a study cannot hold a {type(value).__name__}. Give data to run_study as train, "
            "validation and held_out."
        )
    return json.dumps(value, ensure_ascii=False)


def _reference(function: Callable) -> str:
    """The "module:name" by which a run's process can import the function."""
    name = getattr(function, "__name__", repr(function))
    module = sys.modules.get(function.__module__)
    if function.__module__ == "__main__" or not getattr(module, "__file__", None):
        raise UserError(
            f"a study needs the function {name} in a file of its own, since each run imports it "
            "in another process. Move it from the notebook or script into a file such as "
            f"my_features.py, and use `from my_features import {name}`."
        )
    if getattr(module, name, None) is not function:
        raise UserError(
            f"a study needs {name} to be defined with `def` at the top level of its file, since "
            "each run imports it by name in another process."
        )
    return f"{function.__module__}:{name}"
