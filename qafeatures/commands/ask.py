"""Answer a question from a passage, files or folders, or a file of questions, with a reader."""

import argparse
import json
import os
import re
import stat
import sys
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from qafeatures.errors import UserError

_NO_ANSWER = "(no answer)"
MODEL_HELP = (
    "squad1 (the default); squad2, which abstains more readily; an export; or, with the training "
    "stack, an archive, a run folder or a Hugging Face checkpoint"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    asked = parser.add_mutually_exclusive_group(required=True)
    asked.add_argument("question", nargs="?")
    asked.add_argument("--lines", metavar="FILE", help="JSON lines in and out; - is standard input")
    asked.add_argument("--data", metavar="FILE", help="any data file in, JSON lines out")
    passage = parser.add_mutually_exclusive_group()
    passage.add_argument(
        "--passage",
        action="append",
        metavar="TEXT",
        help="may be repeated (default: standard input)",
    )
    passage.add_argument(
        "--file",
        action="append",
        metavar="PATH",
        help="a text, Markdown, PDF, Word or HTML file, or a folder of them; may be repeated",
    )
    parser.add_argument("--model", default="squad1", help=MODEL_HELP)
    parser.add_argument("--json", action="store_true", help="print the whole output line")
    parser.add_argument("--top-k", type=int, metavar="N", help="give the N best answers")
    add_reader_arguments(parser)


def add_reader_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `serve` takes too."""
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="abstain when no_answer_probability is above this (default: the reader's own)",
    )
    parser.add_argument("--threads", type=int, metavar="N", help="(default: up to 4)")
    parser.add_argument("--include-package", action="append", default=[], metavar="PACKAGE")


def run(args: argparse.Namespace) -> None:
    from qafeatures.corpus import read_examples
    from qafeatures.corpus.precomputed import require_features
    from qafeatures.corpus.requests import read_requests
    from qafeatures.loading import load_for_command

    if args.question is None and (args.passage is not None or args.file is not None):
        raise UserError(
            "Each question of a file has its own passage. Leave out --passage and --file."
        )
    options = args.threshold, args.top_k
    if args.question is not None:
        return _ask_one(args)
    if args.data is not None:
        examples = read_examples(args.data)
        reader = load_for_command(args.model, args.threads, args.include_package)
        require_features(examples, reader.precomputed, args.data)
        return _print_lines(reader.answer(examples, *options), args.data)
    with _open(args.lines) as stream:
        reader = load_for_command(args.model, args.threads, args.include_package)
        requests = read_requests(stream, _name(args.lines))
        # Whoever writes to a pipe may wait for each answer before the next question.
        batches = [requests] if _is_file(stream) else ([request] for request in requests)
        lines = (line for batch in batches for line in reader.answer(batch, *options))
        return _print_lines(lines, _name(args.lines))


def _ask_one(args: argparse.Namespace) -> None:
    from qafeatures.corpus.requests import parse_request
    from qafeatures.loading import load_for_command

    sources, example = _sources(args), None
    if len(sources) == 1 and isinstance(sources[0], str):
        example = parse_request({"question": args.question, "passage": sources[0]})
        if example.error:
            raise UserError(f"{example.error}.")
    reader = load_for_command(args.model, args.threads, args.include_package)
    with warnings.catch_warnings(record=True) as caught:
        if example is None:
            line = reader.answer_from(args.question, sources, args.threshold, args.top_k)
        else:
            (line,) = reader.answer([example], args.threshold, args.top_k)
    if "error" in line:
        raise UserError(f"{line['error']}.")
    for message in filter(None, [*(str(each.message) for each in caught), line.get("warning")]):
        _warn(message)
    if args.json:
        return print(json.dumps(line))
    # A program that asks of one file knows the source, and takes the output for the answer.
    one_file = len(sources) == 1 and not (example or Path(sources[0]).is_dir())
    return _print_for_a_person(line, args.top_k, sys.stdout.isatty() or not one_file)


def _sources(args: argparse.Namespace) -> list[str | Path]:
    from qafeatures.corpus.requests import read_passage

    if args.passage is not None:
        return args.passage
    if args.file is None and sys.stdin.isatty():
        raise UserError("Give the passage with --passage or --file, or on standard input.")
    if "" in (args.file or ()):  # as an unset variable gives. A path would take it for "."
        raise UserError("--file is empty. Give a path.")
    return [
        read_passage(sys.stdin.buffer, _name(name)) if name == "-" else Path(name)
        for name in args.file or ["-"]
    ]


def _is_file(stream: BinaryIO) -> bool:
    """As against a pipe, which Windows calls seekable."""
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


def _open(source: str) -> Any:
    if source == "-":
        return nullcontext(sys.stdin.buffer)
    if not Path(source).exists():
        raise UserError(f"The file {source} is missing. Check the path.")
    return open(source, "rb")


def _name(source: str) -> str:
    return "Standard input" if source == "-" else source


def _print_lines(lines: Iterable[dict[str, Any]], source: str) -> None:
    """Bad lines are counted aloud, and are a failure if there are no others."""
    total, failed, cause, warned = 0, 0, "", Counter[str]()
    for line in lines:
        print(json.dumps(line), flush=True)
        total, failed, cause = total + 1, failed + ("error" in line), cause or line.get("error", "")
        warned.update([line["warning"]] if "warning" in line else [])
    if not total:
        raise UserError(f"{source} holds no questions.")
    for message, count in warned.items():
        _warn(f"For {count:,} of {total:,} questions: {message}")
    if failed:
        tally = f"{failed:,} of {total:,} questions could not be read. The first: {_plain(cause)}."
        if failed == total:
            raise UserError(tally)
        _warn(tally)


def _print_for_a_person(line: dict[str, Any], top_k: int | None, with_places: bool) -> None:
    from qafeatures.runtime.calls import ranked

    rows = []
    for found in ranked(line, top_k) if top_k else [line]:
        # An abstention's confidence is 0, which would read as doubt about abstaining.
        chance = found["confidence"] if found["answer"] else found["no_answer_probability"]
        lead = f"{found['score'] if found['confidence'] is None else chance:.3f}  " if top_k else ""
        rows.append(lead + (_plain(found["answer"]) or _NO_ANSWER))
        if with_places and found.get("source") is not None:
            rows.append(" " * (len(lead) or 2) + _plain(f"{_place(found)}: {found['sentence']}"))
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(rows).encode(encoding, "backslashreplace").decode(encoding))


def _place(found: dict[str, Any]) -> str:
    source = found["source"]
    name = source if isinstance(source, str) else f"passage {source + 1}"
    return f"{name}, page {found['page']}" if found["page"] else f"{name}, line {found['line']}"


def _warn(message: str) -> None:
    print(f"warning: {_plain(message)}", file=sys.stderr)


def _plain(text: str) -> str:
    """On one line, and with nothing that a terminal would take for a command."""
    return re.sub("[\x00-\x1f\x7f-\x9f]", "\ufffd", " ".join(text.split()))
