"""Turn a trained model into a reader that answers without PyTorch."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from qafeatures.errors import UserError, check_probability
from qafeatures.files import require_unused

if TYPE_CHECKING:
    from qafeatures.runtime.manifest import Manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", help="an archive, a run folder, a study folder, or a Hugging Face checkpoint"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new or empty folder")
    parser.add_argument("--variant", help="for a study: its best seed on the selection set")
    parser.add_argument("--int8", action="store_true", help="smaller and quicker, but less exact")
    parser.add_argument("--threshold", type=float, help="the reader's default for abstaining")
    parser.add_argument(
        "--trainable", action="store_true", help="also keep weights for `fine_tune_from`"
    )
    parser.add_argument(
        "--copy-vectors",
        action="store_true",
        help="hold the word vectors, even those that an installed spaCy pipeline has",
    )
    parser.add_argument("--include-package", action="append", default=[], metavar="PACKAGE")


def run(args: argparse.Namespace) -> None:
    from qafeatures.runtime.manifest import is_export
    from qafeatures.runtime.shipped import NAMES, reader_path
    from qafeatures.study.best_run import study_row
    from qafeatures.training.export.places import is_checkpoint, is_study, locate

    require_unused(args.output)
    if is_export(Path(args.source) if Path(args.source).exists() else reader_path(args.source)):
        raise UserError(
            f"{args.source} is an exported reader already. Give it to `qafeatures ask`."
        )
    decoding: dict = {}
    if is_study(Path(args.source)):
        place, decoding, choice = study_row(Path(args.source), args.variant)
        print(choice)
    elif args.variant:
        raise UserError(f"--variant is for a study folder, and {args.source} is none.")
    else:
        place = locate(args.source)
    if args.threshold is not None:
        check_probability("--threshold", args.threshold)
        decoding["no_answer_threshold"] = args.threshold
    if is_checkpoint(place):
        print(f"Loading {args.source} ...", file=sys.stderr, flush=True)

    from qafeatures.training.export.sources import open_source
    from qafeatures.training.export.writing import Options, write_reader

    options = Options(args.int8, args.trainable, args.copy_vectors)
    with open_source(place, args.include_package, decoding) as trained:
        manifest = write_reader(trained, args.output, options)
    size = sum(path.stat().st_size for path in args.output.rglob("*") if path.is_file())
    shown = f"./{args.output}" if str(args.output) in NAMES else args.output
    print(f"Wrote {shown} ({size / 1e6:.1f} MB). Give it to `qafeatures ask --model`.")
    for need in _needs(manifest):
        print(f"Wherever it answers, it needs {need}.")


def _needs(manifest: "Manifest") -> Iterator[str]:
    from qafeatures.runtime.manifest import LinkedVectors
    from qafeatures.runtime.trust import objects_in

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
    references = (str(keys.get("function")) for keys in objects_in(text.token_indexers))
    for module in sorted({each.rpartition(":")[0] for each in references} - {""}):
        yield f"the module {module}, and --include-package {module}"
    if own.modules:
        parts = ", ".join([*own.features, *(["the annotator"] if own.annotator else [])])
        yield (
            f"the module {' and '.join(own.modules)}, for {parts}, and whatever that imports or "
            "reads. That takes in AllenNLP and PyTorch, and --include-package for your own"
        )
