"""Looking at another thread's stack."""

import gc
import os
import sys
import threading
from traceback import walk_stack
from types import FrameType

_lock = threading.RLock()


def stack_of(thread: threading.Thread) -> list[tuple[FrameType, int]]:
    """Frames and their lines, innermost first; empty once the thread has ended."""
    # Reading a frame allocates. On Python 3.11 that can start a collection, which lets the thread run on and pop the
    # very frame that is being read, and the interpreter then crashes.
    with _lock:
        collecting = gc.isenabled()
        gc.disable()
        try:
            frame = sys._current_frames().get(thread.ident or 0) if thread.is_alive() else None  # ids are reused
            return list(walk_stack(frame)) if frame else []
        finally:
            if collecting:
                gc.enable()


if hasattr(os, "register_at_fork"):  # a child must not start with the lock held and the collector off
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
