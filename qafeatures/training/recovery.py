"""A run goes on from a checkpoint only with the files that it began with."""

import json
from pathlib import Path
from typing import Any

from qafeatures.archive_format import ASSETS
from qafeatures.errors import SetupError
from qafeatures.files import content_hash, write_text
from qafeatures.runtime.manifest import TRAINING_WEIGHTS
from qafeatures.training.fine_tuning import FINE_TUNE_KEY
from qafeatures.training.inputs import find_inputs

INPUTS_FILE = "inputs.json"
#: What fine-tuning reads from a run folder. Its logs and a user's own files may change.
_MODEL_PARTS = ("best.th", "weights.th", "vocabulary", ASSETS, Path(TRAINING_WEIGHTS).name)


def check_inputs(config: dict[str, Any], run: Path) -> dict[str, str]:
    """Hash each file that the config reads, and refuse to resume `run` if one has changed.

    The result maps each file's role to its hash. Runs of format 1 recorded none, so always pass.
    """
    paths = find_inputs(config).paths
    paths.pop("test_data_path", None)
    if config.get(FINE_TUNE_KEY):
        paths.pop("vectors", None)
        if (source := paths[FINE_TUNE_KEY]).is_dir():
            del paths[FINE_TUNE_KEY]
            paths |= {f"{FINE_TUNE_KEY}/{part}": source / part for part in _MODEL_PARTS}
    hashes = {
        role: content_hash(path)
        for role, path in paths.items()
        # Neither a pipe, which reading would empty, nor a folder that the run itself writes to.
        if (path.is_file() or path.is_dir()) and not _overlap(path, run)
    }
    if any(run.glob("model_state_*.th")):
        before = _recorded(run)
        if changed := [r for r, digest in hashes.items() if before.get(r, digest) != digest]:
            raise SetupError(
                f"{' and '.join(f'{paths[role]} ({role})' for role in changed)} changed after the "
                f"run in {run} began. Put back what it began with, or train in a new folder."
            )
    return hashes


def record_inputs(hashes: dict[str, str], run: Path) -> None:
    """Store the hashes from `check_inputs` in the run's folder."""
    write_text(run / INPUTS_FILE, json.dumps(hashes, indent=2) + "\n")


def _recorded(run: Path) -> dict[str, str]:
    try:
        return json.loads((run / INPUTS_FILE).read_text(encoding="utf-8"))
    except FileNotFoundError:
        return {}
    except ValueError:
        raise SetupError(
            f"{run / INPUTS_FILE} is damaged. Delete it, if the run's files have not changed."
        ) from None


def _overlap(path: Path, run: Path) -> bool:
    path, run = path.resolve(), run.resolve()
    return run.is_relative_to(path) or path == run / "vocabulary"
