"""Carries httpx and httpx2 requests to an engine, and raises what their own transports would."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from functools import cache
from types import ModuleType
from typing import Any, NoReturn

lazy import anyio

from stopreason.adapters.callers import user_line
from stopreason.adapters.hosts import below
from stopreason.adapters.waiting import VirtualWaits
from stopreason.engine import Engine
from stopreason.protocol.headers import header_dict
from stopreason.protocol.response import Drop, Response, Step, Wait
from stopreason.transcript import Verdict

# A client with no time-out that sits through this much silence is taken to hang.
_PATIENCE = 3600.0
_EXTENSIONS = {"http_version": b"HTTP/1.1"}


class Stopped(BaseException):
    """Ends an agent that will not end by itself. `except Exception` does not catch it."""


class InProcess:
    """An interception target that answers from an engine. `lib` is the module `httpx` or `httpx2`."""

    def __init__(self, engine: Engine, *, real_time: bool = False) -> None:
        self.engine = engine
        self.real_time = real_time
        self._waits = VirtualWaits()

    def send(self, lib: ModuleType, request: Any, base: str, forward: Callable[[], Any] | None = None) -> Any:
        response = self._handle(request, request.read(), base)
        if response.steps is None:
            return _response(lib, response, lib.ByteStream(response.body))
        chunks = self._chunks(lib, request, response)
        return _response(lib, response, _body_class(lib)(next(chunks, b""), chunks))

    async def asend(self, lib: ModuleType, request: Any, base: str, forward: Callable[[], Any] | None = None) -> Any:
        body = await request.aread()
        # A real request always gives other tasks a turn, and can be cancelled.
        await _sleep(0)
        response = self._handle(request, body, base)
        if response.steps is None:
            return _response(lib, response, lib.ByteStream(response.body))
        chunks = self._async_chunks(lib, request, response)
        return _response(lib, response, _body_class(lib)(await anext(chunks, b""), chunks))

    def close(self) -> None:
        self._waits.close()

    def _handle(self, request: Any, body: bytes, base: str) -> Response:
        target = below(base, request.url.raw_path.decode())
        response = self.engine.handle(request.method, target, header_dict(request.headers.raw), body, base)
        if response.blame and (location := user_line()):
            response.blame(location)
        if response.halt:
            raise Stopped
        return response

    def _chunks(self, lib: ModuleType, request: Any, response: Response) -> Iterator[bytes]:
        playback = self._playback(lib, request, response)
        try:
            for item in playback:
                if isinstance(item, bytes):
                    yield item
                elif self.real_time:
                    time.sleep(item)
        finally:
            playback.close()

    async def _async_chunks(self, lib: ModuleType, request: Any, response: Response) -> AsyncIterator[bytes]:
        playback = self._playback(lib, request, response)
        try:
            for item in playback:
                if isinstance(item, bytes):
                    yield item
                else:
                    await (_sleep(item) if self.real_time else self._waits.wait(item))
        finally:
            playback.close()

    def _playback(self, lib: ModuleType, request: Any, response: Response) -> Generator[bytes | float]:
        """The bytes to pass on and the seconds to wait, up to the exception that a socket would have caused."""
        timeout = request.extensions.get("timeout", {}).get("read")
        steps: list[Step] = response.steps or []
        started = heard_out = False
        try:
            for index, step in enumerate(steps):
                if isinstance(step, Drop):
                    raise lib.RemoteProtocolError(_CUT_SHORT if started else _NO_RESPONSE)
                if isinstance(step, Wait):
                    endless = timeout is None and step.seconds == math.inf
                    seconds = _PATIENCE if endless else min(step.seconds, math.inf if timeout is None else timeout)
                    # Only once it is over, and not on top of the waits that ran beside it.
                    until = self.engine.clock.now() + seconds
                    yield float(seconds)
                    self.engine.clock.advance(max(until - self.engine.clock.now(), 0))
                    if endless:
                        self._hang()
                    if seconds < step.seconds:
                        raise lib.ReadTimeout("timed out")
                else:
                    started, heard_out = True, index == len(steps) - 1
                    yield step
        finally:
            if response.finish:
                response.finish(heard_out)

    def _hang(self) -> NoReturn:
        message = "the reply stalled, and your loop would wait for ever."
        self.engine.transcript.verdicts.append(Verdict("runaway", message, "Give the client a read time-out."))
        raise Stopped


_NO_RESPONSE = "Server disconnected without sending a response."
_CUT_SHORT = "peer closed connection without sending complete message body (incomplete chunked read)"


def _response(lib: ModuleType, response: Response, body: Any) -> Any:
    return lib.Response(response.status, headers=response.headers, stream=body, extensions=_EXTENSIONS)


@cache
def _body_class(lib: ModuleType) -> type:
    class Body(lib.SyncByteStream, lib.AsyncByteStream):  # type: ignore[misc,name-defined]
        def __init__(self, first: bytes, rest: Any) -> None:
            self._first, self._rest = first, rest

        def __iter__(self) -> Iterator[bytes]:
            yield self._first
            yield from self._rest

        def __aiter__(self) -> Body:
            return self

        async def __anext__(self) -> bytes:
            first, self._first = self._first, b""
            return first or await anext(self._rest)

        def close(self) -> None:
            self._rest.close()

        async def aclose(self) -> None:
            await self._rest.aclose()

    return Body


async def _sleep(seconds: float) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:  # trio
        await anyio.sleep(seconds)
    else:
        await asyncio.sleep(seconds)


def explicit_transport(lib: ModuleType, target: InProcess) -> Any:
    """A transport for a sync or an async client, which sends every request to the target."""

    class Transport(lib.BaseTransport, lib.AsyncBaseTransport):  # type: ignore[misc,name-defined]
        answers_itself = True

        def handle_request(self, request: Any) -> Any:
            return target.send(lib, request, base_of(request.url))

        async def handle_async_request(self, request: Any) -> Any:
            return await target.asend(lib, request, base_of(request.url))

    return Transport()


def base_of(url: Any) -> str:
    """All that comes before `/v1/` in a URL that the user has chosen to send here."""
    return f"{url.scheme}://{url.netloc.decode()}{url.path.partition('/v1/')[0] if '/v1/' in url.path else ''}"
