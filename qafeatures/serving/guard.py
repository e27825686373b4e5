"""Keeps other sites' pages away from the server, and its own page away from other sites.

Listening on loopback does not stop a page in the user's browser. That page can post here directly,
which its `Origin` gives away. Or it can point its own name at this machine (DNS rebinding), which
its `Host` gives away. An IP address cannot be rebound, so any is allowed.
"""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qafeatures.serving.replies import refusal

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


class Guard:
    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app = app
        self._names = {"localhost", *map(_name_in, names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        fault = self._fault(Headers(scope=scope))
        await (refusal(403, fault) if fault else self._app)(scope, receive, send_with_headers)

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
