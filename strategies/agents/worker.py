"""The thread that a function under test runs in, so that a hang cannot take the caller with it."""

import asyncio
import ctypes
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from types import FrameType
from typing import Any

from stopreason.adapters.interception import disown
from stopreason.adapters.stacks import stack_of
from stopreason.adapters.transport import Stopped

_TIME_TO_UNWIND = 0.2
_TIME_TO_ANSWER = 2


class Job:
    def __init__(self, function: Callable[[], Any]) -> None:
        self.function = function
        self.context = copy_context()
        self.done = threading.Event()
        self.value: Any = None
        self.error: BaseException | None = None


class Worker:
    """It keeps one event loop for all runs, because async clients made at import time are tied to their first."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._task: asyncio.Task[Any] | None = None
        self.thread = threading.Thread(target=self._serve, name="stopreason-agent", daemon=True)
        self.thread.start()

    def submit(self, job: Job) -> None:
        self._jobs.put(job)

    def close(self) -> None:
        self._jobs.put(None)
        self.thread.join(_TIME_TO_UNWIND * 10)

    def frames(self) -> Iterator[tuple[FrameType, int]]:
        """Where it is, innermost first."""
        yield from stack_of(self.thread)
        if task := self._task:
            # Reading a coroutine's frame while another thread may run it can crash Python, so its own thread does.
            found: SimpleQueue[list[tuple[FrameType, int]]] = SimpleQueue()
            with suppress(RuntimeError, Empty):  # its loop has just closed, or is blocked
                if threading.current_thread() is self.thread:
                    found.put(_awaiting(task))
                else:
                    task.get_loop().call_soon_threadsafe(lambda: found.put(_awaiting(task)))
                yield from found.get(timeout=_TIME_TO_ANSWER)

    def is_importing(self) -> bool:
        return any(frame.f_code.co_name == "_find_and_load" for frame, _ in stack_of(self.thread))

    def interrupt(self) -> None:
        """Ends the thread if anything can. One that is blocked for good is cut off from the API instead."""
        self._jobs.put(None)
        if (task := self._task) and not task.done():
            with suppress(RuntimeError):  # its loop has just closed
                task.get_loop().call_soon_threadsafe(task.cancel)
            self.thread.join(_TIME_TO_UNWIND)
        if self.thread.is_alive():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self.thread.ident or 0), ctypes.py_object(Stopped)
            )
            self.thread.join(_TIME_TO_UNWIND)
        if self.thread.is_alive():
            disown(self.thread)

    def _serve(self) -> None:
        with suppress(Stopped):
            try:
                while job := self._jobs.get():
                    self.perform(job)
            finally:
                self.close_loop()

    def perform(self, job: Job) -> None:
        try:
            job.value = job.context.run(self._finish, job.function)
        except BaseException as error:
            job.error = error
        job.done.set()

    def close_loop(self) -> None:
        if loop := self._loop:
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.run_until_complete(loop.shutdown_default_executor())
            loop.close()

    def _finish(self, function: Callable[[], Any]) -> Any:
        result = function()
        if inspect.isawaitable(result) or inspect.isasyncgen(result):
            result = self._await(result)
        return list(result) if inspect.isgenerator(result) else result

    def _await(self, pending: Any) -> Any:
        loop = self._loop = self._loop or asyncio.new_event_loop()
        self._task = loop.create_task(_result_of(pending))
        try:
            return loop.run_until_complete(self._task)
        finally:
            # Tasks left behind would send their requests into the next run.
            if left := asyncio.all_tasks(loop):
                for task in left:
                    task.cancel()
                loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))
            self._task = None


def _awaiting(task: asyncio.Task[Any]) -> list[tuple[FrameType, int]]:
    frames = []
    step: Any = task.get_coro()
    while frame := getattr(step, "cr_frame", None):
        frames.append((frame, frame.f_lineno))
        step = step.cr_await
    return frames[::-1]


async def _result_of(pending: Any) -> Any:
    result = await pending if inspect.isawaitable(pending) else pending
    return [item async for item in result] if inspect.isasyncgen(result) else result
