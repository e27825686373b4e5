"""Print each token's feature values for a few questions, or a summary of what each feature marks.

Features that the model learns from word vectors (pair_features) have no values before training.
"""

import argparse

from qafeatures.errors import UserError

_SHOWN, _SUMMARISED = 3, 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a training config")
    parser.add_argument("file", help="a data file, or prediction lines")
    parser.add_argument(
        "--summary",
        action="store_true",
        help="how much of the passages and of the gold answers each feature marks, and its cost",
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
    from allennlp.common import Params
    from allennlp.common.checks import ConfigurationError
    from allennlp.common.plugins import import_plugins
    from allennlp.common.util import import_module_and_submodules
    from allennlp.data import DatasetReader

    from qafeatures.corpus import read_examples
    from qafeatures.data.display import summary_tables, token_tables
    from qafeatures.data.indexer import expect_widths
    from qafeatures.data.summary import draw_sample
    from qafeatures.plugin import QuestionReader
    from qafeatures.training.config_file import read_config

    examples = [example for example in read_examples(args.file) if not example.error]
    import_plugins()
    for package in args.include_package:
        import_module_and_submodules(package)
    config = Params(read_config(args.config, args.overrides))
    try:
        reader = DatasetReader.from_params(config.pop("dataset_reader"))
    except (ConfigurationError, TypeError, ValueError) as error:
        raise UserError(f"{args.config} cannot work: {error}") from None
    if not isinstance(reader, QuestionReader):
        raise UserError(f"{args.config} does not use qafeatures' dataset reader.")
    expect_widths(reader.token_indexers, config.params)
    count = args.questions
    if count is None:
        count = _SUMMARISED if args.summary else _SHOWN
    if args.summary:
        sample = draw_sample(examples, max(0, count))
        print(f"{args.file}: {len(sample):,} of {len(examples):,} questions")
        blocks = summary_tables(reader, sample)
    else:
        blocks = token_tables(reader, examples[: max(0, count)])
    for block in blocks:
        print(f"\n{block}")
