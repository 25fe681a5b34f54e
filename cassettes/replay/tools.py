"""Recorded tool results in place of the tools, so that a replay has no side effects."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from threading import Lock
from types import FunctionType, LazyImportType
from typing import Any, Self

from stopreason.cassettes.replay.redirecting import functions_in, redirected
from stopreason.protocol.jsontext import JSON, plain
from stopreason.transcript import ToolCall


class RecordedToolError(KeyError, ValueError, RuntimeError, OSError):
    """The tool failed in the recording. The message is the result that was sent for it.

    The real exception's type is not known, so this one has those that loops usually catch.
    """

    def __str__(self) -> str:
        return BaseException.__str__(self)  # a KeyError's would add quotes


class RecordedTools(Mapping[str, Callable[..., Any]]):
    """A function for each tool that the recording calls, by name. It takes the input as keywords or as one dict.

    A call gets the first unused result that was recorded for its input, or failing that for its tool: the replay
    itself judges what is sent back. A call for which the recording has no result returns `UNRECORDED`.
    """

    UNRECORDED = "The recording has no result for this call."

    def __init__(self, calls: Iterable[ToolCall]) -> None:
        self._unused: dict[str, list[ToolCall]] = {}
        self._latest: dict[str, ToolCall] = {}
        self._lock = Lock()
        self.used: set[str] = set()  # the tools whose stand-ins have been called
        for call in calls:
            self._unused.setdefault(call.name, []).append(call)

    @classmethod
    def giving(cls, results: Mapping[str, Sequence[Any]]) -> Self:
        """From each tool's results in order. A `RecordedToolError` among them is raised."""
        calls = [ToolCall("", name, {}, result) for name, given in results.items() for result in given or [None]]
        for call in calls:
            if isinstance(call.result, RecordedToolError):
                call.result, call.is_error = call.result.args[0], True
        return cls(calls)

    def run(self, name: str, input: JSON | None = None) -> Any:
        """For an agent with one function that runs any tool."""
        wanted = plain(input or {})
        with self._lock:
            self.used.add(name)
            unused = self._unused.get(name, [])
            if unused:
                index = next((index for index, call in enumerate(unused) if call.input == wanted), 0)
                self._latest[name] = unused.pop(index)
            call = self._latest.get(name)
        if call is None or call.result is None:
            return self.UNRECORDED
        if call.is_error:
            raise RecordedToolError(call.result)
        return call.result

    @contextmanager
    def replacing(self, *holders: object) -> Iterator[Self]:
        """Puts the stand-ins where the tools are: in modules, objects or dicts, and in the dicts that those hold.

        Raises `LookupError`, with nothing replaced, if a tool is in none of them, since it would really run.
        """
        found = list(_places(self, holders))
        if missing := sorted(self.keys() - {name for _, name, _ in found}):
            raise LookupError(f"found no function to stand in for: {', '.join(missing)}")
        served: dict[FunctionType, set[str]] = {}
        for _, name, tool in found:
            for function in functions_in(tool):
                served.setdefault(function, set()).add(name)
        with ExitStack() as undo:
            for holder, name, tool in found:
                # Where one function serves several tools, only the name that it is found under tells them apart.
                if not functions_in(tool) or any(len(served[each]) > 1 for each in functions_in(tool)):
                    undo.callback(_put, holder, name, tool)
                    _put(holder, name, self._like(tool, name))
            # The loop may reach a tool by another way than its name here.
            for function, names in served.items():
                undo.enter_context(redirected(function, self[min(names)] if len(names) == 1 else _ambiguous(names)))
            yield self

    def around(self, function: Callable[..., Any], *holders: object) -> Callable[..., Any]:
        """The function, sync or async, with the stand-ins in place while it runs."""
        if clash := [name for _, name, tool in _places(self, holders) if tool == function]:
            raise LookupError(f"the function under test has the name of the tool `{clash[0]}`")

        async def finish(running: Awaitable[Any] | AsyncIterator[Any]) -> Any:
            with self.replacing(*holders):
                return [item async for item in running] if isinstance(running, AsyncIterator) else await running

        @wraps(function)
        def with_stand_ins(*arguments: Any, **keywords: Any) -> Any:
            with self.replacing(*holders):
                value = function(*arguments, **keywords)
                value = list(value) if inspect.isgenerator(value) else value
            return finish(value) if inspect.isawaitable(value) or inspect.isasyncgen(value) else value

        return with_stand_ins

    def _like(self, original: Callable[..., Any], name: str) -> Callable[..., Any]:
        stand_in = self[name]

        async def later(*arguments: Any, **keywords: Any) -> Any:
            return stand_in(*arguments, **keywords)

        return wraps(original)(later if inspect.iscoroutinefunction(original) else stand_in)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._unused:
            raise KeyError(name)

        def stand_in(*arguments: Any, **keywords: Any) -> Any:
            given = next((argument for argument in arguments if type(argument) is dict), keywords)
            return self.run(name, {key: value for key, value in given.items() if isinstance(value, _JSON_TYPES)})

        return stand_in

    def __iter__(self) -> Iterator[str]:
        return iter(self._unused)

    def __len__(self) -> int:
        return len(self._unused)


_JSON_TYPES = (str, int, float, list, dict, type(None))


def replaceable(names: Iterable[str], holders: Iterable[object]) -> set[str]:
    """Those of the tools that stand-ins can replace there."""
    return {name for _, name, _ in _places(list(names), holders)}


def _places(names: Iterable[str], holders: Iterable[object]) -> Iterator[tuple[object, str, Any]]:
    for holder in holders:
        members = holder if isinstance(holder, MutableMapping) else getattr(holder, "__dict__", {})
        values = map(_imported, list(members.values()))
        for owner in (holder, *(value for value in values if type(value) is dict)):
            for name in names:
                entries = (
                    owner if isinstance(owner, MutableMapping) else vars(owner) if inspect.ismodule(owner) else None
                )
                tool = getattr(owner, name, None) if entries is None else _imported(entries.get(name))
                if (
                    functions_in(tool)
                    or type(tool) is partial
                    or (inspect.isroutine(tool) and not inspect.isbuiltin(tool))
                ):
                    yield owner, name, tool


def _imported(value: Any) -> Any:
    """What a `lazy import` stands for. One that fails, such as an optional package, holds no tool that could run."""
    try:
        return value.resolve() if type(value) is LazyImportType else value
    except Exception:
        return None


def _ambiguous(names: set[str]) -> Callable[..., Any]:
    def refuse(*_: Any, **__: Any) -> Any:
        raise LookupError(f"one function serves the tools {', '.join(sorted(names))}, so it has no recorded result")

    return refuse


def _put(holder: object, name: str, value: object) -> None:
    if isinstance(holder, MutableMapping):
        holder[name] = value
    else:
        setattr(holder, name, value)
