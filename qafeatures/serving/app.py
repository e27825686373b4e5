"""The web application: the routes for programs, the routes for the page, and who may use them."""

import io
import ipaddress
import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qafeatures.corpus.checking import check_passage
from qafeatures.corpus.example import Fault
from qafeatures.corpus.requests import WHOLE_FILE_ADVICE, decode_request, parse_request
from qafeatures.errors import UserError, check_choice
from qafeatures.runtime.extraction.document import Document, Unreadable
from qafeatures.runtime.extraction.formats import read_document
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.lines import Line, check_options
from qafeatures.serving.collection import Collection, Collections, Upload
from qafeatures.serving.lanes import MAX_BODY_BYTES, Lanes

Body = TypeVar("Body", bound=BaseModel)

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
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    # After an upgrade, a browser must not run an old script in the new page.
    "Cache-Control": "no-cache",
}


def build_app(
    reader: Reader, name: str, threshold: float | None = None, hosts: Iterable[str] = ()
) -> Starlette:
    """The ASGI application that serves a reader. docs/tasks/serving.md describes its routes.

    Args:
        reader: Answers the questions.
        name: What the page and `GET /reader` call the reader.
        threshold: Abstain when `no_answer_probability` is above this. None is the reader's own.
        hosts: The names that the server answers to, beside localhost and IP addresses.
    """
    lanes = Lanes(reader.threads)
    if threshold is None:
        threshold = reader.threshold
    return Starlette(
        routes=[
            *_routes_for_programs(reader, name, threshold, lanes),
            *_routes_for_the_page(reader, threshold, lanes),
            *(_file_route(path) for path in _PAGE.iterdir() if path.suffix in _MEDIA_TYPES),
        ],
        middleware=[Middleware(_Guard, hosts)],
        exception_handlers=dict.fromkeys(
            (HTTPException, UserError, Unreadable, ClientDisconnect, Exception), _refuse
        ),
    )


def _routes_for_programs(reader: Reader, name: str, threshold: float, lanes: Lanes) -> list[Route]:
    async def answer(request: Request, with_marks: bool = False) -> Response:
        options = {"threshold": threshold} | _options(request.query_params)
        return await lanes.run(request, partial(_answer, reader, options, with_marks))

    async def text(request: Request) -> Response:
        # It counts as long, since a small file may unpack to a long text.
        work = partial(_text, request.query_params.get("name", "the file"))
        return await lanes.run(request, work, long=True)

    async def describe(request: Request) -> Response:
        return _reply({"name": name, "threshold": threshold})

    return [
        Route("/answer", answer, methods=["POST"]),
        Route("/marks", partial(answer, with_marks=True), methods=["POST"]),
        Route("/text", text, methods=["POST"]),
        Route("/reader", describe),
    ]


def _answer(reader: Reader, options: dict[str, Any], with_marks: bool, body: bytearray) -> Response:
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
    except UserError as error:  # a bad option, say, or a feature that failed
        line = {"id": example.id, "error": str(error)}
    if "error" in line:  # a request has no flags, so the advice about them is removed
        return _reply(line | {"error": str(line["error"]).removesuffix(WHOLE_FILE_ADVICE)}, 400)
    return _reply(line | {"marks": vars(reader.marks(example))} if with_marks else line)


def _search(reader: Reader, request: dict[str, Any], options: dict[str, Any]) -> Line:
    """JSON has no type that the reader takes for a path, so no request can name a file."""
    if request.keys() & {"passage", "context"}:
        raise UserError('give "passages" or one passage, not both')
    if len(request["passages"]) > MAX_PASSAGES:
        raise UserError(f"there are more passages than the limit of {MAX_PASSAGES:,}")
    return reader.answer_from(request.get("question", ""), request["passages"], **options)


def _text(name: str, body: bytearray) -> Response:
    try:
        document = _document(name, body)
        text, paged = check_passage(document.text), document.unit == "page"
    except (Unreadable, Fault) as error:
        raise UserError(f"{name}: {error}") from None
    if paged:
        pages = (text[start:end] for start, end in pairwise([0, *document.breaks, len(text)]))
        text = "\f".join(page.replace("\f", "") for page in pages)
    warning = {"warning": f"{name}: {document.warning}"} if document.warning else {}
    return _reply({"text": text, "paged": paged} | warning)


