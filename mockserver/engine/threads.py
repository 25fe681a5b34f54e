"""Server-side threads: the stored history that a `continue` request builds on."""

from typing import Any

from msgspec import Struct

from stopreason.engine.sent import Recent
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Message, Request, Settings, message_of
from stopreason.rules import Violation, violation

LIFETIME = 3600
_MOST_STORED = 20_000
_CREATE_ONLY = ("system", "tools")
_FIXED = ("model", "tool_choice", "thinking", "context_management", "output_config", "cache_control")


class _Stored(Struct):
    request: Request | None  # None once it has been continued
    message: JSON | None
    expires: float
    in_flight: bool = False


def continued_id(settings: Settings) -> str | None:
    thread = settings.data.get("thread")
    if type(thread) is dict and thread.get("type") == "continue":
        return str(thread.get("previous_message_id"))
    return None


class Threads:
    def __init__(self) -> None:
        self._stored: Recent[_Stored] = Recent(_MOST_STORED)

    def refusal(self, sent: Request, now: float) -> Violation | None:
        """What the API has against continuing, in the order that it looks."""
        stored = self._stored.get(continued_id(sent.settings) or "")
        if stored is None or stored.expires < now:
            return violation("thread-not-found")
        if stored.in_flight:
            return violation("thread-continue-in-flight")
        if stored.request is None or stored.message is None:
            return violation("thread-already-continued")
        before, after = _fingerprint(stored.request.settings), _fingerprint(sent.settings)
        for name in before:
            if before[name] != after[name]:
                return violation("thread-fingerprint-mismatch", field=name)
        if _is_bad_continuation(stored.message, sent.messages):
            return violation("thread-bad-continuation")
        return None

    def expand(self, sent: Request) -> Request | None:
        """The request that would have created this thread as it now stands, if the thread is known."""
        stored = self._stored.get(continued_id(sent.settings) or "")
        if stored is None or stored.request is None or stored.message is None:
            return None
        created = stored.request.settings.data
        data = sent.settings.data | {name: created[name] for name in _CREATE_ONLY if name in created}
        settings = sent.settings.with_data(data | {"thread": {"type": "create"}})
        reply = message_of({"role": "assistant", "content": stored.message.get("content") or []})
        return Request(settings, [*stored.request.messages, reply, *sent.messages])

    def begin(self, sent: Request) -> None:
        if stored := self._stored.get(continued_id(sent.settings) or ""):
            stored.in_flight = True

    def end(self, sent: Request, request: Request, message: JSON | None, now: float) -> None:
        """`message` is the reply if all of it was delivered. A request that failed uses nothing up."""
        if previous := self._stored.get(continued_id(sent.settings) or ""):
            previous.in_flight, previous.expires = False, now + LIFETIME
            if message is not None:
                previous.request = previous.message = None
        if message is not None and _can_be_continued(message):
            self._stored[str(message.get("id"))] = _Stored(request, message, now + LIFETIME)


def _fingerprint(settings: Settings) -> dict[str, Any]:
    data = settings.data
    servers, container = data.get("mcp_servers"), data.get("container")
    if isinstance(servers, list):
        servers = [server | {"authorization_token": None} for server in servers if isinstance(server, dict)]
    return {name: data.get(name) for name in _FIXED} | {
        "model": settings.model.id,
        "mcp_servers": servers or None,
        "container.skills": container.get("skills") if isinstance(container, dict) else None,
        "anthropic-beta": settings.betas,
        "fallbacks": data.get("fallbacks") is not None,
    }


def _is_bad_continuation(previous: JSON, messages: list[Message]) -> bool:
    if not messages:
        return False
    if messages[0].role == "assistant":
        return bool(messages[0].blocks) and messages[0].blocks == previous.get("content")
    return previous.get("stop_reason") == "pause_turn" and any(message.role == "user" for message in messages)


def _can_be_continued(message: JSON) -> bool:
    kinds = [block.get("type") for block in message.get("content") or ()]
    cut_call = message.get("stop_reason") == "max_tokens" and kinds[-1:] == ["tool_use"]
    return not cut_call and "fallback" not in kinds
