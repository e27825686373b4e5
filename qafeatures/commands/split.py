"""Divide a data file into dev and test, or train, dev and test, by document.

A SQuAD dev file gets Smith's split: 16 articles for dev and the rest for test. Any other file, or
any file with --shares, --seed or --by, gets a seeded split. The parts are written as SQuAD JSON.
"""

import argparse
import math
from pathlib import Path

from qafeatures.commands.shared import add_data_argument, named_columns, print_notes
from qafeatures.corpus.checking import check_records
from qafeatures.corpus.reading import read_records
from qafeatures.corpus.splitting import is_squad_dev, seeded_split, smith_split
from qafeatures.corpus.writing import squad_text
from qafeatures.errors import UserError
from qafeatures.files import write_outputs

_NAMES = ("train", "dev", "test")
_MARK = "split"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser, "file")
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
    paths = {name: args.output / f"{name}.json" for name in _NAMES}
    records = read_records(args.file, named_columns(args), args.sheet)
    if any(path.exists() and path.samefile(args.file) for path in paths.values()):
        raise UserError(
            f"{args.file} would be overwritten by its parts, or overlap them. "
            "Give another folder with -o."
        )
    examples = check_records(records)
    if (args.shares, args.seed, args.by) == (None, None, None) and is_squad_dev(examples):
        method, parts = "Smith's split", smith_split(examples)
    else:
        method = f"Split by {args.by or 'document'} with seed {args.seed or 0}"
        parts = seeded_split(examples, shares, args.seed or 0, by_passage=args.by == "passage")

    texts = {
        paths[name]: squad_text([(records[i], examples[i]) for i in indices], _MARK, method)
        for name, indices in parts.items()
    }
    stale = [path for path in paths.values() if path not in texts and _is_part(path)]
    write_outputs(texts, "split", remove=stale, checksums=False)
    print(method)
    for name, indices in parts.items():
        documents = len({examples[index].document for index in indices})
        print(f"{paths[name]}: {len(indices):,} questions, {documents:,} documents")
    for path in stale:
        print(f"Removed {path}, which belonged to an earlier split")
    if rejected := sum(bool(example.rejection) for example in examples):
        print_notes(
            f"training would reject {rejected:,} of the {len(examples):,} questions. "
            f"`qafeatures check {args.file}` says why."
        )


def _is_part(path: Path) -> bool:
    """Whether the file began as a part of a split, even if it has been edited since."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return f'"{_MARK}"'.encode() in file.read(32)


def _named_shares(shares: list[float]) -> dict[str, float]:
    if len(shares) not in (2, 3) or not all(0 < share < math.inf for share in shares):
        raise UserError(
            "--shares takes two positive numbers (dev, test) or three (train, dev, test), "
            "as in `--shares 80 10 10`."
        )
    return dict(zip(_NAMES[-len(shares) :], shares, strict=True))
