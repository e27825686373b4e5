"""Print each token's feature values, for a few questions.

Features that the model learns from word vectors (pair_features) have no values before training.
"""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

from qafeatures.errors import UserError

if TYPE_CHECKING:
    from allennlp.data import Vocabulary

    from qafeatures.data.fields import PairTextField


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a training config")
    parser.add_argument("file", help="a data file, or prediction lines")
    parser.add_argument("-n", "--questions", type=int, default=3, help="how many (default 3)")
    parser.add_argument("-o", "--overrides", default="", help="as for `allennlp train`")
    parser.add_argument("--include-package", action="append", default=[], metavar="PACKAGE")


def run(args: argparse.Namespace) -> None:
    from allennlp.common import Params
    from allennlp.common.checks import ConfigurationError
    from allennlp.common.plugins import import_plugins
    from allennlp.common.util import import_module_and_submodules
    from allennlp.data import DatasetReader, Vocabulary

    from qafeatures.corpus import read_examples
    from qafeatures.data.fields import PairTextField
    from qafeatures.plugin import QuestionReader

    examples = [example for example in read_examples(args.file) if not example.error]
    import_plugins()
    for package in args.include_package:
        import_module_and_submodules(package)
    try:
        config = Params.from_file(args.config, args.overrides)
        reader = DatasetReader.from_params(config.pop("dataset_reader"))
    except (ConfigurationError, RuntimeError, ValueError) as error:
        raise UserError(f"{args.config} cannot work: {error}") from None
    if not isinstance(reader, QuestionReader):
        raise UserError(f"{args.config} does not use qafeatures' dataset reader.")
    instances = reader.examples_to_instances(examples[: max(0, args.questions)])
    vocabulary = Vocabulary.from_instances(instances)
    for example, instance in zip(examples, instances, strict=False):
        print(f"\n{example.id}: {example.question}")
        for side, field in instance.fields.items():
            if isinstance(field, PairTextField):
                print(f"\n{_table(_columns(side, field, vocabulary))}")


def _columns(side: str, field: "PairTextField", vocabulary: "Vocabulary") -> list[Sequence[str]]:
    from qafeatures.data.indexer import FeatureIndexer

    columns: list[Sequence[str]] = [[side, *field.text.words]]
    for name, indexer in field.token_indexers.items():
        if isinstance(indexer, FeatureIndexer) and not indexer.emits_mask:
            values = indexer.pair_values(field.text, field.pair, vocabulary)
            columns.append([name, *indexer.display(values, vocabulary)])
    return columns


def _table(columns: list[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in columns]
    padded = [[cell.ljust(n) for cell in column] for column, n in zip(columns, widths, strict=True)]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
