"""Conditions on a request, which route turns and state expectations."""

import re
from collections.abc import Callable, Iterator
from typing import TypedDict

from msgspec import Struct
from msgspec.structs import asdict

from stopreason.protocol.content import text_of
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Request
from stopreason.scripts.view import RequestView, last_results, last_turn

type Match = str | re.Pattern[str]
type Predicate = Callable[[RequestView], object]


class Terms(TypedDict, total=False):
    model: Match
    system: Match
    tool: str
    last: Match
    result: Match
    fields: JSON


class Unmet(Struct, frozen=True):
    subject: str
    expected: object
    actual: object


class Condition(Struct, frozen=True):
    """Holds when every term that is set holds. A string must be contained; a compiled pattern must be found."""

    predicate: Predicate | None = None
    model: Match | None = None
    system: Match | None = None
    tool: str | None = None  # a tool of this name is offered
    last: Match | None = None  # the text of the last message
    result: Match | None = None  # any tool result in the last message
    fields: JSON | None = None  # top-level fields that must be equal

    def __hash__(self) -> int:
        return hash((self.model, self.system, self.tool, self.last, self.result, id(self.predicate)))

    def and_also(self, other: Condition) -> Condition:
        mine, theirs = (
            {name: term for name, term in asdict(each).items() if term is not None} for each in (self, other)
        )
        first, second = self.predicate, other.predicate
        if first and second:
            mine["predicate"] = theirs["predicate"] = lambda request: first(request) and second(request)
        if twice := [name for name in mine if theirs.get(name, mine[name]) != mine[name]]:
            raise ValueError(f"this turn already has a condition on {twice[0]}; say both in a predicate")
        return Condition(**mine | theirs)

    def holds(self, request: Request) -> bool:
        return next(self.unmet(request), None) is None

    def unmet(self, request: Request) -> Iterator[Unmet]:
        settings = request.settings
        if self.model is not None and not _found(self.model, model := str(settings.data.get("model"))):
            yield Unmet("the model to contain", self.model, model)
        if self.system is not None and not _found(self.system, system := text_of(settings.data.get("system"))):
            yield Unmet("the system prompt to contain", self.system, system)
        if self.tool is not None and self.tool not in request.tools_by_name():
            yield Unmet("the tools to include", self.tool, list(request.tools_by_name()))
        if self.last is not None and not _found(self.last, last := text_of(last_turn(request))):
            yield Unmet("the last message to contain", self.last, last)
        if self.result is not None and not any(_found(self.result, result) for result in last_results(request)):
            yield Unmet("a tool result to contain", self.result, last_results(request))
        for name, expected in (self.fields or {}).items():
            if (actual := request.body.get(name)) != expected:
                yield Unmet(f"`{name}` to be", expected, actual)
        if self.predicate is not None and not (verdict := self.predicate(RequestView(request))):
            yield Unmet(f"{getattr(self.predicate, '__name__', 'the predicate')}(request) to return", True, verdict)


def _found(match: Match, text: str) -> bool:
    return match in text if isinstance(match, str) else match.search(text) is not None
