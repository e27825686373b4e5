"""The listening socket, and how the server starts and stops."""

import asyncio
import errno
import ipaddress
import os
import signal
import socket
import sys
from types import FrameType

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from qafeatures.errors import SetupError
from qafeatures.serving import lanes


def listen(host: str, port: int) -> socket.socket:
    """A socket that listens on `host` and `port`, where port 0 picks a free one."""
    if not 0 <= port <= 65535:
        raise SetupError(f"--port must be from 0 to 65535, not {port}.")
    if not host:  # which a socket takes for every address, and an unset variable gives
        raise SetupError("--host is empty. Give an address, such as 127.0.0.1.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is in use. Choose another with --port, or a free one with --port 0."
            ) from None
        cause = str(error.strerror).partition(" (while")[0]
        raise SetupError(
            f"Cannot listen on {host}, port {port}: {cause}. Check --host and --port."
        ) from None
    # Connections inherit this. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


class _Connection(H11Protocol):
    """Closes unless a request's headers come in time. uvicorn's own timer stops at their first
    byte, so a client could hold a connection for ever."""

    _deadline: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_headers()

    def on_response_complete(self) -> None:
        self._deadline.cancel()
        self._await_headers()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)

    def _await_headers(self) -> None:
        self._deadline = self.loop.call_later(lanes.STALL_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


class Server(uvicorn.Server):
    """Runs `app`. It prints one line with `name` when it is ready, and after that only faults."""

    def __init__(self, app: ASGIApp, name: str) -> None:
        super().__init__(
            uvicorn.Config(app, http=_Connection, log_level="warning", lifespan="off", ws="none")
        )
        self._name = name

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
                _tell("warning: other machines can use this server, and it asks for no password.")
            print(f"Serving {self._name} at {_address_of(listener)}", flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.server_state.tasks:
            _tell("Finishing the requests in progress. Press Ctrl-C again to stop now.")
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit and sig == signal.SIGINT:
            # A thread that is reading cannot be stopped, and an ordinary exit would wait for it.
            os._exit(128 + sig)
        super().handle_exit(sig, frame)


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
