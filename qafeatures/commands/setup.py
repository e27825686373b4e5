"""Install the training stack and the language data, or with --reader only what `ask` needs.

What is already there is left alone, so it is safe to run again.
"""

import argparse
from collections.abc import Callable

from qafeatures.install import gpus, nltk_data, packages, spacy_pipelines
from qafeatures.install.sources import SOURCES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stack = parser.add_mutually_exclusive_group()
    stack.add_argument(
        "--reader",
        action="store_true",
        help="install only what `ask` and `serve` need: spaCy's pipelines, and no PyTorch",
    )
    stack.add_argument(
        "--gpu",
        action="store_true",
        help="take PyTorch's default build even if this machine has no GPU, as on a login node",
    )
    parser.add_argument(
        "--vectors",
        action="store_true",
        help=f"also install {spacy_pipelines.LARGE}, for its 300-wide word vectors (400 MB)",
    )
    parser.add_argument(
        "--nltk", action="store_true", help="also install NLTK's perceptron tagger and WordNet"
    )
    parser.add_argument(
        "--source",
        choices=SOURCES,
        default="auto",
        help="where language data comes from (default: its makers if they answer, "
        "else conda-forge)",
    )


def run(args: argparse.Namespace) -> None:
    nltk_data.make_private(nltk_data.data_folder())  # an earlier set-up may have left it open
    if not args.reader:
        _ensure_training(args.gpu)
    _ensure_pipeline(spacy_pipelines.SMALL, args.source)
    if args.vectors or args.reader:
        _ensure_pipeline(spacy_pipelines.LARGE, args.source)
    if args.nltk:
        _ensure(
            "NLTK's tagger and WordNet",
            nltk_data.has_tagger_and_wordnet(),
            lambda: nltk_data.install_tagger_and_wordnet(args.source),
        )
    if args.reader:
        from qafeatures.runtime import shipped

        shipped.check_vectors()
    else:
        packages.check_torchvision()
        gpus.try_gpus()
    print("Set-up is complete.")


def _ensure_training(gpu: bool) -> None:
    from qafeatures.install import training_stack

    _ensure(
        f"PyTorch and the rest of the extra `{training_stack.EXTRA}`",
        training_stack.has_training_stack(),
        lambda: training_stack.install_training_stack(gpu),
    )
    _ensure(
        f"allennlp and allennlp-models {packages.ALLENNLP_VERSION}",
        packages.has_allennlp(),
        packages.install_allennlp,
    )
    _ensure(
        "the Punkt folder that keeps allennlp off the network",
        nltk_data.has_punkt_folder(),
        nltk_data.make_punkt_folder,
    )


def _ensure_pipeline(name: str, source: str) -> None:
    _ensure(
        f"spaCy's {name} {spacy_pipelines.VERSION}",
        spacy_pipelines.has_pipeline(name),
        lambda: spacy_pipelines.install_pipeline(name, source),
    )


def _ensure(what: str, present: bool, install: Callable[[], None]) -> None:
    print(f"Found {what}." if present else f"Installing {what} ...", flush=True)
    if not present:
        install()
