"""An agent's own sleeps take no time: its clocks jump ahead whenever all of its threads are only waiting."""

import asyncio
import sys
import threading
import time
from asyncio.selector_events import BaseSelectorEventLoop
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from traceback import walk_stack
from types import FrameType
from typing import Any

from stopreason.adapters.callers import is_standard_module, is_user_code
from stopreason.adapters.patches import Patches
from stopreason.adapters.stacks import stack_of

_CLOCKS = ("monotonic", "perf_counter", "time")
_POOLS = ("ThreadPoolExecutor", "asyncio_", "AnyIO worker")
_WAITING = {
    "threading": ("wait", "join"),
    "selectors": ("select",),
}
_GRACE = 0.0005  # for a thread that has just been woken to get going
_GRACE_IN_POOLS = 0.003
_GRACE_FOR_SOCKETS = 0.02
_LONGEST_JUMP = 1e6  # back-off that doubles without end would overflow dates


class _Clock:
    """`read` is a bound method so that, like the built-in, it can be a class attribute."""

    def __init__(self, real: Callable[[], float], owner: VirtualTime) -> None:
        self._real, self._owner = real, owner

    def read(self) -> float:
        owner = self._owner
        return self._real() + owner.skipped if owner.skipped and owner.applies() else self._real()


class VirtualTime:
    """Threads that ran before it was opened keep real time. `before_jump(seconds)` may raise to stop the sleeper."""

    def __init__(self, before_jump: Callable[[float], None]) -> None:
        self.skipped = 0.0
        self.main_thread: threading.Thread | None = None  # while it runs the agent
        self._before_jump = before_jump
        self._real = {name: getattr(time, name) for name in (*_CLOCKS, "sleep")}
        self._virtual = {name: _Clock(self._real[name], self).read for name in _CLOCKS} | {"sleep": self._sleep}
        self._outsiders: set[int | None] | None = None
        self._stuck: set[threading.Thread] = set()
        self._wakes: dict[int, float] = {}
        self._jobs: dict[Future[Any], ThreadPoolExecutor] = {}
        self._submitted = 0
        self._patches = Patches()

    def open(self) -> None:
        self._outsiders = {thread.ident for thread in threading.enumerate() if not thread.name.startswith(_POOLS)}
        self._outsiders.add(threading.get_ident())
        _rebind(self._real, self._virtual)
        self._patches.wrap(asyncio.BaseEventLoop, "_run_once", self._run_once)
        self._patches.wrap(ThreadPoolExecutor, "submit", self._submit)

    def close(self) -> None:
        self._outsiders = None
        self._patches.undo()
        _rebind(self._virtual, self._real)

    def disregard(self, thread: threading.Thread) -> None:
        """A thread that is stuck for good would otherwise hold the clock."""
        self._stuck.add(thread)

    def applies(self) -> bool:
        outsiders = self._outsiders
        return outsiders is not None and threading.get_ident() not in outsiders

    def working_threads(self) -> list[threading.Thread]:
        """The agent's other threads that are neither asleep nor waiting for one another."""
        # A pool's thread looks idle until it has picked its job up, so jobs are looked at before stacks.
        threads, due, jobs = self.other_threads(), self._due_to_start(), self._submitted
        working = [
            thread
            for thread in threads
            if thread.ident not in self._wakes
            and (stack := stack_of(thread))
            and not _is_waiting([frame for frame, _ in stack[:3]], thread in due)
            and self._is_the_agents(thread, stack)
        ]
        # One of them may have handed work on since the look began, and then started to wait for it.
        if not working and (jobs != self._submitted or threads != self.other_threads()):
            return self.working_threads()
        return working

    def _due_to_start(self) -> set[threading.Thread]:
        """The threads of each pool that has a job in its queue."""
        queued = [pool for job, pool in self._jobs.copy().items() if not (job.running() or job.done())]
        return {thread for pool in queued for thread in tuple(pool._threads)}

    def _submit(self, original: Callable[..., Future[Any]]) -> Callable[..., Future[Any]]:
        def submit(pool: ThreadPoolExecutor, /, *args: Any, **kwargs: Any) -> Future[Any]:
            job = original(pool, *args, **kwargs)
            self._jobs[job] = pool
            self._submitted += 1
            job.add_done_callback(self._jobs.pop)
            return job

        return submit

    def other_threads(self) -> list[threading.Thread]:
        known = {threading.get_ident(), *(self._outsiders or ())}
        return [thread for thread in threading.enumerate() if thread.ident not in known and thread not in self._stuck]

    def _is_the_agents(self, thread: threading.Thread, stack: Iterable[tuple[FrameType, int]]) -> bool:
        """False for a library's background thread."""
        if thread is self.main_thread or thread.name.startswith(_POOLS):
            return True
        return any(is_user_code(caller) for caller, _ in stack)

    def _sleep(self, seconds: float) -> None:
        caller = sys._getframe(1)
        # The standard library sleeps only to poll something real, such as a child process.
        if (
            seconds > 0
            and self.applies()
            and not is_standard_module(caller.f_globals.get("__name__", ""))
            and self._is_the_agents(threading.current_thread(), walk_stack(caller))
        ):
            self._pass(seconds, lambda: False, 0 if threading.current_thread() is self.main_thread else _GRACE_IN_POOLS)
        else:
            self._real["sleep"](seconds)

    def _run_once(self, original: Callable[[Any], None]) -> Callable[[Any], None]:
        def run_once(loop: Any) -> None:
            if not loop._ready and loop._scheduled and self.applies() and isinstance(loop, BaseSelectorEventLoop):
                self._pass_in(loop)
            original(loop)

        return run_once

    def _pass_in(self, loop: Any) -> None:
        timers = [timer for timer in loop._scheduled if not timer.cancelled()]
        # Time-outs alone guard real work, which must get its time.
        if any(getattr(timer._callback, "__name__", "") == "_set_result_unless_cancelled" for timer in timers):
            grace = _GRACE_FOR_SOCKETS if len(loop._selector.get_map()) > 1 else 0
            seconds = min(timer.when() for timer in timers) - loop.time()
            self._pass(seconds, partial(_has_work, loop), grace)

    def _pass(self, seconds: float, woken: Callable[[], bool], grace: float) -> None:
        """Sleepers wake in the order that they really would."""
        real_now, me = self._real["monotonic"], threading.get_ident()
        started = real_now()
        wake = self._wakes[me] = started + self.skipped + min(seconds, _LONGEST_JUMP)

        def is_first() -> bool:
            return bool(wake <= min(self._wakes.copy().values()))

        try:
            while real_now() + self.skipped < wake and self.applies():
                if grace or self.other_threads():
                    self._real["sleep"](_GRACE)
                if woken():
                    return
                # Again after the look at the threads, since one may have gone to sleep during it.
                if is_first() and real_now() - started >= grace and not self.working_threads() and is_first():
                    self._before_jump(seconds)
                    self.skipped = max(self.skipped, wake - real_now())
        finally:
            del self._wakes[me]


def _is_waiting(innermost: list[FrameType], has_a_job: bool) -> bool:
    module, function = innermost[0].f_globals.get("__name__", ""), innermost[0].f_code.co_name
    if (module, function) == ("concurrent.futures.thread", "_worker"):
        return not has_a_job
    starts_a_thread = innermost[-1].f_code is threading.Thread.start.__code__
    return function in _WAITING.get(module, ()) and not starts_a_thread


def _has_work(loop: Any) -> bool:
    return bool(loop._ready or loop._stopping or loop._selector.select(0))


def _rebind(old: dict[str, Any], new: dict[str, Any]) -> None:
    """In `time` itself, and wherever `from time import sleep` has put a copy."""
    for module_name, module in list(sys.modules.items()):
        if module is time or (type(module) is type(time) and not is_standard_module(module_name)):
            names = vars(module)
            for name, function in old.items():
                if names.get(name) is function:
                    names[name] = new[name]
