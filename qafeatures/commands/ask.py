"""Answer a question about a passage, or a file of questions, with a trained reader."""

import argparse
import json
import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from qafeatures.errors import UserError

_NO_ANSWER = "(no answer)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    asked = parser.add_mutually_exclusive_group(required=True)
    asked.add_argument("question", nargs="?")
    asked.add_argument("--lines", metavar="FILE", help="JSON lines in and out; - is standard input")
    asked.add_argument("--data", metavar="FILE", help="any data file in, JSON lines out")
    passage = parser.add_mutually_exclusive_group()
    passage.add_argument("--passage", metavar="TEXT", help="(default: standard input)")
    passage.add_argument("--file", metavar="PATH", help="a UTF-8 text file that is the passage")
    parser.add_argument(
        "--model",
        default="squad1",
        help="squad1, which always answers (the default); squad2, which can abstain; an export; "
        "or, with the training stack, an archive, a run folder or a Hugging Face checkpoint",
    )
    parser.add_argument("--json", action="store_true", help="print the whole output line")
    parser.add_argument("--top-k", type=int, metavar="N", help="give the N likeliest answers")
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
    from qafeatures.corpus.requests import parse_request, read_requests
    from qafeatures.loading import load_for_command

    if args.question is None and (args.passage is not None or args.file is not None):
        raise UserError(
            "Each question of a file has its own passage. Leave out --passage and --file."
        )
    options = args.threshold, args.top_k
    if args.question is not None:
        example = parse_request({"question": args.question, "passage": _passage(args)})
        if example.error:
            raise UserError(f"{example.error}.")
        reader = load_for_command(args.model, args.threads, args.include_package)
        (line,) = reader.answer([example], *options)
        if "error" in line:
            raise UserError(f"{line['error']}.")
        return print(json.dumps(line)) if args.json else _print_for_a_person(line, args.top_k)
    if args.data is not None:
        examples = read_examples(args.data)
        reader = load_for_command(args.model, args.threads, args.include_package)
        require_features(examples, reader.precomputed, args.data)
        return _print_lines(reader.answer(examples, *options), args.data)
    with _open(args.lines) as stream:
        reader = load_for_command(args.model, args.threads, args.include_package)
        requests = read_requests(stream, _name(args.lines))
        # Whoever writes to a pipe may wait for each answer before the next question.
        batches = [requests] if stream.seekable() else ([request] for request in requests)
        lines = (line for batch in batches for line in reader.answer(batch, *options))
        return _print_lines(lines, _name(args.lines))


def _passage(args: argparse.Namespace) -> str:
    from qafeatures.corpus.requests import read_passage

    if args.passage is not None:
        return args.passage
    if args.file is None and sys.stdin.isatty():
        raise UserError("Give the passage with --passage or --file, or on standard input.")
    source = "-" if args.file is None else args.file
    with _open(source) as stream:
        return read_passage(stream, _name(source))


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
    total, failed, cause = 0, 0, ""
    for line in lines:
        print(json.dumps(line), flush=True)
        total, failed, cause = total + 1, failed + ("error" in line), cause or line.get("error", "")
    if not total:
        raise UserError(f"{source} holds no questions.")
    if failed:
        count = f"{failed:,} of {total:,} questions could not be read. The first: {_plain(cause)}."
        if failed == total:
            raise UserError(count)
        print(f"warning: {count}", file=sys.stderr)


def _print_for_a_person(line: dict[str, Any], top_k: int | None) -> None:
    from qafeatures.runtime.calls import ranked

    rows = [_plain(line["answer"]) or _NO_ANSWER]
    if top_k:
        spans = ranked(line, top_k)
        rows = [f"{each['score']:.3f}  {_plain(each['answer']) or _NO_ANSWER}" for each in spans]
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(rows).encode(encoding, "backslashreplace").decode(encoding))


def _plain(text: str) -> str:
    """On one line, and with nothing that a terminal would take for a command."""
    return re.sub("[\x00-\x1f\x7f-\x9f]", "\ufffd", " ".join(text.split()))
