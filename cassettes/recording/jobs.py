"""Work that must be done one piece at a time, by callers who must never wait."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Jobs:
    """Whoever holds the lock runs them. So a stream that the garbage collector closes in mid-job cannot deadlock."""

    def __init__(self, most_waiting: int | None = None) -> None:
        self._lock = threading.Lock()
        self._waiting: deque[Callable[[], object]] = deque(maxlen=most_waiting)

    def run(self, *jobs: Callable[[], object]) -> None:
        self._waiting.extend(jobs)
        while self._waiting and self._lock.acquire(blocking=False):
            try:
                self._drain()
            finally:
                self._lock.release()

    @contextmanager
    def settled(self) -> Iterator[None]:
        """Waits for the jobs so far, and holds back later ones."""
        with self._lock:
            self._drain()
            yield
        self.run()

    def _drain(self) -> None:
        while self._waiting:
            self._waiting.popleft()()
