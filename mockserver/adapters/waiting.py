"""Virtual waits in asyncio: the loop's clock jumps, so an agent's own time-outs fire in order, and at once."""

import asyncio
import time
from typing import Any

_MOST_BUSY_PASSES = 100  # a task that never stops yielding must not hold the clock for ever
_MOST_THREAD_POLLS = 1000  # nor must a thread that never ends


class _Skipper:
    """Stands in for `loop.time`. While a wait is on and nothing else can run, it skips to the next timer."""

    def __init__(self, loop: Any) -> None:
        self.loop = loop
        self.skipped = 0.0
        self.waits = 0
        self.ticking = False
        self._thread_polls = 0

    def __call__(self) -> float:
        return time.monotonic() + self.skipped

    def tick(self, busy_passes: int = 0) -> None:
        self.ticking = self.waits > 0
        if not self.ticking:
            self._thread_polls = 0
            return
        busy = bool(self.loop._ready) and busy_passes < _MOST_BUSY_PASSES
        if not busy and self._thread_polls < _MOST_THREAD_POLLS and any(map(_awaits_thread, asyncio.all_tasks())):
            self._thread_polls += 1
            self.loop.call_later(0.001, self.tick)
            return
        if not busy and (timers := self.loop._scheduled) and not timers[0].cancelled():
            self.skipped += max(timers[0].when() - self(), 0)
        self.loop.call_soon(self.tick, busy_passes + 1 if busy else 0)

    def remove(self) -> None:
        del self.loop.time
        for timer in self.loop._scheduled:
            timer._when -= self.skipped


def _awaits_thread(task: Any) -> bool:
    """Work in a thread takes real time, and skipping past it would fire the time-outs around it."""
    waiter = task._fut_waiter
    if waiter is not None and any(_is_thread_link(callback) for callback, _ in waiter._callbacks or ()):
        return True
    coroutine = task.get_coro()
    while hasattr(coroutine, "cr_await") and coroutine.__name__ != "run_sync_in_worker_thread":  # anyio's
        coroutine = coroutine.cr_await
    return hasattr(coroutine, "cr_await")


def _is_thread_link(callback: object) -> bool:
    return getattr(callback, "__qualname__", "").startswith("_chain_future.")


class VirtualWaits:
    def __init__(self) -> None:
        self._skippers: list[_Skipper] = []

    async def wait(self, seconds: float) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # trio
            return None
        if not isinstance(loop, asyncio.BaseEventLoop):  # uvloop keeps its time in C
            return await asyncio.sleep(0)
        skipper = vars(loop).get("time")
        if not isinstance(skipper, _Skipper):
            skipper = vars(loop)["time"] = _Skipper(loop)
            self._skippers.append(skipper)
        skipper.waits += 1
        if not skipper.ticking:
            skipper.ticking = True
            loop.call_soon(skipper.tick)
        try:
            await asyncio.sleep(seconds)
        finally:
            skipper.waits -= 1

    def close(self) -> None:
        while self._skippers:
            self._skippers.pop().remove()
