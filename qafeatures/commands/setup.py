"""Install AllenNLP and the language data into this environment.

What is already there is left alone, so it is safe to run again.
"""

import argparse
from collections.abc import Callable

from qafeatures.install import nltk_data, packages, spacy_pipelines
from qafeatures.install.sources import SOURCES


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
    _ensure(
        f"allennlp and allennlp-models {packages.ALLENNLP_VERSION}",
        packages.has_allennlp(),
        packages.install_allennlp,
    )
    nltk_data.make_private(nltk_data.data_folder())  # an earlier set-up may have left it open
    _ensure(
        "the Punkt folder that keeps allennlp off the network",
        nltk_data.has_punkt_folder(),
        nltk_data.make_punkt_folder,
    )
    _ensure_pipeline(spacy_pipelines.SMALL, args.source)
    if args.vectors:
        _ensure_pipeline(spacy_pipelines.LARGE, args.source)
    if args.nltk:
        _ensure(
            "NLTK's tagger and WordNet",
            nltk_data.has_tagger_and_wordnet(),
            lambda: nltk_data.install_tagger_and_wordnet(args.source),
        )
    packages.check_torchvision()
    print("Set-up is complete.")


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
