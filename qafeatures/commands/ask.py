"""Answer a question from a passage, files or folders, or a file of questions, with a reader."""

import argparse
import json
import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from qafeatures.commands.shared import add_include_package, add_threads, print_notes
from qafeatures.corpus import read_examples
from qafeatures.corpus.precomputed import require_features
from qafeatures.corpus.requests import parse_request, read_passage, read_requests
from qafeatures.errors import UserError
from qafeatures.runtime.shipped import DEFAULT

if TYPE_CHECKING:
    from qafeatures.runtime.reader import Reader

MODEL_HELP = (
    "squad1-plus; squad2-plus, which abstains more readily; the quicker squad1 or squad2; an "
    "export; or, with the training stack, an archive, a run folder or a Hugging Face checkpoint "
    "(default: %(default)s)"
)
_NO_ANSWER = "(no answer)"
_STANDARD_INPUT = "Standard input"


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
        help="a text, Markdown, PDF, Word, RTF or HTML file, or a folder of them; may be repeated",
    )
    parser.add_argument("--model", default=DEFAULT, help=MODEL_HELP)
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
    add_threads(parser)
    add_include_package(parser)


def run(args: argparse.Namespace) -> None:
    if args.question is not None:
        _ask_one(args)
    elif args.passage is not None or args.file is not None:
        raise UserError(
            "Each question of a file has its own passage. Leave out --passage and --file."
        )
    elif args.data is not None:
        _ask_data(args)
    else:
        _ask_lines(args)


def _load(args: argparse.Namespace) -> "Reader":
    from qafeatures.loading import load_for_command

    return load_for_command(args.model, args.threads, args.include_package)


def _ask_one(args: argparse.Namespace) -> None:
    sources = _sources(args)
    only = sources[0] if len(sources) == 1 else None
    if isinstance(only, str):
        example = parse_request({"question": args.question, "passage": only})
        if example.error:
            raise UserError(f"{example.error}.")
        (line,) = _load(args).answer([example], args.threshold, args.top_k)
    else:
        line = _load(args).answer_from(args.question, sources, args.threshold, args.top_k)
    if "error" in line:
        raise UserError(f"{line['error']}.")
    print_notes(_one_line(line.get("warning", "")), kind="warning")
    if args.json:
        print(json.dumps(line))
    else:
        # A program that asks of one file knows the source, and takes the output for the answer.
        is_one_file = isinstance(only, Path) and not only.is_dir()
        _print_answers(line, args.top_k, with_places=sys.stdout.isatty() or not is_one_file)


def _sources(args: argparse.Namespace) -> list[str | Path]:
    if args.passage is not None:
        return args.passage
    if args.file is None and sys.stdin.isatty():
        raise UserError("Give the passage with --passage or --file, or on standard input.")
    if "" in (args.file or ()):  # as an unset variable gives. A path would take it for "."
        raise UserError("--file is empty. Give a path.")
    return [
        read_passage(sys.stdin.buffer, _STANDARD_INPUT) if name == "-" else Path(name)
        for name in args.file or ["-"]
    ]


def _ask_data(args: argparse.Namespace) -> None:
    examples, reader = read_examples(args.data), _load(args)
    require_features(examples, reader.precomputed, args.data)
    _print_lines(reader.answer(examples, args.threshold, args.top_k), args.data)


def _ask_lines(args: argparse.Namespace) -> None:
    is_piped = args.lines == "-"
    name = _STANDARD_INPUT if is_piped else args.lines
    if not (is_piped or Path(name).exists()):
        raise UserError(f"The file {name} is missing. Check the path.")
    with nullcontext(sys.stdin.buffer) if is_piped else open(name, "rb") as stream:
        reader, requests = _load(args), read_requests(stream, name)
        # Whoever writes to a pipe may wait for each answer before the next question.
        batches = [requests] if _is_file(stream) else ([request] for request in requests)
        answered = (reader.answer(batch, args.threshold, args.top_k) for batch in batches)
        _print_lines((line for lines in answered for line in lines), name)


def _is_file(stream: BinaryIO) -> bool:
    """Whether it is a regular file. `seekable` would not do, as Windows says that of pipes too."""
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


def _print_lines(lines: Iterable[dict[str, Any]], source: str) -> None:
    """Prints JSON lines, and then counts their warnings and errors. It fails if all are errors."""
    total, failed, first_error, warned = 0, 0, "", Counter[str]()
    for line in lines:
        print(json.dumps(line), flush=True)
        total += 1
        failed += "error" in line
        first_error = first_error or line.get("error", "")
        if "warning" in line:
            warned[line["warning"]] += 1
    if not total:
        raise UserError(f"{source} holds no questions.")
    notes = [f"For {count:,} of {total:,} questions: {text}" for text, count in warned.items()]
    if failed:
        notes.append(
            f"{failed:,} of {total:,} questions could not be read. The first: {first_error}."
        )
    if failed == total:
        raise UserError(_one_line(notes[-1]))
    print_notes(*map(_one_line, notes), kind="warning")


def _print_answers(line: dict[str, Any], top_k: int | None, with_places: bool) -> None:
    from qafeatures.runtime.calls import ranked
    from qafeatures.text.spelling import respell

    rows = []
    for found in ranked(line, top_k) if top_k else [line]:
        # An abstention's confidence is 0, which would read as doubt about abstaining.
        chance = found["confidence"] if found["answer"] else found["no_answer_probability"]
        lead = f"{found['score'] if found['confidence'] is None else chance:.3f}  " if top_k else ""
        rows.append(lead + (_one_line(respell(found["answer"]).text) or _NO_ANSWER))
        if with_places and found.get("source") is not None:
            place = f"{_place(found)}: {respell(found['sentence']).text}"
            rows.append(" " * (len(lead) or 2) + _one_line(place))
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(rows).encode(encoding, "backslashreplace").decode(encoding))


def _place(found: dict[str, Any]) -> str:
    source = found["source"]
    name = source if isinstance(source, str) else f"passage {source + 1}"
    unit = next(unit for unit in ("line", "page", "paragraph") if found[unit])
    return f"{name}, {unit} {found[unit]}"


def _one_line(text: str) -> str:
    """The text on one line, and with nothing that a terminal would take for a command."""
    return re.sub("[\x00-\x1f\x7f-\x9f]", "\ufffd", " ".join(text.split()))
