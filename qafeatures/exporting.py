"""Exporting whatever the user names: an archive, a run folder, a study's row or a checkpoint."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qafeatures.errors import UserError, check_probability
from qafeatures.features.kept_code import OWN_CLASSES, records_of, remember_own
from qafeatures.files import require_unused, whole_folder
from qafeatures.packages import FRAMEWORK, is_inside
from qafeatures.runtime.compact_vectors import add_compact_vectors
from qafeatures.runtime.manifest import (
    MANIFEST_FILE,
    ExportManifest,
    LinkedVectors,
    SecondStage,
    copy_export,
    is_export,
    read_manifest,
    stages_of,
)
from qafeatures.runtime.shipped import reader_path
from qafeatures.runtime.stages import add_second_stage
from qafeatures.study.best_run import study_row
from qafeatures.training.export.places import is_checkpoint, is_study, locate


@dataclass(frozen=True)
class WrittenExport:
    folder: Path
    #: In bytes.
    size: int
    #: For a study, a sentence on which run was chosen.
    choice: str | None
    #: The user's modules and data files of which it holds copies.
    carried: list[str]
    #: What it needs wherever it answers, each as a phrase.
    needs: list[str]


def export_model(
    source: str,
    output: Path,
    *,
    variant: str | None = None,
    threshold: float | None = None,
    int8: bool = False,
    trainable: bool = False,
    copy_vectors: bool = False,
    compact_vectors: bool = False,
    second_stage: str | None = None,
    include_package: Sequence[str] = (),
) -> WrittenExport:
    """Turn a trained model into a reader that answers without PyTorch.

    Args:
        source: An archive, a run folder, a study folder, or a Hugging Face checkpoint. With
            `compact_vectors` or `second_stage`, it may also be an export or a shipped reader.
        output: A new or empty folder.
        variant: For a study, the variant whose best seed on the selection set is exported.
        threshold: The no-answer probability above which the reader abstains by default.
        int8: Quantize the weights, which makes it smaller and quicker but less exact.
        trainable: Also keep the weights that `fine_tune_from` needs.
        copy_vectors: Hold the word vectors even if an installed spaCy pipeline has them.
        compact_vectors: Hold a rounded copy of that pipeline's commonest words, in 20 MB at most.
        second_stage: An encoder, or its export, to read the sentences that `source` chooses.
        include_package: Packages whose code the model may run, beside the plugins.

    Returns:
        What was written, and what it needs.
    """
    require_unused(output)
    if threshold is not None:
        check_probability("--threshold", threshold)
    if variant and not is_study(Path(source)):
        raise UserError(f"--variant is for a study folder, and {source} is none.")
    if is_export(_folder_of(source)) and not (second_stage or compact_vectors):
        raise UserError(f"{source} is an exported reader already. Give it to `qafeatures ask`.")
    with whole_folder(output, MANIFEST_FILE) as folder:
        options = {"int8": int8, "trainable": trainable, "copy_vectors": copy_vectors}
        choice = _export(source, folder, include_package, options, variant, threshold)
        if compact_vectors:
            add_compact_vectors(folder)
        if second_stage:
            encoder = folder.with_name("encoder")  # it is deleted with the scratch folder
            _export(second_stage, encoder, include_package, {"int8": int8})
            add_second_stage(folder, encoder, SecondStage())
    size = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
    stages = stages_of(output)
    listings = [each.listing for place, _ in stages for each in records_of(place) if each.listing]
    carried = sorted({name for listing in listings for name in listing.files})
    needs = dict.fromkeys(need for stage in stages for need in _needs(*stage))
    return WrittenExport(output, size, choice, carried, list(needs))


def _folder_of(source: str) -> Path:
    return Path(source) if Path(source).exists() else reader_path(source)


def _export(
    source: str,
    folder: Path,
    packages: Sequence[str],
    options: Mapping[str, bool],
    variant: str | None = None,
    threshold: float | None = None,
) -> str | None:
    """Write one model's export, or copy one that exists. For a study, say which run was chosen."""
    decoding: dict[str, Any] = {} if threshold is None else {"no_answer_threshold": threshold}
    if is_export(place := _folder_of(source)):
        copy_export(place, folder)
        read_manifest(folder).write(folder, **decoding)
        return None
    choice = None
    if is_study(place):
        place, chosen_keys, choice = study_row(place, variant)
        decoding = chosen_keys | decoding
    elif is_checkpoint(place := locate(source)):
        print(f"Loading {source} ...", file=sys.stderr, flush=True)

    # These import PyTorch, so a mistake above is refused without that wait.
    from qafeatures.training.export.sources import open_source
    from qafeatures.training.export.writing import ExportOptions, write_reader

    with open_source(place, packages, decoding, working_folder=True) as trained:
        write_reader(trained, folder, ExportOptions(**options))
    remember_own(folder)
    return choice


def _needs(folder: Path, manifest: ExportManifest) -> Iterator[str]:
    text, own = manifest.text, manifest.own
    if isinstance(manifest.vectors, LinkedVectors) and not manifest.vectors.compact:
        yield f"the word vectors of spaCy's {manifest.vectors.pipeline}"
    if text.tokenizer and not text.tokenizer.startswith("blank:"):
        yield f"the spaCy pipeline {text.tokenizer}, for its tokens"
    if text.layers and text.annotator.get("type") == "nltk":
        yield "NLTK, with its tagger and WordNet"
    elif text.layers and not own.annotator:
        yield f"the spaCy pipeline {text.annotator.get('pipeline', 'en_core_web_sm')}, for its tags"
    for name in text.precomputed:
        yield f'the precomputed feature "{name}" on each input line'
    if own.modules:
        parts = ", ".join([*own.features, *(["the annotator"] if own.annotator else [])])
        yield f"AllenNLP and PyTorch, for {parts}"
    copies = {each.label: each.listing for each in records_of(folder) if each.listing}
    for path in sorted({path for listing in copies.values() for path in listing.large_files}):
        yield f"{path}, unchanged, which is too large to copy"
    modules = {label.partition(":")[0] for label in copies if label != OWN_CLASSES}
    modules.update(module for module in own.modules if not is_inside(module, FRAMEWORK))
    if modules:
        flags = " ".join(f"--include-package {module}" for module in sorted(modules))
        yield f"any libraries that your code imports, and for another user or machine, {flags}"
