"""The time that caches and threads expire by."""

import time


class Clock:
    """Stands still unless it is advanced, or `running`."""

    def __init__(self, running: bool = False) -> None:
        self._running = running
        self._advanced = 0.0

    def now(self) -> float:
        return time.monotonic() + self._advanced if self._running else self._advanced

    def advance(self, seconds: float) -> None:
        self._advanced += seconds
