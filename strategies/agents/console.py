"""Keeps what an agent prints out of the report, and gives it no keyboard to wait for."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO


class _Tap:
    """A log handler made during a run keeps this object for ever, so outside a run it writes through."""

    def __init__(self, stream: TextIO, console: Console) -> None:
        self._stream, self._console = stream, console

    def write(self, text: str) -> int:
        return (self._console.captured or self._stream).write(text)

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    def isatty(self) -> bool:
        return self._console.captured is None and self._stream.isatty()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Console:
    def __init__(self) -> None:
        self.captured: io.StringIO | None = None

    @contextmanager
    def capturing(self) -> Iterator[io.StringIO]:
        before = sys.stdin, sys.stdout, sys.stderr
        self.captured = io.StringIO()
        # Log handlers hold on to the streams that they were made with.
        loggers = (logging.root, *list(logging.root.manager.loggerDict.values()))
        handlers = [handler for logger in loggers for handler in getattr(logger, "handlers", ())]
        handlers = [handler for handler in handlers if _stream_of(handler) in (*before, sys.__stdout__, sys.__stderr__)]
        for handler in handlers:
            handler.addFilter(self._capture_record)
        sys.stdin, sys.stdout, sys.stderr = io.StringIO(), _Tap(sys.stdout, self), _Tap(sys.stderr, self)
        try:
            yield self.captured
        finally:
            self.captured = None
            sys.stdin, sys.stdout, sys.stderr = before
            for handler in handlers:
                handler.removeFilter(self._capture_record)

    def _capture_record(self, record: logging.LogRecord) -> bool:
        if captured := self.captured:
            captured.write(f"{record.msg}\n")
        return False


def _stream_of(handler: logging.Handler) -> object:
    """rich's handler has a console in place of a stream."""
    return getattr(handler, "stream", None) or getattr(getattr(handler, "console", None), "file", handler)
