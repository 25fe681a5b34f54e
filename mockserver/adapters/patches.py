"""Replacing attributes, and putting them back."""

from collections.abc import Callable
from typing import Any


class Patches:
    def __init__(self) -> None:
        self._applied: dict[tuple[Any, str], tuple[Any, Any]] = {}

    def wrap(self, owner: Any, name: str, wrapper: Callable[[Any], Any]) -> None:
        """Sets `owner.name` to `wrapper(original)`, once."""
        if (owner, name) not in self._applied:
            if name not in vars(owner):
                raise RuntimeError(f"stopreason cannot intercept this version of {owner.__name__}: it has no {name}")
            original = vars(owner)[name]
            replacement = wrapper(original)
            self._applied[owner, name] = original, replacement
            setattr(owner, name, replacement)

    def has(self, owner: Any, name: str) -> bool:
        return (owner, name) in self._applied

    def undo(self) -> None:
        while self._applied:
            (owner, name), (original, replacement) = self._applied.popitem()
            # Whoever patched over us will put ours back, which then passes everything through.
            if vars(owner).get(name) is replacement:
                setattr(owner, name, original)
