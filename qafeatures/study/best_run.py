"""The trained model that stands for a row of a study."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qafeatures.errors import MissingPiece, SetupError
from qafeatures.study.planning.jobs import CODE, DECODING_DEFAULTS, model_key
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import Row, Run
from qafeatures.study.storage.records import RunRecord


def study_row(path: Path, variant: str | None) -> tuple[Path, dict[str, Any], str]:
    """The run folder of the variant's best seed on the selection set, at the largest size; the
    run's own way of decoding; and that choice in words."""
    folder = StudyFolder(path)
    study = folder.read()
    manifest, standing = study.manifest, Standing(study)
    names = [each.name for each in manifest.variants]
    if variant is None or variant not in names:
        raise SetupError(f"{path} is a study. Give --variant, as one of: {', '.join(names)}.")
    row = Row(variant, manifest.largest_size)
    runs = {
        record.run.seed: run
        for record in standing.records(standing.side(row))
        for run in _run_folders(folder, record)
        if (run / "best.th").exists()
    }
    kept = [record for record in standing.records(row) if record.run.seed in runs]
    if not kept:
        raise MissingPiece(
            f"No finished run of {variant} has its weights in {path / 'runs'}. Records alone hold "
            "no model: run the study into a new folder, and export from there."
        )

    def f1(record: RunRecord) -> float:
        scores = record.answers[manifest.selection_set.name].f1
        return sum(scores) / len(scores)

    best = max(kept, key=f1)
    decoding = {key: best.config["model"].get(key, v) for key, v in DECODING_DEFAULTS.items()}
    choice = f"Seed {best.run.seed} of {row} is the best of {len(kept)} on the selection set."
    if best.chosen_threshold is not None:
        decoding["no_answer_threshold"] = best.chosen_threshold
        choice += f" That set chose {best.chosen_threshold:.3g} as its no-answer threshold."
    return runs[best.run.seed], decoding, choice


def _run_folders(folder: StudyFolder, record: RunRecord) -> Iterator[Path]:
    """A run that is older than the hashes of the user's code lies under a key without them."""
    hashes = record.data_hashes
    older = {role: digest for role, digest in hashes.items() if not role.startswith(CODE)}
    for each in (older, hashes) if record.code_assumed else (hashes,):
        key = model_key(record.config, each)
        yield folder.run_path(Run(variant=record.run.variant, seed=record.run.seed, key=key))
