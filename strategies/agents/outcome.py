"""How a run ended."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

from stopreason.fake import FakeClaude

_QUICKEST_HANG = 0.3


@dataclass(frozen=True)
class Outcome:
    """A program has "raised" if its exit status, which is its `value`, is not 0. The budget "stopped" a runaway."""

    ending: Literal["returned", "raised", "hung", "stopped"]
    value: Any = None
    error: BaseException | None = None
    output: str = ""  # what it printed, errors last
    location: str | None = None  # where it hung

    @property
    def cause(self) -> str:
        """The type of the exception, or the exit status."""
        return type(self.error).__name__ if self.error else f"exit status {self.value}"

    @property
    def summary(self) -> str:
        detail = str(self.error) if self.error else self.output.strip()[-500:]
        return f"{self.cause}: {detail}" if detail else self.cause


class Agent(ABC):
    """Use it as a context manager around any number of runs."""

    name: str

    @abstractmethod
    def run(self, fake: FakeClaude) -> Outcome:
        """Runs once against a fake that is open."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None


class Patience:
    """How long an agent may go without a request. Each hang makes the next quicker to recognise."""

    def __init__(self, seconds: float) -> None:
        self._limit = seconds
        self._longest = 0.0  # of the silences that ended
        self.start()

    def start(self) -> None:
        self._silence, self._requests, self._clocks = 0.0, 0, _clocks()

    def heard(self) -> None:
        self._longest, self._silence = max(self._longest, self._silence), 0.0

    def is_spent(self, fake: FakeClaude, is_importing: Callable[[], bool] = lambda: False) -> bool:
        """Call it often. Time spent importing, or waiting for a busy machine, counts for less."""
        before, self._clocks = self._clocks, _clocks()
        waited, computed = (now - then for now, then in zip(self._clocks, before, strict=True))
        passed = min(waited, max(computed, waited / 4)) if computed > waited / 50 else waited
        if len(fake.transcript.exchanges) != self._requests:
            self._requests = len(fake.transcript.exchanges)
            self.heard()
            return False
        # Most silences are short, and need no look at the stack.
        self._silence += passed / 12 if self._silence > self._limit / 10 and is_importing() else passed
        if self._silence < self._limit:
            return False
        self._limit = min(self._limit, max(self._limit / 5, _QUICKEST_HANG, 3 * self._longest))
        return True


def _clocks() -> tuple[float, float]:
    """The wall, and the CPU time of the other threads."""
    return time.monotonic(), time.process_time() - time.thread_time()
