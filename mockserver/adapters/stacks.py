"""Looking at another thread's stack."""

import sys
import threading
from traceback import walk_stack
from types import FrameType


def stack_of(thread: threading.Thread) -> list[tuple[FrameType, int]]:
    """Frames and their lines, innermost first; empty once the thread has ended."""
    frame = sys._current_frames().get(thread.ident or 0) if thread.is_alive() else None  # ids are reused
    return list(walk_stack(frame)) if frame else []
