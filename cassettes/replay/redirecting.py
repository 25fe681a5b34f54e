"""Makes a function do another's work wherever it is referred to: in a list, a closure or a framework's wrapper."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from stopreason.adapters.callers import is_standard_module

_WRAPPED = ("__func__", "__wrapped__", "func", "fn", "function", "coroutine")
_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


def functions_in(tool: object, depth: int = 4) -> list[FunctionType]:
    """Itself and what it wraps. Those of the standard library are left out, since other code needs them."""
    own = [tool] if type(tool) is FunctionType else []
    if depth and not (inspect.isclass(tool) or inspect.ismodule(tool)):
        for name in _WRAPPED:
            inner = getattr(tool, name, None) if inspect.ismethod(tool) else inspect.getattr_static(tool, name, None)
            own += functions_in(inner, depth - 1) if callable(inner) else []
    return [each for each in own if not is_standard_module(str(each.__module__))]


@contextmanager
def redirected(function: FunctionType, target: Callable[..., Any]) -> Iterator[None]:
    """`target` is sync even for an async function. The signature stays, since schemas are made from it."""
    with ExitStack() as undo:
        if "__signature__" not in vars(function):
            vars(function)["__signature__"] = inspect.signature(function, annotation_format=Format.FORWARDREF)
            undo.callback(vars(function).pop, "__signature__")
        code = _forwarding(len(function.__code__.co_freevars), function.__code__.co_flags & (_ASYNC | _YIELDS))
        for name, value in ("__code__", code), ("__defaults__", None), ("__kwdefaults__", {"_target": target}):
            undo.callback(setattr, function, name, getattr(function, name))
            setattr(function, name, value)
        yield


@cache
def _forwarding(cells: int, flags: int) -> CodeType:
    """A function takes new code only if that is of the same kind as the old, and closes over as many variables."""
    names = ", ".join(f"cell{number}" for number in range(cells))
    source = (
        f"def outer({names}):\n"
        f"    {'async ' if flags & _ASYNC else ''}def stand_in(*arguments, _target, **keywords):\n"
        f"        {'yield' if flags & _YIELDS else 'return'} [{names}][:0] or _target(*arguments, **keywords)\n"
        "    return stand_in"
    )
    exec(source, scope := dict[str, Any]())
    code: CodeType = scope["outer"](*range(cells)).__code__
    return code
