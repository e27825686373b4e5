"""Which of a study's trained models to export for a variant."""

from pathlib import Path
from statistics import fmean
from typing import Any

from qafeatures.errors import MissingPiece, SetupError
from qafeatures.study.planning.jobs import DECODING_DEFAULTS, model_key
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import StudyRow
from qafeatures.study.storage.records import RunRecord


def study_row(path: Path, variant: str | None) -> tuple[Path, dict[str, Any], str]:
    """Find the variant's best seed on the selection set, at the largest training size.

    Args:
        path: The study's folder.
        variant: The variant's name. None is refused with the list of names.

    Returns:
        The seed's run folder, the keys of `model` that say how the variant decodes, and a sentence
        that reports the choice.
    """
    folder = StudyFolder(path)
    study = folder.read()
    manifest, standing = study.manifest, Standing(study)
    names = [each.name for each in manifest.variants]
    if variant is None or variant not in names:
        raise SetupError(f"{path} is a study. Give --variant, as one of: {', '.join(names)}.")
    row = StudyRow(variant, manifest.largest_size)
    runs = {
        record.run.seed: run
        for record in standing.records(standing.side(row))
        if ((run := _run_folder(folder, record)) / "best.th").exists()
    }
    kept = [record for record in standing.records(row) if record.run.seed in runs]
    if not kept:
        raise MissingPiece(
            f"No finished run of {variant} has its weights in {path / 'runs'}. Records alone hold "
            "no model: run the study into a new folder, and export from there."
        )
    best = max(kept, key=lambda record: fmean(record.answers[manifest.selection_set.name].f1))
    decoding = {key: best.config["model"].get(key, v) for key, v in DECODING_DEFAULTS.items()}
    choice = f"Seed {best.run.seed} of {row} is the best of {len(kept)} on the selection set."
    if best.chosen_threshold is not None:
        decoding["no_answer_threshold"] = best.chosen_threshold
        choice += f" That set chose {best.chosen_threshold:.3g} as its no-answer threshold."
    return runs[best.run.seed], decoding, choice


def _run_folder(folder: StudyFolder, record: RunRecord) -> Path:
    key = record.model_key or model_key(record.config, record.data_hashes)
    return folder.run_path(record.run.model_copy(update={"key": key}))
