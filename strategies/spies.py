"""Spies on the user's tools: they see each run, and make it go wrong when the fuzzer says so."""

import asyncio
import inspect
import time
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import wraps
from pkgutil import resolve_name
from types import LazyImportType
from typing import Any, cast

from stopreason.transcript import Transcript

type Tools = MutableMapping[str, Any] | Iterable[str]

FAULTS = ("raise", "raise blank", "empty", "huge", "stall")
_RESULTS = {"empty": "", "huge": "A long result. " * 14_000}
_STALL = 300


@dataclass
class ToolRun:
    name: str
    arguments: str
    after: int  # how many requests had been sent
    finished: bool = False
    result: Any = None


@dataclass
class _Watch:
    transcript: Transcript
    fault: tuple[str, str] | None
    runs: list[ToolRun] = field(default_factory=list)


_watches: list[_Watch] = []


def spy[Function: Callable[..., Any]](tool: Function, name: str | None = None) -> Function:
    """Wraps a tool's function, sync or async. `name` is the tool's, if it differs. Outside `fuzz` it does nothing."""
    tool_name = name or tool.__name__

    @wraps(tool)
    def spied(*arguments: Any, **keywords: Any) -> Any:
        with _running(tool_name, arguments, keywords) as (run, fault):
            if fault == "stall":
                time.sleep(_STALL)
            run.result = _RESULTS[fault] if fault in _RESULTS else tool(*arguments, **keywords)
            return run.result

    @wraps(tool)
    async def spied_async(*arguments: Any, **keywords: Any) -> Any:
        with _running(tool_name, arguments, keywords) as (run, fault):
            if fault == "stall":
                await asyncio.sleep(_STALL)
            run.result = _RESULTS[fault] if fault in _RESULTS else await tool(*arguments, **keywords)
            return run.result

    wrapper = spied_async if inspect.iscoroutinefunction(tool) else spied
    vars(wrapper)["is_spy"] = True
    return cast("Function", wrapper)


@contextmanager
def _running(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Iterator[tuple[ToolRun, str]]:
    if not _watches:
        yield ToolRun(name, "", 0), ""
        return
    watch, fault = _watches[-1], ""
    run = ToolRun(name, " ".join(map(str, (*arguments, *keywords.values()))), len(watch.transcript.exchanges))
    watch.runs.append(run)
    if watch.fault and watch.fault[0] == name:
        fault, watch.fault = watch.fault[1], None
    try:
        if fault.startswith("raise"):
            raise RuntimeError("the tool failed") if fault == "raise" else TimeoutError
        yield run, fault
        run.finished = True
    except Exception as error:
        if len(watch.transcript.exchanges) == run.after:  # or else it is a sub-agent, whose loop is under test too
            with suppress(AttributeError):
                error.raised_by_tool = True  # type: ignore[attr-defined]
        raise


@contextmanager
def watching(transcript: Transcript, fault: tuple[str, str] | None) -> Iterator[list[ToolRun]]:
    _watches.append(_Watch(transcript, fault))
    try:
        yield _watches[-1].runs
    finally:
        _watches.pop()


@contextmanager
def spying_on(tools: Tools) -> Iterator[list[str]]:
    """Puts spies into a dict of tools by name, or in place of functions named like "pkg.tools.get_weather"."""
    with ExitStack() as undo:
        if isinstance(tools, MutableMapping):
            places = [(tools, name) for name in tools]
        else:
            places = [_place_of(path) for path in ([tools] if isinstance(tools, str) else tools)]
        for namespace, name in places:
            tool = namespace.get(name)
            tool = tool.resolve() if isinstance(tool, LazyImportType) else tool
            if not callable(tool):
                raise ValueError(f"cannot spy on {name!r}: it is {tool!r}, not a function")
            if not hasattr(tool, "is_spy"):
                undo.callback(namespace.__setitem__, name, tool)
                namespace[name] = spy(tool, name)
        yield [name for _, name in places]


def _place_of(path: object) -> tuple[MutableMapping[str, Any], str]:
    if not isinstance(path, str) or "." not in path:
        raise ValueError(f'tools= takes a dict of functions by name, or names like "pkg.tools.search", not {path!r}')
    module, _, name = path.rpartition(".")
    try:
        return vars(resolve_name(module)), name
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot spy on {path}: {error}") from error
