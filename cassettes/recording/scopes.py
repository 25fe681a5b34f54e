"""Context managers that are also right as decorators of coroutine functions."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial, wraps
from inspect import isasyncgenfunction, isclass, iscoroutinefunction, isgeneratorfunction
from typing import Any, cast


class Scope[T]:
    """`contextmanager` alone would end the block before a coroutine had begun to run."""

    def __init__(self, new: Callable[[], AbstractContextManager[T]]) -> None:
        self._new = new
        self._first = new()

    def __enter__(self) -> T:
        return self._first.__enter__()

    def __exit__(self, *exception: Any) -> None:
        __tracebackhide__ = True
        self._first.__exit__(*exception)

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        if isclass(function) or isgeneratorfunction(function) or isasyncgenfunction(function):
            raise TypeError("only a function or a coroutine function can be decorated; use `with` inside this one")

        def run(*arguments: Any, **keywords: Any) -> Any:
            with self._new():
                return function(*arguments, **keywords)

        async def run_async(*arguments: Any, **keywords: Any) -> Any:
            with self._new():
                return await function(*arguments, **keywords)

        return cast(F, wraps(function)(run_async if iscoroutinefunction(function) else run))


def scope[**P, T](generator: Callable[P, Iterator[T]]) -> Callable[P, Scope[T]]:
    managed = contextmanager(generator)

    @wraps(generator)
    def new(*arguments: P.args, **keywords: P.kwargs) -> Scope[T]:
        return Scope(partial(managed, *arguments, **keywords))

    return new
