"""Divide a data file into dev and test, or train, dev and test, by document.

A SQuAD dev file gets Smith's split: 16 articles for dev and the rest for test. Any other file, or
any file with --shares, --seed or --by, gets a seeded split. The parts are written as SQuAD JSON.
"""

import argparse
import json
import math
import sys
from pathlib import Path

from qafeatures.corpus.checking import check_records
from qafeatures.corpus.reading import read_records
from qafeatures.corpus.splitting import is_squad_dev, seeded_split, smith_split
from qafeatures.corpus.writing import squad_layout
from qafeatures.errors import UserError
from qafeatures.files import write_text

_NAMES = ("train", "dev", "test")
#: How every part starts. Only such a file may be replaced.
_SIGNATURE = b'{"split": '


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a data file, in any format that training reads")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the folder for the parts"
    )
    parser.add_argument(
        "--shares",
        type=float,
        nargs="+",
        metavar="N",
        help="the sizes of dev and test, or of train, dev and test, as in 80 10 10 "
        "(default: 50 50)",
    )
    parser.add_argument("--seed", type=int, help="which seeded split to make (default: 0)")
    parser.add_argument(
        "--by", choices=("document", "passage"), help="what stays together (default: document)"
    )


def run(args: argparse.Namespace) -> None:
    shares = _named_shares(args.shares or [50, 50])
    targets = {name: args.output / f"{name}.json" for name in shares}
    for target in targets.values():
        if target.exists() and (target.samefile(args.file) or not _is_part(target)):
            raise UserError(f"the split would overwrite {target}. Give another folder with -o.")

    records = read_records(args.file)
    examples = check_records(records)
    if (args.shares, args.seed, args.by) == (None, None, None) and is_squad_dev(examples):
        method, parts = "Smith's split", smith_split(examples)
    else:
        method = f"Split by {args.by or 'document'} with seed {args.seed or 0}"
        parts = seeded_split(examples, shares, args.seed or 0, by_passage=args.by == "passage")

    print(method)
    for name, indices in parts.items():
        layout = squad_layout([(records[index], examples[index]) for index in indices])
        write_text(targets[name], json.dumps({"split": method, **layout}, default=str) + "\n")
        print(f"{targets[name]}: {len(indices):,} questions, {len(layout['data']):,} documents")
    if rejected := sum(bool(example.rejection) for example in examples):
        print(
            f"note: training would reject {rejected:,} of the {len(examples):,} questions. "
            f"`qafeatures check {args.file}` says why.",
            file=sys.stderr,
        )
    if "train" not in parts and _is_part(stale := args.output / "train.json"):
        print(f"note: {stale} is from an earlier split and may overlap these.", file=sys.stderr)


def _named_shares(shares: list[float]) -> dict[str, float]:
    if len(shares) not in (2, 3) or not all(0 < share < math.inf for share in shares):
        raise UserError(
            "--shares takes two positive numbers (dev, test) or three (train, dev, test), "
            "as in `--shares 80 10 10`."
        )
    return dict(zip(_NAMES[-len(shares) :], shares, strict=True))


def _is_part(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE
