"""Download SQuAD, GloVe, or questions on chats, clinical guidelines or privacy policies.

Each file is checked before it gets its name, and one that is already there is not fetched again.
"""

import argparse
from pathlib import Path

from qafeatures.install.domains import DOMAINS, download_domain
from qafeatures.install.downloads import CATALOGUE, fetch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        metavar="NAME",
        nargs="+",
        choices=[*CATALOGUE, *DOMAINS],
        help="squad1 (SQuAD 1.1), squad2 (SQuAD 2.0), glove (GloVe 840B, 2 GB), chats (Molweni), "
        "guidelines (cpgQA) or policies (PolicyQA)",
    )
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, default=Path("data"), help="default: data"
    )


def run(args: argparse.Namespace) -> None:
    for name in args.names:
        if domain := DOMAINS.get(name):
            print(f"Saved {download_domain(name, args.output)}")
            print(f"  {domain.credit}, under the {domain.licence} licence.", flush=True)
            continue
        for remote in CATALOGUE[name]:
            outcome = "Saved" if fetch(remote, args.output) else "Found"
            print(f"{outcome} {args.output / remote.name}", flush=True)
