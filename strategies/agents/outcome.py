"""How a run ended."""

import time
from abc import ABC, abstractmethod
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
    """How long an agent may go without a request. Once it has hung, later hangs are recognised sooner."""

    def __init__(self, seconds: float) -> None:
        self._limit = seconds
        self._longest = 0.0  # of the silences that ended
        self._since = 0.0
        self._requests = 0

    def start(self) -> None:
        self._since, self._requests = time.monotonic(), 0

    def heard(self) -> None:
        now = time.monotonic()
        self._longest, self._since = max(self._longest, now - self._since), now

    def is_spent(self, fake: FakeClaude, times: float = 1) -> bool:
        if len(fake.transcript.exchanges) != self._requests:
            self._requests = len(fake.transcript.exchanges)
            self.heard()
        if time.monotonic() - self._since < self._limit * times:
            return False
        self._limit = min(self._limit, max(_QUICKEST_HANG, 3 * self._longest))
        return True
