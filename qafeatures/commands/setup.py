"""Install the training stack and the language data, or with --reader only spaCy's pipelines.

What is already there is left alone, so it is safe to run again.
"""

import argparse
from collections.abc import Callable
from functools import partial

from qafeatures.install import language_data
from qafeatures.install.language_data import LARGE_PIPELINE, PIPELINE_VERSION, SMALL_PIPELINE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stack = parser.add_mutually_exclusive_group()
    stack.add_argument(
        "--reader",
        action="store_true",
        help="install only spaCy's pipelines, which squad1, squad2 and some features need",
    )
    stack.add_argument(
        "--gpu",
        action="store_true",
        help="take PyTorch's default build even if this machine has no GPU, as on a login node",
    )
    parser.add_argument(
        "--vectors",
        action="store_true",
        help=f"also install {LARGE_PIPELINE}, for its 300-wide word vectors (400 MB)",
    )
    parser.add_argument(
        "--nltk", action="store_true", help="also install NLTK's perceptron tagger and WordNet"
    )
    parser.add_argument(
        "--source",
        choices=language_data.SOURCES,
        default="auto",
        help="where language data comes from (default: its makers if they answer, "
        "else conda-forge)",
    )


def run(args: argparse.Namespace) -> None:
    from qafeatures.install import training_stack

    # An earlier set-up may have left this folder open to others.
    language_data.make_private(language_data.nltk_folder())
    if not args.reader:
        _ensure(
            f"PyTorch, AllenNLP and the rest of the extra `{training_stack.EXTRA}`",
            training_stack.has_training_stack(),
            partial(training_stack.install_training_stack, args.gpu),
        )
    for name in [SMALL_PIPELINE, *([LARGE_PIPELINE] if args.vectors or args.reader else [])]:
        _ensure(
            f"spaCy's {name} {PIPELINE_VERSION}",
            language_data.has_pipeline(name),
            partial(language_data.install_pipeline, name, args.source),
        )
    if args.nltk:
        _ensure(
            "NLTK's tagger and WordNet",
            language_data.has_tagger_and_wordnet(),
            partial(language_data.install_tagger_and_wordnet, args.source),
        )
    if args.reader:
        from qafeatures.runtime import shipped

        shipped.check_vectors()
    else:
        training_stack.try_gpus()
    print("Set-up is complete.")


def _ensure(what: str, present: bool, install: Callable[[], None]) -> None:
    print(f"Found {what}." if present else f"Installing {what} ...", flush=True)
    if not present:
        install()
