"""A request as conditions and computed replies see it."""

from typing import Any

from stopreason.protocol.content import text_of
from stopreason.protocol.jsontext import JSON, decode, encode
from stopreason.protocol.request import Request


def last_turn(request: Request) -> list[JSON]:
    """The blocks of the last run of messages with one role, system messages aside."""
    blocks: list[JSON] = []
    role = None
    for message in reversed(request.messages):
        if message.role != "system":
            if role not in (None, message.role):
                break
            role, blocks = message.role, message.blocks + blocks
    return blocks


def last_results(request: Request) -> list[str]:
    return [text_of(block.get("content")) for block in last_turn(request) if block.get("type") == "tool_result"]


class RequestView(dict[str, Any]):
    """A copy of the request body, holding the whole thread if it continues one, with a few shortcuts."""

    def __init__(self, request: Request) -> None:
        super().__init__(decode(encode(request.body)))
        self.model: str = self.get("model", "")
        self.system = text_of(self.get("system"))
        self.tools = list(request.tools_by_name())
        self.last = text_of(last_turn(request))
        self.results = last_results(request)
