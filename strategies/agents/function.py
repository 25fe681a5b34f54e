"""A Python function under test, sync or async."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from stopreason.adapters.callers import user_line
from stopreason.adapters.loopback import loopback
from stopreason.adapters.transport import Stopped
from stopreason.engine.budget import LAST_WARNINGS
from stopreason.fake import FakeClaude
from stopreason.strategies.agents.console import Console
from stopreason.strategies.agents.outcome import Agent, Outcome, Patience
from stopreason.strategies.agents.virtual_time import VirtualTime
from stopreason.strategies.agents.worker import Job, Worker

_ENDLESS_SLEEP = 600  # one this long is a hang, unless it follows a failed request or is growing back-off
_SWALLOWED_STOPS = 20
_TIME_TO_SETTLE = 0.2


class Function(Agent):
    """With `hang_after=None` it runs in the caller's thread, in real time, and nothing stops a hang."""

    def __init__(self, function: Callable[[], Any], *, hang_after: float | None = 10) -> None:
        self.function = function
        self.name = getattr(function, "__qualname__", type(function).__qualname__)
        self._watched = hang_after is not None
        self._patience = Patience(hang_after or math.inf)
        self._console = Console()
        self._worker: Worker | None = None
        self._fake: FakeClaude | None = None
        self._asleep: Outcome | None = None
        self._last_sleep = 0.0

    def __enter__(self) -> Self:
        loopback()  # its thread must keep real time
        self._time = VirtualTime(self._before_jump)
        self._time.open()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if worker := self._worker:
                self._worker = None
                if not self._watched:
                    worker.close_loop()
                worker.close()
        finally:
            self._time.close()

    def run(self, fake: FakeClaude) -> Outcome:
        worker = self._worker = self._worker or Worker()
        self._time.main_thread = worker.thread
        self._fake, self._asleep, self._last_sleep, job = fake, None, 0, Job(self.function)
        with self._console.capturing() as output:
            forced = None
            if self._watched:
                forced = self._watch(worker, job, fake)
            else:
                worker.perform(job)
            self._time.main_thread = None
            if forced is None:
                self._settle(worker)
        if ended := forced or self._asleep:
            return ended
        if job.error is None:
            return Outcome("returned", job.value, output=output.getvalue())
        error = job.error
        if isinstance(error, Stopped) or (isinstance(error, BaseExceptionGroup) and error.subgroup(Stopped)):
            return Outcome("stopped")
        if isinstance(error, SystemExit) and not error.code:
            return Outcome("returned", output=output.getvalue())
        if not isinstance(error, Exception | SystemExit | asyncio.CancelledError):
            raise error  # Ctrl-C, or the test framework's skip and fail
        return Outcome("raised", error=error, output=output.getvalue())

    def _watch(self, worker: Worker, job: Job, fake: FakeClaude) -> Outcome | None:
        """The outcome of a run that had to be ended from outside."""
        parked = _park_when_unstoppable(fake, worker.thread)
        self._patience.start()
        worker.submit(job)
        try:
            while not job.done.wait(0.05):
                if parked.is_set():
                    return Outcome("stopped")
                if self._patience.is_spent(fake, worker.is_importing):
                    return Outcome("hung", location=user_line(worker.frames()))
            self._patience.heard()
            return None
        finally:
            if not job.done.is_set():
                self._worker = None
                worker.interrupt()
                self._time.disregard(worker.thread)

    def _settle(self, worker: Worker) -> None:
        """Threads that are still at work would send their requests into the next run."""
        if self._time.other_threads() == [worker.thread]:
            return
        deadline = time.monotonic() + _TIME_TO_SETTLE
        while (working := self._time.working_threads()) and time.monotonic() < deadline:
            time.sleep(0.001)
        for thread in working:
            self._time.disregard(thread)

    def _before_jump(self, seconds: float) -> None:
        previous, self._last_sleep = self._last_sleep, seconds
        if seconds < _ENDLESS_SLEEP or not (self._fake and self._worker):
            return
        exchanges = self._fake.transcript.exchanges
        backing_off = exchanges and (exchanges[-1].stop_reason is None or seconds / 4 <= previous < seconds)
        if threading.current_thread() is self._worker.thread and not backing_off:
            self._asleep = Outcome("hung", location=user_line(self._worker.frames()))
            raise Stopped


def _park_when_unstoppable(fake: FakeClaude, thread: threading.Thread) -> threading.Event:
    """A bare `except:` swallows even `Stopped`. Such a loop is left waiting for a reply, where it costs nothing."""
    parked, handle = threading.Event(), fake.engine.handle

    def handle_or_park(*request: Any) -> Any:
        if fake.engine.budget.over > LAST_WARNINGS + _SWALLOWED_STOPS and threading.current_thread() is thread:
            parked.set()
            threading.Event().wait()
        return handle(*request)

    fake.engine.handle = handle_or_park  # type: ignore[method-assign,assignment]
    return parked
