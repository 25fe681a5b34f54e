"""A turn and a request make a message."""

from collections.abc import Iterator
from typing import Any

from stopreason.engine.blocks import Binder, field
from stopreason.engine.draft import Draft
from stopreason.engine.resumption import Resumptions
from stopreason.engine.script_check import impossibility
from stopreason.protocol.content import SERVER_CALLS, text_of, waiting_server_calls
from stopreason.protocol.ids import make_id
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Request, Settings
from stopreason.rules import Policy, violations
from stopreason.scripts.parts import Answer, Block, ServerCall, Text
from stopreason.scripts.turn import Turn
from stopreason.transcript import Exchange, Verdict
from stopreason.usage import CacheUse, PromptCache, output_tokens

_RESENT = ("pause_turn", "compaction", "server_timeout")
_OPAQUE = ("signature", "data", "encrypted_content", "encrypted_index", "token", "fallback_credit_token")
_ID_PREFIXES = {"anthropic": "msg", "bedrock": "msg_bdrk", "vertex": "msg_vrtx"}
_MOST_WAITING = 10_000

# Far enough off that no client takes a container for expired.
_CONTAINER_EXPIRY = "2100-01-01T00:00:00Z"


class Composer:
    """`issued` collects the opaque strings that clients may send back.

    `excused` collects the rules that a client cannot be held to any more, because the script sent something that the
    real API would not have, and sending it back is the right thing to do.
    """

    def __init__(self, issued: set[str]) -> None:
        self.excused: set[str] = set()
        self._issued = issued
        self._cache = PromptCache()
        self._resumptions = Resumptions()
        self._ended: dict[str, None] = {}  # the last server result of each reply that ended its turn
        self._paused_at: set[str] = set()
        # Text needs no ids, so a tail that is said again under the same settings need not be measured again.
        self._last_text: tuple[Turn, Settings, Draft, int] | None = None
        self._waiting: dict[str, ServerCall] = {}

    def compose(self, exchange: Exchange, request: Request, turn: Turn, now: float) -> JSON:
        if turn.recorded:
            message = turn.recorded.message
            exchange.partial_json = turn.recorded.partial_json
            self._issued.update(opaque_strings(message))
            self._note_pause(turn.stop, message.get("content") or [])
        else:
            message = self._message(exchange, request, turn, now)
        if turn.usage:
            message = message | {"usage": (message.get("usage") or {}) | turn.usage}
        return message | turn.fields if turn.fields else message

    def _message(self, exchange: Exchange, request: Request, turn: Turn, now: float) -> JSON:
        settings = request.settings
        data, message_id = settings.data, make_id(_ID_PREFIXES[exchange.platform], str(exchange.number))
        plain_text = len(turn.parts) == 1 and type(turn.parts[0]) is Text and not self._waiting
        if plain_text and self._last_text and self._last_text[0] is turn and self._last_text[1] is settings:
            draft, produced = self._last_text[2:]
        else:
            draft = self._bind(request, turn, message_id)
            resumes = "resumption" in data
            produced = _finish(
                draft, exchange, settings, turn, self._resumptions.resume(draft, settings) if resumes else None
            )
            if plain_text and not (resumes or exchange.verdicts):
                self._last_text = turn, settings, draft, produced
        cached = self._cache.use(request, now, exchange.number)
        exchange.cache_miss, exchange.cache_note = cached.miss, cached.note
        message: JSON = {
            "model": settings.model.id,
            "id": message_id,
            "type": "message",
            "role": "assistant",
            "content": draft.content,
            "container": None,
            "stop_reason": draft.stop,
            "stop_sequence": draft.stop_sequence,
            "stop_details": turn.stop_details and {"type": draft.stop} | turn.stop_details,
            "usage": _usage(cached, produced, exchange, settings),
        }
        if draft.stop != turn.stop:
            message["stop_details"] = None
        elif draft.stop == "refusal":
            message["stop_details"] = self._refusal(message, settings)
        elif draft.stop in _RESENT:
            self._note_pause(draft.stop, draft.content)
        if not plain_text:
            _describe_server_work(message, request)
            if draft.stop == "end_turn" and (result := _last_server_result(draft.content)):
                self._ended[result] = None
                if len(self._ended) > _MOST_WAITING:
                    del self._ended[next(iter(self._ended))]
            if message["container"] and "code_execution" not in settings.tools_by_name:
                self._issued.add(message["container"]["id"])
        if message["container"] is None:
            del message["container"]
        if "resumption" in data and field(settings, "resumption", "type") == "enabled":
            self._resumptions.suspend(message, draft)
            self._issued.update(opaque_strings(message["stop_details"]))
        exchange.partial_json, exchange.replayed = draft.partial_json, draft.replayed
        if data.get("context_management"):
            message["context_management"] = {"applied_edits": []}
        if "thinking" in data and field(settings, "thinking", "block_binding"):
            message["input_transformations"] = _dropped_thinking(request)
        if "diagnostics" in data and field(settings, "diagnostics", "previous_message_id"):
            message["diagnostics"] = cached.miss_reason and {"cache_miss_reason": cached.miss_reason}
        return message

    def _bind(self, request: Request, turn: Turn, message_id: str) -> Draft:
        binder = Binder(request, message_id, self._waiting)
        draft = Draft(binder.bind(turn), turn.stop, turn.stop_sequence)
        if binder.undeclared:
            self.excused.add("server-tool-not-provided")
        while len(self._waiting) > _MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]
        for part in turn.parts:
            if isinstance(part, Block):
                self._issued.update(opaque_strings(part.block))
            elif isinstance(part, ServerCall) and part.result:
                self._issued.update(opaque_strings(part.result))
            elif isinstance(part, Answer) and draft.stop == "end_turn" and draft.content[-1]["type"] == "tool_use":
                draft.stop = "tool_use"
        return draft

    def _note_pause(self, stop: str, content: list[JSON]) -> None:
        if stop == "pause_turn" and not waiting_server_calls(content[-1:]):
            self._paused_at.add(text_of(content[-1:]))

    def resends_pause(self, request: Request) -> bool | None:
        """Whether a final assistant message is a paused reply or a prefill, where its shape would mislead."""
        if not (self._paused_at or self._ended) or not request.messages or request.messages[-1].role != "assistant":
            return None
        blocks = request.messages[-1].blocks
        if text_of(blocks[-1:]) in self._paused_at:
            return True
        return False if _last_server_result(blocks) in self._ended else None

    def _refusal(self, message: JSON, settings: Settings) -> JSON:
        details: JSON = {"type": "refusal", "category": None, "explanation": None}
        if any(beta.startswith("fallback-credit") for beta in settings.betas):
            details["fallback_credit_token"] = make_id("fallback", message["id"])
        return details | (message["stop_details"] or {})


