"""Carries HTTP requests from a socket to an engine."""

import asyncio
import socket
import sys
from collections.abc import Callable
from typing import Any

from uvicorn.config import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from stopreason.engine import Engine
from stopreason.engine.delivery import error_response
from stopreason.protocol.errors import error_object
from stopreason.protocol.response import Drop, Response, Wait

# (port, path) -> the engine, and the part of the path that chose it
Resolver = Callable[[int, str], tuple[Engine | None, str]]


class _Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {"connection": self}


def _app(resolve: Resolver) -> Any:
    async def app(scope: Any, receive: Any, send: Any) -> None:
        event = await receive()
        pieces = [event.get("body", b"")]
        while event.get("more_body"):
            event = await receive()
            pieces.append(event.get("body", b""))
        if event["type"] == "http.disconnect":
            return
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        engine, prefix = resolve(scope["server"][1], scope["path"])
        if engine is None:
            response = error_response(400, error_object(400, "stopreason: no FakeClaude is active."), 0)
        else:
            target = f"{scope['path'][len(prefix) :]}?{scope['query_string'].decode('latin-1')}"
            base = f"http://{headers.get('host')}{prefix}"
            response = engine.handle(scope["method"], target, headers, b"".join(pieces), base)
        await _send(response, scope["state"]["connection"], receive, send)

    return app


async def _send(response: Response, connection: _Protocol, receive: Any, send: Any) -> None:
    start = {"type": "http.response.start", "status": response.status, "headers": response.headers}
    if response.steps is None:
        if not response.streamed:
            start["headers"] = [*response.headers, (b"content-length", b"%d" % len(response.body))]
        await send(start)
        await send({"type": "http.response.body", "body": response.body})
        return
    started = heard_out = False
    try:
        for step in response.steps:
            if isinstance(step, Drop):
                connection.cycle.disconnected = True
                connection.transport.close()
                return
            if isinstance(step, Wait):
                try:
                    await asyncio.wait_for(receive(), min(step.seconds, 1e6))
                    return
                except TimeoutError:
                    continue
            if not started:
                started = True
                await send(start)
            await send({"type": "http.response.body", "body": step, "more_body": True})
        heard_out = True
    finally:
        if response.finish:
            response.finish(heard_out)
    await send({"type": "http.response.body", "body": b""})


def serve_forever(sockets: list[socket.socket], resolve: Resolver) -> None:
    if sys.platform == "win32":
        loop = asyncio.new_event_loop()
    else:
        import uvloop

        loop = uvloop.new_event_loop()
    config = Config(_app(resolve), http=_Protocol, ws="none", lifespan="off", log_config=None, proxy_headers=False)
    config.load()
    state = ServerState()
    for listener in sockets:
        loop.run_until_complete(loop.create_server(lambda: _Protocol(config, state, {}, loop), sock=listener))
    loop.run_forever()
