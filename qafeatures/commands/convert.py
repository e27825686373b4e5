"""Write a data file again as SQuAD JSON, which every command and config reads with no options.

Use it where columns or a workbook's sheet have to be named.
"""

import argparse
from pathlib import Path

from qafeatures.commands.shared import add_data_argument, named_columns
from qafeatures.corpus import Columns, summarize
from qafeatures.corpus.checking import check_records
from qafeatures.corpus.reading import read_records
from qafeatures.corpus.writing import squad_text
from qafeatures.errors import UserError
from qafeatures.files import write_outputs

_MARK = "converted_from"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser, "file")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the JSON file to write"
    )


def run(args: argparse.Namespace) -> None:
    target = args.output
    if target.exists() and args.file.exists() and target.samefile(args.file):
        raise UserError(f"the conversion would overwrite {target}. Give another file with -o.")
    columns = Columns(named_columns(args))
    records = read_records(args.file, columns, args.sheet)
    examples = check_records(records)
    summary = summarize(examples)
    print(summary.describe())
    print(columns.describe())
    if all(example.error for example in examples):
        raise UserError(f"no question in {args.file} could be read, so nothing was written.")
    questions = list(zip(records, examples, strict=True))
    text = squad_text(questions, _MARK, args.file.name)
    write_outputs({target: text}, "convert", checksums=False)
    print(f"Wrote {target}")
