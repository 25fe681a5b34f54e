"""Virtual waits in asyncio: the loop's clock jumps, so an agent's own time-outs fire in order, and at once."""

import asyncio
import time
from typing import Any

_MOST_BUSY_PASSES = 100  # a task that never stops yielding must not hold the clock for ever
_MOST_POLLS = 1000  # nor must a thread that never ends, or an idle socket
_OUTSIDE = ("run_sync_in_worker_thread", "BaseSubprocessTransport._wait")


class _Skipper:
    """Stands in for `loop.time`. While a wait is on and nothing else can run, it skips to the next timer."""

    def __init__(self, loop: Any) -> None:
        self.loop = loop
        self.skipped = 0.0
        self.waits: set[int] = set()  # the `id` of each one's timer
        self.ticking = False
        self._polls = 0

    def __call__(self) -> float:
        return time.monotonic() + self.skipped

    def tick(self, busy_passes: int = 0) -> None:
        self.ticking = bool(self.waits)
        if not self.ticking:
            self._polls = 0
            return
        busy = bool(self.loop._ready) and busy_passes < _MOST_BUSY_PASSES
        if not busy and (timers := self.loop._scheduled) and not timers[0].cancelled():
            if self._polls < _MOST_POLLS and self._has_real_work(timers[0]):
                self._polls += 1
                self.loop.call_later(0.001, self.tick)
                return
            self.skipped += max(timers[0].when() - self(), 0)
        self.loop.call_soon(self.tick, busy_passes + 1 if busy else 0)

    def _has_real_work(self, next_timer: object) -> bool:
        """Threads, child processes and sockets take real time, and skipping past it would fire their time-outs."""
        if any(map(_awaits_outside, asyncio.all_tasks())):
            return True
        selector = getattr(self.loop, "_selector", None)
        return id(next_timer) not in self.waits and selector is not None and len(selector.get_map()) > 1  # its own pipe

    def remove(self) -> None:
        del self.loop.time
        for timer in self.loop._scheduled:
            timer._when -= self.skipped


def _awaits_outside(task: Any) -> bool:
    waiter = task._fut_waiter
    if waiter is not None and any(_is_thread_link(callback) for callback, _ in waiter._callbacks or ()):
        return True
    coroutine = task.get_coro()
    while hasattr(coroutine, "cr_await") and not coroutine.__qualname__.endswith(_OUTSIDE):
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
        over = asyncio.Event()
        timer = loop.call_later(seconds, over.set)
        skipper.waits.add(id(timer))
        if not skipper.ticking:
            skipper.ticking = True
            loop.call_soon(skipper.tick)
        try:
            await over.wait()
        finally:
            skipper.waits.remove(id(timer))
            timer.cancel()

    def close(self) -> None:
        while self._skippers:
            self._skippers.pop().remove()
