"""Say what training would use, repair and reject in a data file.

The exit status is 1 when no question is usable.
"""

import argparse
import io
import json
import sys
from pathlib import Path

from qafeatures.corpus import Example, read_examples, summarize
from qafeatures.corpus.record import quote
from qafeatures.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, help="SQuAD JSON, Hugging Face JSON lines or Parquet, MRQA, CSV or TSV"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with every rejection")
    parser.add_argument(
        "--labels", action="store_true", help="add the characters that each usable answer covers"
    )


def run(args: argparse.Namespace) -> None:
    examples = read_examples(args.file)
    summary = summarize(examples)
    usable = [example for example in examples if not example.rejection]
    if args.json:
        report = summary.to_json()
        if args.labels:
            report["labels"] = {str(example.id): example.label for example in usable}
        print(json.dumps(report))
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the data's characters
            sys.stdout.reconfigure(errors="backslashreplace")
        print(summary.describe(shown=20))
        if args.labels:
            for example in usable:
                print(_describe_label(example))
    if not usable:
        raise UserError(f"{args.file} has no question to train on. Mend the rejected ones.")


def _describe_label(example: Example) -> str:
    if example.label is None:
        return f"{example.id}\tno answer"
    start, end = example.label
    note = "\trepaired" if example.repaired else ""
    return f"{example.id}\t{start}:{end}\t{quote(example.passage[start:end])}{note}"
