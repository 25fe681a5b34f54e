"""The one value that builders, strategies and cassettes all make."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Unpack

from stopreason.scripts.builders import computed, say
from stopreason.scripts.conditions import Predicate, Terms
from stopreason.scripts.source import expression
from stopreason.scripts.turn import Turn
from stopreason.scripts.view import RequestView

type TurnLike = Turn | str | Callable[[RequestView], Turn | str]
type Turns = TurnLike | Sequence[TurnLike]


@dataclass(frozen=True, init=False, repr=False)
class Script:
    """Turns in order, then a tail that answers everything after them; a tail of several turns goes round.

    `max_requests` is where a loop that is still asking counts as a runaway. `checks` names checks that scripted
    tests otherwise leave off, and `ignore` waives rules. The `repr` is an expression that makes the same script.
    """

    turns: tuple[Turn, ...]
    tail: tuple[Turn, ...]
    max_requests: int | None
    checks: tuple[str, ...]
    ignore: tuple[str, ...]

    def __init__(
        self,
        *turns: Turns,
        then: Turns | None = None,
        max_requests: int | None = None,
        checks: Iterable[str] = (),
        ignore: Iterable[str] = (),
    ) -> None:
        tail = () if then is None else tuple(_flatten([then]))
        if any(turn.condition for turn in tail):
            raise ValueError("`then` answers every request; for a routed turn that repeats, use .when(...).always()")
        vars(self).update(turns=tuple(_flatten(turns)), tail=tail, max_requests=max_requests)
        vars(self).update(checks=_names(checks), ignore=_names(ignore))

    @property
    def then(self) -> Turn | list[Turn] | None:
        return self.tail[0] if len(self.tail) == 1 else list(self.tail) or None

    def __repr__(self) -> str:
        names = {"checks": list(self.checks) or None, "ignore": list(self.ignore) or None}
        return expression("Script", *self.turns, then=self.then, max_requests=self.max_requests, **names)

    def _repr_pretty_(self, printer: object, cycle: bool) -> None:
        printer.text(repr(self))  # type: ignore[attr-defined]  # Hypothesis would print the fields


def route(*turns: Turns, when: Predicate | None = None, **terms: Unpack[Terms]) -> list[Turn]:
    """Turns that are kept, in order, for the requests that meet one condition: a sub-agent's own script."""
    return [turn.when(when, **terms) for turn in _flatten(turns)]


def as_turn(value: object) -> Turn:
    if isinstance(value, Turn):
        return value
    if isinstance(value, str):
        return say(value)
    if callable(value):
        return computed(value)
    raise TypeError(f"{value!r} is not a turn; make one with say(), call() or reply()")


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(sorted(set(names)))


def _flatten(values: Iterable[Turns]) -> Iterator[Turn]:
    for value in values:
        yield from map(as_turn, value if isinstance(value, list | tuple) else [value])
