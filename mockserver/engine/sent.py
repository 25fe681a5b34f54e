"""What the fake remembers of its own replies, to judge the requests that send them back."""

from collections.abc import Iterator
from typing import Any

from stopreason.protocol.content import SERVER_CALLS, text_of, waiting_server_calls
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Request
from stopreason.scripts.parts import ServerCall

_OPAQUE = ("signature", "data", "encrypted_content", "encrypted_index", "token", "fallback_credit_token")


class Recent[V](dict[str, V]):
    """Forgets its oldest entries, so that a server's memory stays flat."""

    def __init__(self, most: int = 10_000) -> None:
        self._most = most

    def __setitem__(self, key: str, value: V) -> None:
        super().__setitem__(key, value)
        if len(self) > self._most:
            del self[next(iter(self))]


class Sent:
    def __init__(self) -> None:
        self.opaque: set[str] = set()  # signatures and tokens that are accepted whatever their shape
        self.waiting: Recent[ServerCall] = Recent()  # by id: server calls whose results open a later reply
        self.undeclared_tool = False  # one of them is to a tool that its request did not offer
        self._paused_at: Recent[None] = Recent()  # the last text of pauses that leave no server tool running
        self._ended_after: Recent[None] = Recent()  # the last server result of replies that ended their turn

    def note_opaque(self, value: Any) -> None:
        self.opaque.update(opaque_strings(value))

    def note_ending(self, stop: str, content: list[JSON]) -> None:
        if stop == "pause_turn" and not waiting_server_calls(content[-1:]):
            self._paused_at[text_of(content[-1:])] = None
        elif stop == "end_turn" and (result := _last_server_result(content)):
            self._ended_after[result] = None

    def ends_in_a_pause(self, request: Request) -> bool | None:
        """Whether a final assistant message is a paused reply or a prefill, where its shape would mislead."""
        if not (self._paused_at or self._ended_after) or not request.messages:
            return None
        last = request.messages[-1]
        if last.role != "assistant":
            return None
        if text_of(last.blocks[-1:]) in self._paused_at:
            return True
        return False if _last_server_result(last.blocks) in self._ended_after else None


def _last_server_result(blocks: list[JSON]) -> str | None:
    for block in reversed(blocks):
        if block.get("type") in SERVER_CALLS:
            return None
        if "tool_use_id" in block:
            return str(block["tool_use_id"])
    return None


def opaque_strings(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from opaque_strings(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _OPAQUE and isinstance(item, str):
                yield item
            elif key not in ("input", "usage", "source"):
                yield from opaque_strings(item)
