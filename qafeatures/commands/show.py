"""Print each token's feature values for a few questions, or check each feature on a sample.

Features that the model learns from word vectors (pair_features) have no values before training.
"""

import argparse
from functools import partial
from typing import TYPE_CHECKING

from qafeatures.errors import UserError

if TYPE_CHECKING:
    from qafeatures.features.summary import FeatureSet

_SHOWN, _SUMMARISED = 3, 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "features",
        help="a file of functions (.py), one function (NAME or module:name), or a training config",
    )
    parser.add_argument("file", help="a data file, or prediction lines")
    parser.add_argument(
        "--summary",
        action="store_true",
        help="each feature's kind of value and its cost, and whether it is constant or leaks",
    )
    parser.add_argument(
        "-n",
        "--questions",
        type=int,
        help=f"how many: the first {_SHOWN} by default, or a sample of {_SUMMARISED} for --summary",
    )
    parser.add_argument("-o", "--overrides", default="", help="as for `allennlp train`")
    parser.add_argument("--include-package", action="append", default=[], metavar="PACKAGE")


def run(args: argparse.Namespace) -> None:
    from qafeatures.loading import import_spacy_alone

    # A config's name has a suffix, such as .jsonnet.
    is_config = "." in args.features.rpartition(":")[2] and not args.features.endswith(".py")
    if not is_config:
        import_spacy_alone()
    from qafeatures.corpus import read_examples
    from qafeatures.features.display import summary_tables, token_tables
    from qafeatures.features.summary import draw_sample

    features = _of_config(args) if is_config else _of_functions(args.features)
    examples = [example for example in read_examples(args.file) if not example.error]
    count = args.questions
    if count is None:
        count = _SUMMARISED if args.summary else _SHOWN
    if args.summary:
        sample = draw_sample(examples, max(0, count))
        print(f"{args.file}: {len(sample):,} of {len(examples):,} questions")
        blocks = summary_tables(features, sample)
    else:
        blocks = token_tables(features, examples[: max(0, count)])
    for block in blocks:
        print(f"\n{block}")


def _of_functions(name: str) -> "FeatureSet":
    from qafeatures.features.finding import find_named
    from qafeatures.features.function import FunctionFeature
    from qafeatures.features.summary import FeatureSet
    from qafeatures.screening.texts import TextSettings

    features = map(FunctionFeature, find_named([name]))
    return FeatureSet({each.name: each for each in features}, TextSettings().preparer)


def _of_config(args: argparse.Namespace) -> "FeatureSet":
    from allennlp.common import Params
    from allennlp.common.checks import ConfigurationError
    from allennlp.data import DatasetReader, Vocabulary

    from qafeatures.data.indexer import expect_widths
    from qafeatures.features.marks import shown
    from qafeatures.features.summary import FeatureSet
    from qafeatures.packages import import_packages
    from qafeatures.plugin import QuestionReader
    from qafeatures.training.config_file import read_config

    import_packages(args.include_package)
    config = Params(read_config(args.features, args.overrides))
    try:
        reader = DatasetReader.from_params(config.pop("dataset_reader"))
    except (ConfigurationError, TypeError, ValueError) as error:
        raise UserError(f"{args.features} cannot work: {error}") from None
    if not isinstance(reader, QuestionReader):
        raise UserError(f"{args.features} does not use qafeatures' dataset reader.")
    expect_widths(reader.token_indexers, config.params)
    return FeatureSet(
        shown(reader.token_indexers), partial(reader.preparer, cached=False), Vocabulary
    )