def _last_server_result(blocks: list[JSON]) -> str | None:
    for block in reversed(blocks):
        if block.get("type") in SERVER_CALLS:
            return None
        if "tool_use_id" in block:
            return str(block["tool_use_id"])
    return None


def _finish(draft: Draft, exchange: Exchange, settings: Settings, turn: Turn, mistake: str | None) -> int:
    """Applies the script's own cut and the request's limits, and returns the output tokens."""
    data, model = settings.data, settings.model
    if turn.cut_at is not None:
        draft.cut_last_block(turn.cut_at)
    limit = data.get("max_tokens")
    sequences = data.get("stop_sequences")
    sequences = [stop for stop in sequences if stop and type(stop) is str] if type(sequences) is list else None
    if sequences and draft.stop == "stop_sequence" and draft.stop_sequence is None:
        draft.stop_sequence = sequences[0]
    if not turn.meant:
        if reason := mistake or impossibility(draft, settings, turn):
            message = f"the real API could not answer request {exchange.number} with {turn!r}: {reason}."
            exchange.verdicts += (Verdict("script", message, "change the turn, or add .anyway() if it is meant."),)
        if sequences:
            draft.stop_at_sequence(sequences)
    produced = output_tokens(draft.content, model)
    if type(limit) is not int:
        return produced
    if produced > limit and not turn.meant:
        draft.stop_at_tokens(limit, model)
    elif limit == 0 and not turn.meant:
        draft.stop_at_tokens(0, model)
    return limit if draft.stop == "max_tokens" else produced


def _usage(cached: CacheUse, produced: int, exchange: Exchange, settings: Settings) -> JSON:
    return {
        "input_tokens": cached.uncached,
        "cache_creation_input_tokens": cached.write_5m + cached.write_1h,
        "cache_read_input_tokens": cached.read,
        "cache_creation": {"ephemeral_5m_input_tokens": cached.write_5m, "ephemeral_1h_input_tokens": cached.write_1h},
        "output_tokens": produced,
        "service_tier": "batch" if exchange.endpoint == "batch" else "standard",
        "inference_geo": settings.data.get("inference_geo")
        or ("global" if settings.model.version >= 4.6 else "not_available"),
    }


def _describe_server_work(message: JSON, request: Request) -> None:
    kinds = [block["type"] for block in message["content"]]
    usage = message["usage"]
    names = [str(block.get("name")) for block in message["content"] if block["type"] == "server_tool_use"]
    searches, fetches = kinds.count("web_search_tool_result"), kinds.count("web_fetch_tool_result")
    if names or searches or fetches:
        usage["server_tool_use"] = {"web_search_requests": searches, "web_fetch_requests": fetches}
    given = request.settings.data.get("container")
    if given or any("code_execution" in name for name in (*names, *kinds)):
        given = given.get("id") if isinstance(given, dict) else given
        message["container"] = {
            "id": given if given and type(given) is str else make_id("container", message["id"]),
            "expires_at": _CONTAINER_EXPIRY,
        }
    if "fallback" in kinds or "compaction" in kinds:
        counts = {key: value for key, value in usage.items() if key.endswith("tokens") or key == "cache_creation"}
        attempts = [{"type": "compaction", **counts}] if "compaction" in kinds else []
        if kinds == ["compaction"]:  # the counts beside `iterations` leave compaction out
            usage |= {key: 0 for key in counts if key.endswith("tokens")}
            usage["cache_creation"] = dict.fromkeys(usage["cache_creation"], 0)
        else:
            attempts.append({"type": "message", "model": message["model"], **counts})
        for block in message["content"]:
            if block["type"] == "fallback":
                message["model"] = block["to"]["model"]
                attempts[-1]["output_tokens"] = 0
                attempts.append({"type": "fallback_message", "model": message["model"], **counts})
        usage["iterations"] = attempts


def _dropped_thinking(request: Request) -> list[JSON]:
    """The blocks that only `drop_block` kept from being refused."""
    data = request.settings.data
    if field(request.settings, "thinking", "block_binding", "prefix_mismatch_behavior") != "drop_block":
        return []
    strict = data["thinking"] | {"block_binding": {"prefix_mismatch_behavior": "error"}}
    found = violations(Request(request.settings.with_data(data | {"thinking": strict}), request.messages), Policy())
    stale = [each.path for each in found if each.rule == "thinking-prefix-changed"]
    return [{"type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch"} for path in stale]


def opaque_strings(value: Any) -> Iterator[str]:
    """Signatures, tokens and encrypted content, wherever they are in a reply."""
    if isinstance(value, list):
        for item in value:
            yield from opaque_strings(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _OPAQUE and isinstance(item, str):
                yield item
            elif key not in ("input", "usage", "source"):
                yield from opaque_strings(item)
