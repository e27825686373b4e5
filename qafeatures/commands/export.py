"""Turn a trained model into a reader that answers without PyTorch."""

import argparse
from pathlib import Path

from qafeatures.commands.shared import add_include_package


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
        "--second-stage",
        metavar="ENCODER",
        help="an encoder to read the sentences that the source, a word-level reader, chooses",
    )
    vectors = parser.add_mutually_exclusive_group()
    vectors.add_argument(
        "--compact-vectors",
        action="store_true",
        help="hold a rounded copy of a spaCy pipeline's word vectors, in 20 MB at most",
    )
    vectors.add_argument(
        "--copy-vectors",
        action="store_true",
        help="hold the word vectors, even those that an installed spaCy pipeline has",
    )
    add_include_package(parser)


def run(args: argparse.Namespace) -> None:
    from qafeatures.exporting import export_model
    from qafeatures.runtime.shipped import NAMES

    written = export_model(
        args.source,
        args.output,
        variant=args.variant,
        threshold=args.threshold,
        int8=args.int8,
        trainable=args.trainable,
        copy_vectors=args.copy_vectors,
        compact_vectors=args.compact_vectors,
        second_stage=args.second_stage,
        include_package=args.include_package,
    )
    if written.choice:
        print(written.choice)
    shown = f"./{args.output}" if str(args.output) in NAMES else args.output
    print(f"Wrote {shown} ({written.size / 1e6:.1f} MB). Give it to `qafeatures ask --model`.")
    if written.carried:
        print(f"It holds copies of your {', '.join(written.carried)}.")
    for need in written.needs:
        print(f"Wherever it answers, it needs {need}.")
