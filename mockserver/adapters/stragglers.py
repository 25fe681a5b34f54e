"""Threads that are still at work when their fake closes. Left alone, their next request would go to the real API."""

import threading
from collections.abc import Iterable
from types import CodeType, FrameType

from stopreason.adapters.callers import is_user_code
from stopreason.adapters.stacks import stack_of


class Stragglers:
    """A thread counts only while it runs the same job, since a pool's worker may rightly serve some later test."""

    def __init__(self) -> None:
        self._jobs: dict[threading.Thread, CodeType] = {}

    def note(self, threads: Iterable[threading.Thread]) -> None:
        for thread in threads:
            working = [frame for frame, _ in stack_of(thread) if is_user_code(frame) or _is_sdk(frame)]
            if working:
                self._jobs[thread] = working[-1].f_code

    def includes(self, thread: threading.Thread) -> bool:
        job = self._jobs.get(thread)
        return job is not None and any(frame.f_code is job for frame, _ in stack_of(thread))

    def any_left(self) -> bool:
        self._jobs = {thread: job for thread, job in self._jobs.items() if self.includes(thread)}
        return bool(self._jobs)


def _is_sdk(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("anthropic.")