def _document(name: str, body: bytearray) -> Document:
    return read_document(name, io.BufferedReader(io.BytesIO(body)))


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


class _PageQuestion(BaseModel):
    question: str
    #: Which part of the text to show.
    part: int = 0


def _routes_for_the_page(reader: Reader, threshold: float, lanes: Lanes) -> list[Route]:
    """The page opens each file, sends all their documents as one collection, and then asks about
    it. The collection's key goes in a header, since proxies log addresses."""
    collections = Collections()

    async def open_file(request: Request) -> Response:
        def extract(body: bytearray) -> Response:
            document = _document(request.query_params.get("name", ""), body)
            if len(document.text) > MAX_BODY_BYTES:
                raise Unreadable("more text than the page can search. Use qafeatures ask --file")
            return _reply(vars(document))

        return await lanes.run(request, extract, long=True)

    async def add(request: Request) -> Response:
        collection = await lanes.run(request, lambda body: Collection(_parsed(Upload, body)))
        return _reply({"key": collections.add(collection)})

    async def drop(request: Request) -> Response:
        collections.drop(request.headers.get("collection-key", ""))
        return _reply({})

    async def ask(request: Request, for_part: bool = False) -> Response:
        collection = collections.get(request.headers.get("collection-key", ""))
        if collection is None:
            raise HTTPException(410, "the server no longer holds this text. Ask again")

        def read(body: bytearray) -> Response:
            asked = _parsed(_PageQuestion, body)
            if for_part:
                return _reply(collection.part(reader, asked.question, asked.part))
            return _reply(collection.answer(reader, asked.question, threshold))

        return await lanes.run(request, read)

    return [
        Route("/page/file", open_file, methods=["POST"]),
        Route("/page/collection", add, methods=["POST"]),
        Route("/page/collection", drop, methods=["DELETE"]),
        Route("/page/answer", ask, methods=["POST"]),
        Route("/page/part", partial(ask, for_part=True), methods=["POST"]),
    ]


def _parsed(kind: type[Body], body: bytearray) -> Body:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise UserError(f"the request cannot be read: {error.errors()[0]['msg']}") from None


def _file_route(path: Path) -> Route:
    content = path.read_bytes()

    async def send(request: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[path.suffix])

    return Route("/" if path.name == "index.html" else f"/{path.name}", send)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        hint = ". The page is at /, and questions go to POST /answer"
        cause = error.detail + hint if error.status_code in (404, 405) else error.detail
        return _refusal(error.status_code, cause, error.headers)
    if isinstance(error, UserError | Unreadable | ClientDisconnect):
        return _refusal(400, str(error))
    return _refusal(500, "the reader failed. The server's standard error has the cause")


def _reply(
    line: Mapping[str, Any], status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """One line of JSON, as `qafeatures ask --lines` prints it."""
    return Response(json.dumps(line) + "\n", status, headers, "application/json")


def _refusal(status: int, cause: str, headers: Mapping[str, str] | None = None) -> Response:
    """An error line for a request whose id was never read."""
    return _reply({"id": None, "error": cause}, status, headers)


class _Guard:
    """Keeps other sites' pages away from the server, and its own page away from other sites.

    Listening on loopback does not stop a page in the user's browser. That page can post here
    directly, which its `Origin` gives away. Or it can point its own name at this machine (DNS
    rebinding), which its `Host` gives away. An IP address cannot be rebound, so any is allowed.
    """

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app = app
        self._names = {"localhost", *map(_name_in, names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        fault = self._fault(Headers(scope=scope))
        await (_refusal(403, fault) if fault else self._app)(scope, receive, send_with_headers)

    def _fault(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        name = _name_in(host)
        if name not in self._names and not _is_address(name):
            return (
                f'the server does not answer to the name "{name}". '
                "If that name is yours, start the server with --allow-host and the name"
            )
        if origin is not None and origin.partition("://")[2] != host:
            return "the request comes from another site's page, or a proxy has changed its Host"
        return None


def _name_in(host: str) -> str:
    """In lower case, and without a port."""
    try:
        return urlsplit(f"//{host}").hostname or host
    except ValueError:
        return host


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
