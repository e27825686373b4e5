"""A prediction's input. A bad line becomes an example with an error, so it never ends a job."""

import codecs
import contextlib
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from qafeatures.corpus import limits
from qafeatures.corpus.checking import check_passage, check_question
from qafeatures.corpus.example import Example, Fault, QuestionId, parse_id, quote
from qafeatures.corpus.names import find_roles
from qafeatures.corpus.precomputed import parse_features
from qafeatures.corpus.source import decode_line, decode_text
from qafeatures.errors import UserError

#: Carries the cause from `decode_request` to `parse_request`, past AllenNLP's batching.
_UNREADABLE = "__unreadable__"
WHOLE_FILE_ADVICE = (
    ". For a sheet or another data file, add --use-dataset-reader, or use `ask --data`"
)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_LEADING_ID = re.compile(r'\s*\{\s*"id"\s*:\s*("(?:[^"\\]|\\.){0,200}"|-?\d{1,30}(?=\s*,))')


def decode_request(line: str) -> dict[str, Any]:
    """Decode a line, or give a stand-in that `parse_request` turns into the line's error."""
    line = line.lstrip("\ufeff")
    try:
        if len(line) > limits.MAX_LINE_CHARACTERS:
            raise Fault(f"over the limit of {limits.MAX_LINE_CHARACTERS:,} characters")
        value = decode_line(line.rstrip())
        if not isinstance(value, dict):
            raise Fault(f"expected a JSON object, not {quote(value)}")
    except Fault as fault:
        hint = "" if line.lstrip().startswith('{"') else WHOLE_FILE_ADVICE
        return {"id": _salvage_id(line), _UNREADABLE: f"the line is unreadable: {fault}{hint}"}
    return value


def parse_request(obj: object) -> Example:
    """Check one question that is to be answered.

    Args:
        obj: A dict with "question" and "passage" or "context", and perhaps "id" and "features".

    Returns:
        An `Example`. If the request is faulty, its `error` says why, and nothing is raised.

    Example:
        >>> parse_request({"context": "Ann Lee rowed home.", "question": "Who rowed?"}).question
        'Who rowed?'
    """
    question_id: QuestionId = None
    try:
        if not isinstance(obj, dict):
            raise Fault(f"expected a JSON object, not {quote(obj)}")
        given = {role: obj[names[0]] for role, names in find_roles(tuple(obj)).items()}
        question_id = parse_id(given.get("id"))
        if _UNREADABLE in obj:
            raise Fault(str(obj[_UNREADABLE]).encode(errors="replace").decode())
        if given.get("question") is None and given.keys() & {"data", "qas"}:
            raise Fault(f"the line holds more than a question{WHOLE_FILE_ADVICE}")
        if given.get("passage") is None:
            raise Fault('the passage is missing: give it as "passage" or "context"')
        passage = check_passage(given["passage"])
        question = check_question(given.get("question"))
        features = parse_features(given.get("features"), len(passage))
    except Fault as fault:
        return Example(question_id, "", "", rejection=str(fault), error=str(fault))
    return Example(question_id, passage, question, features=features)


def read_requests(stream: BinaryIO, name: str) -> Iterator[Example]:
    """The example for each line that is not blank, as it comes."""
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
    try:
        for number, line in enumerate(_bounded_lines(text), 1):
            if "\0" in line and number == 1:
                raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8 JSON lines.")
            if _STRAY_BYTE.search(line):
                fault = f"line {number} is not UTF-8 text. Save the file as UTF-8"
                yield parse_request({"id": _salvage_id(line), _UNREADABLE: fault})
            elif len(line) > limits.MAX_LINE_CHARACTERS or not line.isspace():
                yield parse_request(decode_request(line))
    finally:
        if not stream.closed:
            text.detach()


def _bounded_lines(text: TextIO) -> Iterator[str]:
    """Of a line that is over the limit, only enough to show that. Its rest is never held."""
    while line := text.readline(limits.MAX_LINE_CHARACTERS + 2):
        yield line
        while line and not line.endswith("\n"):
            line = text.readline(2**20)


def read_passage(stream: BinaryIO, name: str) -> str:
    """A whole text, with its line ends as they are. No more is read than the limit could hold."""
    most = 4 * limits.MAX_PASSAGE_CHARACTERS + len(codecs.BOM_UTF8)
    content = stream.read(most + 1)
    if len(content) > most:
        raise UserError(
            f"{name} is over the limit of {limits.MAX_PASSAGE_CHARACTERS:,} characters."
        )
    if b"\0" in content or content.startswith(b"%PDF"):
        raise UserError(f"{name} is not UTF-8 text. Save it as plain text, in UTF-8.")
    return decode_text(Path(name), content)


def _salvage_id(line: str) -> object:
    """The id of a broken line that starts with it, so that its error can be traced."""
    if leading := _LEADING_ID.match(line):
        with contextlib.suppress(ValueError):
            return json.loads(leading[1])
    return None
