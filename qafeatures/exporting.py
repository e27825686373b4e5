"""Exporting whatever the user names: an archive, a run folder, a study's row or a checkpoint."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qafeatures.errors import UserError, check_probability
from qafeatures.features.kept_code import OWN_CLASSES, records_of, remember_own
from qafeatures.files import require_unused
from qafeatures.packages import FRAMEWORK, is_inside
from qafeatures.runtime.manifest import ExportManifest, LinkedVectors, is_export
from qafeatures.runtime.shipped import reader_path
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
    include_package: Sequence[str] = (),
) -> WrittenExport:
    """Turn a trained model into a reader that answers without PyTorch.

    Args:
        source: An archive, a run folder, a study folder, or a Hugging Face checkpoint.
        output: A new or empty folder.
        variant: For a study, the variant whose best seed on the selection set is exported.
        threshold: The no-answer probability above which the reader abstains by default.
        int8: Quantize the weights, which makes it smaller and quicker but less exact.
        trainable: Also keep the weights that `fine_tune_from` needs.
        copy_vectors: Hold the word vectors even if an installed spaCy pipeline has them.
        include_package: Packages whose code the model may run, beside the plugins.

    Returns:
        What was written, and what it needs.
    """
    require_unused(output)
    if is_export(Path(source) if Path(source).exists() else reader_path(source)):
        raise UserError(f"{source} is an exported reader already. Give it to `qafeatures ask`.")
    decoding: dict[str, Any] = {}
    choice = None
    if is_study(Path(source)):
        place, decoding, choice = study_row(Path(source), variant)
    elif variant:
        raise UserError(f"--variant is for a study folder, and {source} is none.")
    else:
        place = locate(source)
    if threshold is not None:
        check_probability("--threshold", threshold)
        decoding["no_answer_threshold"] = threshold
    if is_checkpoint(place):
        print(f"Loading {source} ...", file=sys.stderr, flush=True)

    # These import PyTorch, so a mistake above is refused without that wait.
    from qafeatures.training.export.sources import open_source
    from qafeatures.training.export.writing import ExportOptions, write_reader

    with open_source(place, include_package, decoding, working_folder=True) as trained:
        manifest = write_reader(trained, output, ExportOptions(int8, trainable, copy_vectors))
    remember_own(output)
    size = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
    listings = [record.listing for record in records_of(output) if record.listing]
    carried = sorted({name for listing in listings for name in listing.files})
    return WrittenExport(output, size, choice, carried, list(_needs(output, manifest)))


def _needs(folder: Path, manifest: ExportManifest) -> Iterator[str]:
    text, own = manifest.text, manifest.own
    if isinstance(manifest.vectors, LinkedVectors):
        yield f"the word vectors of spaCy's {manifest.vectors.pipeline}"
    if text.tokenizer and not text.tokenizer.startswith("blank:"):
        yield f"the spaCy pipeline {text.tokenizer}, for its tokens"
    if text.layers and text.annotator.get("type") == "nltk":
        yield "NLTK, with its tagger and WordNet"
    elif text.layers and not own.annotator:
        yield f"the spaCy pipeline {text.annotator.get('pipeline', 'en_core_web_sm')}, for its tags"
    for keys in text.token_indexers.values():
        if (inner := keys.get("indexer", keys)).get("type") == "precomputed":
            yield f'the precomputed feature "{inner["name"]}" on each input line'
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
