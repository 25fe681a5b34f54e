"""Finding the user's own code on a stack."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from traceback import walk_stack
from types import FrameType

_LIBRARY_FOLDERS = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


@cache
def _standard_library() -> str:
    return sysconfig.get_path("stdlib") + os.sep


def is_standard_module(name: str) -> bool:
    return name.partition(".")[0] in sys.stdlib_module_names


def is_user_code(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    ours = str(frame.f_globals.get("__name__")).partition(".")[0] == "stopreason"
    return not (ours or file.startswith(("<", _standard_library())) or any(part in file for part in _LIBRARY_FOLDERS))


def user_line(frames: Iterable[tuple[FrameType, int]] | None = None) -> str | None:
    """`file:line` of the first user frame; by default on the current stack, innermost first."""
    for frame, line in walk_stack(sys._getframe()) if frames is None else frames:
        if is_user_code(frame):
            return f"{frame.f_code.co_filename.removeprefix(os.getcwd() + os.sep)}:{line}"
    return None
