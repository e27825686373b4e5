"""Say what training would use, repair and reject in a data file.

The exit status is 1 when no question is usable.
"""

import argparse
import io
import json
import sys

from qafeatures.commands.shared import add_data_argument, named_columns
from qafeatures.corpus import Columns, Example, read_examples, summarize
from qafeatures.corpus.example import quote
from qafeatures.corpus.folding import is_inside_unspaced_text
from qafeatures.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser, "file")
    parser.add_argument("--json", action="store_true", help="print JSON, with every rejection")
    parser.add_argument(
        "--labels", action="store_true", help="add the characters that each usable answer covers"
    )


def run(args: argparse.Namespace) -> None:
    columns = Columns(named_columns(args))
    examples = read_examples(args.file, columns, args.sheet)
    summary = summarize(examples)
    usable = [example for example in examples if not example.rejection]
    uncut = [example.id for example in usable if _is_uncut(example)]
    if args.json:
        report = summary.to_json() | {
            "columns": columns.used(),
            "ignored_columns": columns.ignored(),
            "inside_unspaced_text": len(uncut),
        }
        if args.labels:
            report["labels"] = {str(example.id): example.label for example in usable}
        print(json.dumps(report))
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the data's characters
            sys.stdout.reconfigure(errors="backslashreplace")
        print(summary.describe(shown=20))
        print(columns.describe())
        if uncut:
            print(
                f"Answers inside unspaced text: {len(uncut):,}, such as {quote(uncut[0])}. The "
                "tokens cannot cut them out unless you set dataset_reader.tokenizer, such as "
                '"blank:zh". See "Other languages" in docs/reference/configuration.md.'
            )
        if args.labels:
            for example in usable:
                print(_describe_label(example))
    if not usable:
        raise UserError(f"{args.file} has no question to train on. Mend the rejected ones.")


def _is_uncut(example: Example) -> bool:
    return any(is_inside_unspaced_text(example.passage, place) for place in example.label or ())


def _describe_label(example: Example) -> str:
    if example.label is None:
        return f"{example.id}\tno answer"
    start, end = example.label
    note = "\trepaired" if example.repaired else ""
    return f"{example.id}\t{start}:{end}\t{quote(example.passage[start:end])}{note}"
