"""Listens in on an httpx or httpx2 call, and changes nothing that its reader sees."""

import sys
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from functools import cache
from typing import Any

from stopreason.cassettes.recording.capture import Capture
from stopreason.protocol.headers import header_dict


def note_request(capture: Capture, request: Any) -> None:
    capture.url = str(request.url)
    capture.request_headers = header_dict(request.headers.raw)
    capture.request_body = request.content


def tap(capture: Capture, response: Any) -> Any:
    """Returns the response. The capture finishes when that has been read or closed, which may be now."""
    capture.status = response.status_code
    capture.response_headers = header_dict(response.headers.raw)
    if response.is_closed:
        capture.response_headers.pop("content-encoding", None)
        capture.add(response.content)
        capture.finish(whole=True)
    else:
        library = type(response).__mro__[-2].__module__.partition(".")[0]
        response.stream = _tap_class(library)(response.stream, capture)
    return response


class _Tap:
    def __init__(self, body: Any, capture: Capture) -> None:
        self._body, self._capture = body, capture

    def __getattr__(self, name: str) -> Any:
        # httpx looks for `elapsed` on the body, and the SDK for its tracer.
        return getattr(object.__getattribute__(self, "_body"), name)

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._body:
                self._capture.add(chunk)
                yield chunk
        except Exception:
            self._capture.finish(broken=True)
            raise
        self._capture.finish(whole=True)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._body)
        try:
            async for chunk in chunks:
                self._capture.add(chunk)
                yield chunk
        except Exception:
            self._capture.finish(broken=True)
            raise
        finally:
            if isinstance(chunks, AsyncGenerator):
                await chunks.aclose()
        self._capture.finish(whole=True)

    def close(self) -> None:
        try:
            self._body.close()
        finally:
            self._capture.finish()

    async def aclose(self) -> None:
        try:
            await self._body.aclose()
        finally:
            self._capture.finish()


@cache
def _tap_class(library: str) -> type:
    lib = sys.modules[library]
    return type("Tap", (_Tap, lib.SyncByteStream, lib.AsyncByteStream), {})
