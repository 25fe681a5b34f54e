"""A strict fake of the Anthropic Messages API, and a test kit for agent loops."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stopreason._exports import *  # noqa: F403
    from stopreason.strategies import FuzzError as FuzzError
    from stopreason.strategies import Report as Report
    from stopreason.strategies import conversation as conversation
    from stopreason.strategies import fuzz as fuzz
    from stopreason.strategies import spy as spy
else:
    # pytest imports this package in every run, so its names load on first use: the fuzzer's apart from the rest.
    _FUZZER = ("FuzzError", "Report", "conversation", "fuzz", "spy")

    def __getattr__(name: str) -> Any:
        if name in ("cassettes", "strategies"):
            return import_module(f"stopreason.{name}")
        if name in _FUZZER:
            globals()[name] = getattr(import_module("stopreason.strategies"), name)
        if name == "__all__" or not name.startswith("_"):
            exports = import_module("stopreason._exports")
            globals().update({export: getattr(exports, export) for export in exports.__all__})
            globals()["__all__"] = [*exports.__all__, *_FUZZER]
        if name not in globals():
            raise AttributeError(f"module 'stopreason' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "cassettes", "strategies"]
