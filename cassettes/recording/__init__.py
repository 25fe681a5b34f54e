"""Making recordings: in a test, through a proxy, and in production."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stopreason.cassettes.recording.middleware import Recorder
    from stopreason.cassettes.recording.modes import use_cassette

__all__ = ["Recorder", "use_cassette"]

# Production needs the SDK and not the fake; a test needs the fake, and may have no SDK that takes middleware.
_MODULES = {"Recorder": "middleware", "use_cassette": "modes"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
