"""The parts of a timeline."""

from typing import Literal

from msgspec import Struct, field

from stopreason.protocol.content import CALLS
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Message
from stopreason.transcript import Exchange


class Entry(Struct, eq=False):
    """One block of a request or a reply."""

    number: int  # of its exchange
    role: str
    block: JSON
    place: tuple[int, int] | None = None  # in the request's messages; None in a reply
    partner: Entry | None = None  # a call's result, or a result's call
    partial_json: str | None = None  # of a call that was cut
    mark: str = ""

    @property
    def side(self) -> Literal["call", "result", None]:
        return "call" if self.block.get("type") in CALLS else "result" if "tool_use_id" in self.block else None

    @property
    def id(self) -> str:
        return str(self.block.get("id" if self.side == "call" else "tool_use_id")) if self.side else ""


class Step(Struct, eq=False):
    exchange: Exchange
    parent: Step | None = None
    conversation: int = 0
    change: str = ""  # how the request departs from the conversation so far
    sent: list[Entry] = field(default_factory=list)
    replied: list[Entry] = field(default_factory=list)
    is_history: bool = False  # `sent` is more than the latest turn, so each entry needs its place
    faulty: bool = False
    mark: str = ""  # for a fault that is in no one block

    @property
    def messages(self) -> list[Message]:
        return self.exchange.request.messages if self.exchange.request else []

    def lineage(self) -> list[Step]:
        """The steps that led here, and this one."""
        steps = [self]
        while parent := steps[-1].parent:
            steps.append(parent)
        return steps[::-1]
