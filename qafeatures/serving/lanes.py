"""Schedules the work of requests on threads, and limits how much of it may wait.

Long requests are read one at a time, so the memory for reading is that of one passage. Short ones
have threads of their own, so they never queue behind a long one. The event loop only moves bytes.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from qafeatures.corpus import limits

MAX_BODY_BYTES = limits.MAX_LINE_CHARACTERS
#: A larger body is long. This is about 4,000 tokens of English.
SHORT_BYTES = 20_000
#: The most bytes in all the bodies that are arriving, waiting or being read. Short ones are exempt.
MAX_HELD_BYTES = 8 * MAX_BODY_BYTES
#: How long a client may take over its headers, or pause in its body.
STALL_SECONDS = 30.0

T = TypeVar("T")


class _Lane:
    def __init__(self, threads: int) -> None:
        self._turns = asyncio.Semaphore(threads)
        # Its own threads, since the reader remembers the last passage of each thread.
        self._threads = ThreadPoolExecutor(threads)

    async def run(self, request: Request, work: Callable[[bytearray], T], body: bytearray) -> T:
        async with self._turns:
            if await request.is_disconnected():
                raise ClientDisconnect
            return await asyncio.wrap_future(self._threads.submit(work, body))


class Lanes:
    """One queue for long requests, and another, with `threads` threads, for short ones."""

    def __init__(self, threads: int) -> None:
        self._short, self._long = _Lane(threads), _Lane(1)
        self._held = 0

    async def run(self, request: Request, work: Callable[[bytearray], T], long: bool = False) -> T:
        """Receives the body of `request`, waits for a turn, and calls `work(body)` in a thread.

        With `long`, the request joins the long ones whatever the size of its body.
        """
        _check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            await self._receive(request, body)
            lane = self._long if long or len(body) > SHORT_BYTES else self._short
            return await lane.run(request, work, body)
        finally:
            self._held -= len(body)

    async def _receive(self, request: Request, body: bytearray) -> None:
        chunks = request.stream()
        try:
            while chunk := await asyncio.wait_for(anext(chunks), STALL_SECONDS):
                body += chunk
                self._held += len(chunk)
                _check_size(len(body))
                if len(body) > SHORT_BYTES and self._held > MAX_HELD_BYTES:
                    cause = "too many long passages are waiting to be read. Try again shortly"
                    raise HTTPException(503, cause, {"Retry-After": "10"})
        except TimeoutError:
            cause = f"no more of the request came for {STALL_SECONDS:g} seconds"
            raise HTTPException(408, cause, {"Connection": "close"}) from None


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the request is over the limit of {MAX_BODY_BYTES:,} bytes")
