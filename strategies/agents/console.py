"""Keeps what an agent prints out of the report, and gives it no keyboard to wait for."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO


class _Tap:
    """A log handler made during a run keeps this object for ever, so outside a run it writes through."""

    def __init__(self, stream: TextIO, console: "Console") -> None:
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
        handlers = [
            (handler, handler.stream)
            for handler in logging.root.handlers
            if type(handler) is logging.StreamHandler and handler.stream in before
        ]
        sys.stdin, sys.stdout, sys.stderr = io.StringIO(), _Tap(sys.stdout, self), _Tap(sys.stderr, self)
        for handler, _ in handlers:
            handler.stream = sys.stderr
        try:
            yield self.captured
        finally:
            self.captured = None
            sys.stdin, sys.stdout, sys.stderr = before
            for handler, stream in handlers:
                handler.stream = stream
