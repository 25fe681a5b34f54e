"""A cassette that is being recorded, with the calls that are still under way."""

from collections.abc import Callable
from functools import partial

from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.recording.capture import Capture
from stopreason.cassettes.recording.jobs import Jobs
from stopreason.cassettes.writing import CassetteWriter


class Tape:
    """`heard` gets each exchange once it is written. `on_error` gets what kept one from being written."""

    def __init__(
        self,
        writer: CassetteWriter,
        *,
        heard: Callable[[Exchange], object],
        on_error: Callable[[Exception], object],
    ) -> None:
        self.written = 0
        self._writer, self._heard, self._on_error = writer, heard, on_error
        self._under_way: dict[Capture, None] = {}
        self._jobs = Jobs()
        self._closed = False

    def begin(self) -> Capture:
        capture = Capture(lambda done: self._jobs.run(partial(self._write, done)))
        self._under_way[capture] = None
        return capture

    def close(self) -> None:
        """A call that is still under way is written as far as it got."""
        for capture in list(self._under_way):
            capture.finish()
        with self._jobs.settled():
            self._closed = True
            self._writer.close()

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
