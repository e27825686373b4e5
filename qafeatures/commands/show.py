"""Print each token's feature values for a few questions, or check each feature on a sample.

Features that the model learns from word vectors (pair_features) have no values before training.
"""

import argparse

from qafeatures.commands.shared import add_include_package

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
    add_include_package(parser)


def run(args: argparse.Namespace) -> None:
    from qafeatures.loading import import_spacy_alone

    # A config's name has a suffix, such as .jsonnet.
    is_config = "." in args.features.rpartition(":")[2] and not args.features.endswith(".py")
    if not is_config:
        import_spacy_alone()
    from qafeatures.corpus import read_examples
    from qafeatures.showing import FeatureSet, draw_sample, summary_tables, token_tables

    if is_config:
        features = FeatureSet.of_config(args.features, args.overrides, args.include_package)
    else:
        features = FeatureSet.of_functions(args.features)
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
