"""A cassette that is being recorded from httpx and httpx2 calls."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from stopreason.cassettes.exchange import Exchange, is_messages_url
from stopreason.cassettes.recording.capture import Capture
from stopreason.cassettes.recording.jobs import Jobs
from stopreason.cassettes.recording.tap import note_request, tap
from stopreason.cassettes.writing import CassetteWriter


class Tape:
    """`heard` gets each exchange, one at a time. `on_error` gets what kept one from being written.

    `recall` may give an earlier exchange for a request, which is then played in place of a call.
    """

    def __init__(
        self,
        writer: CassetteWriter,
        *,
        heard: Callable[[Exchange], object],
        on_error: Callable[[Exception], object],
        recall: Callable[[Exchange], Exchange | None] | None = None,
    ) -> None:
        self.written = 0
        self._writer, self._heard, self._on_error, self._recall = writer, heard, on_error, recall
        self._under_way: dict[Capture, None] = {}
        self._jobs = Jobs()
        self._closed = False

    def send(self, lib: ModuleType, request: Any, forward: Callable[[], Any]) -> Any:
        if not is_recorded(request.method, str(request.url)):
            return forward()
        request.read()
        capture = self._begin(request)
        if isinstance(capture, Exchange):
            return _played(lib, capture)
        with _ending_on_error(capture):
            return tap(capture, forward())

    async def asend(self, lib: ModuleType, request: Any, forward: Callable[[], Awaitable[Any]]) -> Any:
        if not is_recorded(request.method, str(request.url)):
            return await forward()
        await request.aread()
        capture = self._begin(request)
        if isinstance(capture, Exchange):
            return _played(lib, capture)
        with _ending_on_error(capture):
            return tap(capture, await forward())

    def close(self) -> None:
        """A call that is still under way is written as far as it got."""
        for capture in list(self._under_way):
            capture.finish()
        with self._jobs.settled():
            self._closed = True
            self._writer.close()

    def _begin(self, request: Any) -> Capture | Exchange:
        capture = Capture(lambda done: self._jobs.run(partial(self._write, done)))
        note_request(capture, request)
        if self._recall:
            with self._jobs.settled():
                live = capture.exchange(capture.sent())
                if earlier := self._recall(live):
                    self._heard(replace(earlier, request=live.request))
                    return earlier
        self._under_way[capture] = None
        return capture

    def _write(self, capture: Capture) -> None:
        del self._under_way[capture]
        if self._closed:
            return
        try:
            exchange = capture.exchange(capture.sent())
            self._writer.append(exchange)
            self.written += 1
            self._heard(exchange)
        except Exception as error:  # raised here, it would look to the client like a network fault
            self._on_error(error)


def is_recorded(method: str, url: str) -> bool:
    return method == "POST" and is_messages_url(url)


@contextmanager
def _ending_on_error(capture: Capture) -> Iterator[None]:
    try:
        yield
    except BaseException:
        capture.finish(broken=True)
        raise


def _played(lib: ModuleType, exchange: Exchange) -> Any:
    dropped = lib.RemoteProtocolError("The connection was dropped here when this exchange was recorded.")
    if exchange.status is None:
        raise dropped

    class Body(lib.SyncByteStream, lib.AsyncByteStream):  # type: ignore[misc,name-defined]
        def __iter__(self) -> Iterator[bytes]:
            yield exchange.body
            if exchange.dropped:
                raise dropped

        async def __aiter__(self) -> AsyncIterator[bytes]:
            for chunk in self:
                yield chunk

    return lib.Response(exchange.status, headers=exchange.response_headers, stream=Body())
