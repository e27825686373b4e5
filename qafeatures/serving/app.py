"""The routes."""

import io
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from qafeatures.corpus.checking import check_passage
from qafeatures.corpus.record import Fault
from qafeatures.corpus.requests import WHOLE_FILE_ADVICE, decode_request, parse_request
from qafeatures.errors import UserError, check_choice
from qafeatures.runtime.documents.formats import Unreadable, read_text
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.lines import Line, check_options
from qafeatures.serving.guard import Guard
from qafeatures.serving.lanes import Lanes
from qafeatures.serving.replies import refusal, reply

MAX_PASSAGES = 100_000
_PAGE = Path(__file__).with_name("page")
#: Named here, since Windows' registry may call a script plain text, which no browser will run.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_OPTIONS: dict[str, Callable[[str], Any]] = {"threshold": float, "top_k": int}


def build_app(
    reader: Reader, name: str, threshold: float | None = None, hosts: Iterable[str] = ()
) -> Starlette:
    """`hosts` are the names that it answers to, beside localhost and IP addresses."""
    lanes = Lanes(reader.threads)
    if threshold is None:
        threshold = reader.threshold

    async def answer(request: Request, with_marks: bool = False) -> Response:
        options = {"threshold": threshold} | _options(request.query_params)
        return await lanes.run(request, partial(_read, reader, options, with_marks))

    async def text(request: Request) -> Response:
        # A small file may unpack to a long text.
        work = partial(_extract, request.query_params.get("name", "the file"))
        return await lanes.run(request, work, long=True)

    async def describe(request: Request) -> Response:
        return reply({"name": name, "threshold": threshold})

    return Starlette(
        routes=[
            Route("/answer", answer, methods=["POST"]),
            Route("/marks", partial(answer, with_marks=True), methods=["POST"]),
            Route("/text", text, methods=["POST"]),
            Route("/reader", describe),
            *(_file_route(path) for path in _PAGE.iterdir() if path.suffix in _MEDIA_TYPES),
        ],
        middleware=[Middleware(Guard, hosts)],
        exception_handlers=dict.fromkeys(
            (HTTPException, UserError, ClientDisconnect, Exception), _refuse
        ),
    )


def _read(reader: Reader, options: dict[str, Any], with_marks: bool, body: bytearray) -> Response:
    try:
        request = decode_request(body.decode())
    except UnicodeDecodeError:
        raise UserError("the request is not UTF-8 text") from None
    example = parse_request(request)
    options = options | {key: request[key] for key in _OPTIONS if request.get(key) is not None}
    try:
        if isinstance(request.get("passages"), list) and not with_marks:
            line = _search(reader, request, options) | {"id": example.id}
        else:
            (line,) = reader.answer([example], **options)
    except UserError as error:  # an option's or a feature's, say
        line = {"id": example.id, "error": str(error)}
    if "error" in line:  # less the advice on flags, which a request has none of
        return reply(line | {"error": str(line["error"]).removesuffix(WHOLE_FILE_ADVICE)}, 400)
    return reply(line | {"marks": vars(reader.marks(example))} if with_marks else line)


def _search(reader: Reader, request: dict[str, Any], options: dict[str, Any]) -> Line:
    """JSON has no type that the reader takes for a path, so no request can name a file."""
    if request.keys() & {"passage", "context"}:
        raise UserError('give "passages" or one passage, not both')
    if len(request["passages"]) > MAX_PASSAGES:
        raise UserError(f"there are more passages than the limit of {MAX_PASSAGES:,}")
    return reader.answer_from(request.get("question", ""), request["passages"], **options)


def _extract(name: str, body: bytearray) -> Response:
    try:
        text, paged = read_text(name, io.BufferedReader(io.BytesIO(body)))
        return reply({"text": check_passage(text), "paged": paged})
    except (Unreadable, Fault) as error:
        raise UserError(f"{name}: {error}") from None


def _options(query: QueryParams) -> dict[str, Any]:
    options = {}
    for key, text in query.items():
        check_choice("An option", key, _OPTIONS)
        try:
            options[key] = _OPTIONS[key](text)
        except ValueError:
            options[key] = text  # for `check_options` to refuse in its own words
    check_options(options.get("threshold"), options.get("top_k"))
    return options


def _file_route(path: Path) -> Route:
    content = path.read_bytes()

    async def send(request: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[path.suffix])

    return Route("/" if path.name == "index.html" else f"/{path.name}", send)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        hint = ". The page is at /, and questions go to POST /answer"
        cause = error.detail + hint if error.status_code in (404, 405) else error.detail
        return refusal(error.status_code, cause, error.headers)
    if isinstance(error, UserError | ClientDisconnect):
        return refusal(400, str(error))
    return refusal(500, "the reader failed. The server's standard error has the cause")
