"""The pieces that replies are made of, bound to one request."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from stopreason.protocol.content import input_json
from stopreason.protocol.jsontext import JSON
from stopreason.scripts.builders import (
    answer,
    call,
    pause,
    redacted_thinking,
    reply,
    say,
    structured,
    thinking,
    truncated,
    turn_of,
)
from stopreason.scripts.inputs.hazards import Field
from stopreason.scripts.parts import Call
from stopreason.scripts.turn import Turn
from stopreason.strategies.offer import UNKNOWN_TOOL, Offer


class Impossible(Exception):
    """The request rules this reply out."""


@dataclass
class Maker:
    """The pieces of one reply. Asking for one that the request rules out raises `Impossible`."""

    offer: Offer
    tools: Sequence[str]  # in the order in which to call them
    variant: int
    markers: Iterator[int]
    previous: Call | None = None  # the first call of the last reply
    in_process: bool = True  # so that waits take no time

    def need(self, condition: object) -> None:
        if not condition:
            raise Impossible

    def call(self, index: int = 0, given: JSON | None = None) -> Turn:
        self.need(self.tools)
        return self.offer.call(self.tools[index % len(self.tools)], next(self.markers), given)

    def calls(self, *indices: int) -> Turn:
        self.need(self.offer.parallel and len(self.tools) > min(max(indices), 1))
        return reply(*map(self.call, indices))

    def twins(self) -> Turn:
        self.need(self.offer.parallel)
        return reply(*[self.call()] * 2)

    def again(self) -> Turn:
        self.need(self.previous and self.previous.name in self.tools)
        return turn_of(*filter(None, [self.previous]))

    def odd_call(self, inputs: Callable[[str, int], list[JSON]]) -> Turn:
        self.need(self.tools)
        choices = inputs(self.tools[0], next(self.markers))
        self.need(self.variant < len(choices))
        return self.call(0, choices[self.variant])

    def unknown_call(self) -> Turn:
        self.need(self.offer.invents_tools)
        return call(UNKNOWN_TOOL, {})

    def together(self, *calls: Turn) -> Turn:
        self.need(self.offer.parallel)
        return reply(*calls)

    def cut_call(self, late: bool = False) -> Turn:
        """Cut inside the first value or, if `late`, before the closing brace."""
        whole = self.call()
        part = whole.parts[0]
        assert isinstance(part, Call)
        if late or not self.may_lose_input():
            self.need(part.input)
            return truncated(whole, at=len(input_json({"input": part.input})) - 1)
        return truncated(whole)

    def may_lose_input(self) -> bool:
        """With its arguments gone, a tool may fall back on "everything"; and pinned inputs must stay as they are."""
        return bool(self.tools) and not (
            Field(tool=self.tools[0]).destroys or self.tools[0] in self.offer.limits.inputs
        )

    def text(self, text: str = "Let me check.") -> Turn:
        """Text beside other blocks, or in place of the answer."""
        self.need(self.offer.writes_freely)
        return say(text)

    def answer(self, text: str = "The answer is") -> Turn:
        self.need(not self.offer.forced)
        if self.offer.has_format:
            return structured()
        return say(text) if self.offer.limits.closing == answer() else self.offer.limits.closing

    def nothing(self, stop: str = "end_turn") -> Turn:
        self.need(not self.offer.forced)
        return reply(stop=stop)

    def thinking(self, redacted: bool = False) -> Turn:
        self.need(self.offer.thinks)
        return redacted_thinking() if redacted else thinking("Let me think.")

    def server(self, **changes: object) -> Turn:
        self.need(self.offer.server_calls)
        return turn_of(replace(self.offer.server_calls[self.variant % len(self.offer.server_calls)], **changes))

    def pause(self, *before: Turn) -> Turn:
        self.need(not self.offer.forced)
        return pause(*before)

    def only_if(self, condition: object, turn: Turn) -> Turn:
        self.need(condition)
        return turn

    def stream(self, turn: Turn) -> Turn:
        return self.only_if(self.offer.settings.stream, turn)

    def gateway(self, turn: Turn) -> Turn:
        return self.only_if(self.offer.limits.gateway, turn)

    def call_from_code(self) -> Turn:
        callers = {name: self.offer.tools[name].get("allowed_callers") or () for name in self.tools}
        names = [name for name in self.tools if any(caller != "direct" for caller in callers[name])]
        self.need(names and self.offer.server_calls)
        part = self.call(self.tools.index(names[0])).parts[0]
        return turn_of(replace(part, from_code=True))

    def crowded(self, turn: Turn) -> Turn:
        return turn.with_usage(input_tokens=self.offer.settings.model.context * 9 // 10)
