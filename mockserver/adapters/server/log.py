"""One line for each request. A thread writes them in batches, so a slow or full pipe never holds up a reply."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from stopreason.adapters.server.incoming import Incoming
from stopreason.adapters.server.session import Session
from stopreason.adapters.server.sessions import DEFAULT
from stopreason.protocol.response import Response
from stopreason.transcript import Exchange
lazy from stopreason.report.text import clip

if TYPE_CHECKING:
    from stopreason.protocol.redaction import Redactor

_INTERVAL = 0.05
_MOST_WAITING = 20_000
_WIDTH = 300


class RequestLog:
    def __init__(self, descriptor: int, redactor: Callable[[], Redactor]) -> None:
        self._descriptor, self._redactor = descriptor, redactor
        self._lines: deque[str] = deque(maxlen=_MOST_WAITING)
        self._pending = threading.Event()
        self._closing = False
        self._writer = threading.Thread(target=self._write, name="stopreason-log", daemon=True)
        self._writer.start()

    def add(self, request: Incoming, session: Session | None, response: Response, exchange: Exchange | None) -> None:
        if exchange is None:
            line = f"{response.status} {request.method} {request.target.partition('?')[0]}"
        else:
            model = exchange.request.settings.model.id if exchange.request else "-"
            line = f"{response.status} #{exchange.number} {model} {_outcome(exchange)}"
            if session and session.name != DEFAULT:
                line = f"{line[:3]} {session.name[:6]}{line[4:]}"
        if len(line) > _WIDTH or not line.isprintable():
            line = clip(self._redactor().text(line), _WIDTH)
        self._lines.append(line)
        if not self._pending.is_set():
            self._pending.set()

    def close(self) -> None:
        self._closing = True
        self._pending.set()
        self._writer.join(1)

    def _write(self) -> None:
        lines = self._lines
        while lines or not self._closing:
            self._pending.wait()
            time.sleep(0 if self._closing else _INTERVAL)
            self._pending.clear()
            if self._closing:
                self._pending.set()
            if batch := [lines.popleft() for _ in range(len(lines))]:
                stamp = time.strftime("%H:%M:%S ")
                text = self._redactor().text(stamp + f"\n{stamp}".join(batch))
                data = memoryview(f"{text}\n".encode())
                with suppress(OSError):  # nobody is reading any more
                    while data:
                        data = data[os.write(self._descriptor, data) :]


def _outcome(exchange: Exchange) -> str:
    if violation := exchange.violation:
        return f"refused, {violation.rule}: {violation.message}"
    if exchange.message is None:
        error = exchange.error or {}
        outcome = f"{error.get('type')}: {error.get('message')}"
    else:
        outcome = f"-> {exchange.message.get('stop_reason')}"
        for block in exchange.content:
            if "name" in block:
                outcome += f" {block['name']}()"
        if exchange.streamed or exchange.fault:
            outcome += f" [{', '.join(filter(None, ['stream' * exchange.streamed, exchange.fault]))}]"
        for verdict in exchange.verdicts:
            outcome += f"; {verdict.kind}: {verdict.message}"
    return outcome
