"""Carries requests from sockets to a handler, and plays its responses back, pauses and drops included."""

import asyncio
import math
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from stopreason.adapters.server.incoming import CLOSE, Handler, Incoming
from stopreason.adapters.server.listener import App, Connection, Ready, drop, run
from stopreason.engine.batches import MAX_BATCH_BYTES
from stopreason.protocol.headers import header_dict
from stopreason.protocol.request import MAX_BODY_BYTES
from stopreason.protocol.response import Drop, Response, Wait

_LINGER = 0.5  # seconds


# (port, path) -> an app that takes the request in the handler's place, and the start of the path that chose it
type Diverter = Callable[[int, str], tuple[App, str] | None]


def serve(
    handler: Handler, sockets: Sequence[socket.socket], ready: Ready | None = None, diverter: Diverter | None = None
) -> None:
    """Serves as `listener.run` does."""
    run(partial(_app, handler, diverter), sockets, ready=ready, connection=partial(_Shortcut, handler, diverter))


async def _app(handler: Handler, diverter: Diverter | None, scope: Any, receive: Any, send: Any) -> None:
    response = scope.pop("response", None)
    if response is not None:
        await receive()
    elif diverter and (diversion := diverter(scope["server"][1], scope["path"])):
        app, scope["root_path"] = diversion
        return await app(scope, receive, send)
    elif request := await _read(scope, receive):
        response = handler(request)
    else:
        return None
    if response.steps is not None:
        return await _play(response, scope, receive, send)
    await send(_start(response))
    await send({"type": "http.response.body", "body": response.body, "more_body": scope.get("unread", False)})
    if scope.get("unread"):
        await _discard_rest(receive)
        await send({"type": "http.response.body", "body": b""})
    return None


async def _discard_rest(receive: Any) -> None:
    """Most clients read nothing until they have sent everything, and would miss the answer if we closed now."""
    with suppress(TimeoutError):
        while (await asyncio.wait_for(receive(), _LINGER)).get("more_body"):
            pass


async def _read(scope: Any, receive: Any) -> Incoming | None:
    """None if the client left before it had sent everything."""
    headers = header_dict(scope["headers"])
    path, query = scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1")
    request = Incoming(scope["method"], f"{path}?{query}" if query else path, headers, b"", scope["server"][1])
    limit = MAX_BATCH_BYTES if path.endswith("/batches") else MAX_BODY_BYTES
    declared = headers.get("content-length", "").lstrip("0")
    pieces, size, more = [], 0, True
    while more and max(size, int(declared or 0)) <= limit:
        event = await receive()
        if event["type"] == "http.disconnect":
            return None
        pieces.append(event["body"])
        size, more = size + len(event["body"]), event["more_body"]
    if more or size > limit:
        # The engine refuses this stand-in by its length. Zeros that nobody reads take no memory.
        headers.pop("content-encoding", None)
        request.body, scope["unread"] = bytes(limit + 1), more
    else:
        request.body = b"".join(pieces)
    return request


def _start(response: Response) -> dict[str, Any]:
    headers = list(response.headers)
    if response.steps is None and not response.streamed:
        headers.append((b"content-length", b"%d" % len(response.body)))
    return {"type": "http.response.start", "status": response.status, "headers": headers}


async def _play(response: Response, scope: Any, receive: Any, send: Any) -> None:
    transport = scope["state"]["connection"].transport
    started = heard_out = False
    try:
        for step in response.steps or ():
            if isinstance(step, Drop):
                return drop(scope)
            if transport.is_closing() or (isinstance(step, Wait) and await _leaves_within(step.seconds, receive)):
                return drop(scope)
            if isinstance(step, bytes):
                if not started:
                    started = True
                    await send(_start(response))
                await send({"type": "http.response.body", "body": step, "more_body": True})
        heard_out = not transport.is_closing()
    finally:
        if response.finish:
            response.finish(heard_out)
    if not started:
        await send(_start(response))
    await send({"type": "http.response.body", "body": b""})
    return None


async def _leaves_within(seconds: float, receive: Any) -> bool:
    try:
        async with asyncio.timeout(None if seconds == math.inf else seconds):
            await receive()
    except TimeoutError:
        return False
    return True


class _Shortcut(Connection):
    """Answers an ordinary request in one write, with no task or timer. All the rest goes through uvicorn's cycle."""

    def __init__(self, handler: Handler, diverter: Diverter | None, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._handler, self._diverter = handler, diverter
        self._pieces: list[bytes] | None = None  # of the body, while the request is on the shortcut

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._port: int = transport.get_extra_info("sockname", ("", 0))[1]

    def on_message_begin(self) -> None:
        self.url, self.headers, self.in_head = b"", [], True

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        parser, self.in_head = self.parser, False
        headers = self._headers = header_dict(self.headers)
        if (
            parser.get_method() == b"POST"
            and self.url.startswith(b"/")
            and 0 < len(headers.get("content-length", "")) < 8  # under 10 MB
            and "," not in headers.get("host", ",")
            and "expect" not in headers
            and "upgrade" not in headers
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and (self.cycle is None or self.cycle.response_complete)
            and not self.flow.write_paused
            and not (self._diverter and self._diverter(self._port, self.url.decode("latin-1")))
        ):
            self._pieces = []
        else:
            self._pieces = None
            self._leave_shortcut()

    def on_body(self, body: bytes) -> None:
        if self._pieces is None:
            super().on_body(body)
        else:
            self._pieces.append(body)

    def on_message_complete(self) -> None:
        if self._pieces is None:
            return super().on_message_complete()
        body, self._pieces = b"".join(self._pieces), None
        try:
            response = self._handler(Incoming("POST", self.url.decode("latin-1"), self._headers, body, self._port))
        except Exception:
            self.logger.exception("The handler failed")  # the parser would take it for bad HTTP, and say nothing
            raise
        headers, body = response.headers, response.body
        if response.steps is not None or headers[-1] is CLOSE:
            self._leave_shortcut()
            self.scope["response"] = response  # type: ignore[typeddict-unknown-key]
            return super().on_message_complete()
        head = _head(response.status, tuple(headers[:-1]))
        if response.streamed and body:
            framing = b"%b%b: %b\r\ntransfer-encoding: chunked\r\n\r\n%x\r\n" % (head, *headers[-1], len(body))
            return self.transport.writelines((framing, body, b"\r\n0\r\n\r\n"))
        return self.transport.write(b"%b%b: %b\r\ncontent-length: %d\r\n\r\n%b" % (head, *headers[-1], len(body), body))

    def _leave_shortcut(self) -> None:
        url, headers = self.url, self.headers
        super().on_message_begin()
        self.url = url
        for name, value in headers:
            super().on_header(name, value)
        super().on_headers_complete()


@lru_cache(maxsize=64)
def _head(status: int, headers: tuple[tuple[bytes, bytes], ...]) -> bytes:
    return STATUS_LINE[status] + b"".join(b"%b: %b\r\n" % header for header in headers)
