"""A turn and a request make a message."""

from stopreason.engine.draft import Draft
from stopreason.engine.resumption import Resumptions
from stopreason.engine.script_check import impossibility
from stopreason.engine.sent import Sent
from stopreason.protocol.ids import make_id
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Request, Settings
from stopreason.rules import Policy, violations
from stopreason.scripts.parts import Answer, Block, ServerCall, Text
from stopreason.scripts.turn import Turn
from stopreason.transcript import Exchange, Verdict
from stopreason.usage import CacheUse, PromptCache, output_tokens
lazy from stopreason.engine.blocks import Binder  # with the input generator, it would slow the server's start

_ID_PREFIXES = {"anthropic": "msg", "bedrock": "msg_bdrk", "vertex": "msg_vrtx"}
# Settings that add fields to the reply.
_ANSWERED_SETTINGS = frozenset({"resumption", "context_management", "thinking", "diagnostics"})
# Far enough off that no client takes a container for expired.
_CONTAINER_EXPIRY = "2100-01-01T00:00:00Z"


class Composer:
    def __init__(self, sent: Sent) -> None:
        self._sent = sent
        self._cache = PromptCache()
        self._resumptions = Resumptions()
        # Text needs no ids, so a tail that is said again under the same settings need not be measured again.
        self._last_text: tuple[Turn, Settings, Draft, int] | None = None

    def compose(self, exchange: Exchange, request: Request, turn: Turn, now: float) -> JSON:
        if turn.recorded:
            message, exchange.partial_json = turn.recorded.message, turn.recorded.partial_json
            self._sent.note_opaque(message)
            if turn.stop == "pause_turn":
                self._sent.note_ending(turn.stop, message.get("content") or [])
        else:
            message = self._message(exchange, request, turn, now)
        if turn.usage:
            message = message | {"usage": (message.get("usage") or {}) | turn.usage}
        return message | turn.fields if turn.fields else message

    def _message(self, exchange: Exchange, request: Request, turn: Turn, now: float) -> JSON:
        settings, message_id = request.settings, make_id(_ID_PREFIXES[exchange.platform], str(exchange.number))
        last = self._last_text
        if last and last[0] is turn and last[1] is settings and not self._sent.waiting:
            draft, produced = last[2:]
        else:
            draft, produced = self._draft(exchange, request, turn, message_id)
        cached = self._cache.use(request, now, exchange.number)
        exchange.cache_miss, exchange.cache_note = cached.miss, cached.note
        message: JSON = {"model": settings.model.id, "id": message_id, "type": "message", "role": "assistant"}
        message["content"] = draft.content
        if draft.server_work and (container := _container(draft, settings, message_id)):
            message["container"] = {"id": container, "expires_at": _CONTAINER_EXPIRY}
            if "code_execution" not in settings.tools_by_name:
                self._sent.opaque.add(container)
        message["stop_reason"], message["stop_sequence"] = draft.stop, draft.stop_sequence
        detailed = draft.stop == turn.stop and (turn.stop_details or turn.stop == "refusal")
        message["stop_details"] = _stop_details(turn, settings, message_id) if detailed else None
        message["usage"] = _usage(cached, produced, exchange, settings)
        if draft.server_work:
            _count_server_work(message)
        if not _ANSWERED_SETTINGS.isdisjoint(settings.data):
            self._answer_settings(message, draft, request, cached)
        exchange.partial_json, exchange.replayed = draft.partial_json, draft.replayed
        return message

    def _draft(self, exchange: Exchange, request: Request, turn: Turn, message_id: str) -> tuple[Draft, int]:
        settings, parts = request.settings, turn.parts
        text = parts[0] if len(parts) == 1 and type(parts[0]) is Text and not self._sent.waiting else None
        if text:
            draft = Draft([{"type": "text", "text": text.text}], turn.stop, turn.stop_sequence)
        else:
            draft = self._bind(request, turn, message_id)
        resumes = "resumption" in settings.data
        mistake = self._resumptions.resume(draft, settings) if resumes else None
        produced = _finish(draft, exchange, settings, turn, mistake)
        self._sent.note_ending(draft.stop, draft.content)
        if text and not (resumes or exchange.verdicts):
            self._last_text = turn, settings, draft, produced
        return draft, produced

    def _bind(self, request: Request, turn: Turn, message_id: str) -> Draft:
        draft = Draft(Binder(request, message_id, self._sent).bind(turn), turn.stop, turn.stop_sequence)
        draft.server_work = any(block["type"] not in ("text", "thinking", "tool_use") for block in draft.content)
        draft.server_work |= "container" in request.settings.data
        for part in turn.parts:
            if isinstance(part, Block):
                self._sent.note_opaque(part.block)
            elif isinstance(part, ServerCall):
                self._sent.note_opaque(part.result)
            elif isinstance(part, Answer) and draft.stop == "end_turn" and draft.content[-1]["type"] == "tool_use":
                draft.stop = "tool_use"
        return draft

    def _answer_settings(self, message: JSON, draft: Draft, request: Request, cached: CacheUse) -> None:
        field = request.settings.field
        if field("resumption", "type") == "enabled":
            self._resumptions.suspend(message, draft)
            self._sent.note_opaque(message["stop_details"])
        if field("context_management"):
            message["context_management"] = {"applied_edits": []}
        if field("thinking", "block_binding"):
            message["input_transformations"] = _dropped_thinking(request)
        if field("diagnostics", "previous_message_id"):
            message["diagnostics"] = cached.miss_reason and {"cache_miss_reason": cached.miss_reason}


def _finish(draft: Draft, exchange: Exchange, settings: Settings, turn: Turn, mistake: str | None) -> int:
    """Applies the script's own cut and the request's limits, and returns the output tokens."""
    if turn.cut_at is not None:
        draft.cut_last_block(turn.cut_at)
    limit, sequences = settings.data.get("max_tokens"), settings.data.get("stop_sequences")
    sequences = [stop for stop in sequences if stop and type(stop) is str] if type(sequences) is list else None
    if sequences and draft.stop == "stop_sequence" and draft.stop_sequence is None:
        draft.stop_sequence = sequences[0]
    if not turn.meant:
        if reason := mistake or impossibility(draft, settings, turn):
            message = f"the real API could not answer request {exchange.number} with {turn!r}: {reason}."
            exchange.verdicts += (Verdict("script", message, "Change the turn, or add .anyway() if it is meant."),)
        if sequences:
            draft.stop_at_sequence(sequences)
    produced = output_tokens(draft.content, settings.model)
    if type(limit) is not int:
        return produced
    if produced > limit and not turn.meant:
        draft.stop_at_tokens(limit, settings.model)
    return limit if draft.stop == "max_tokens" else produced


def _stop_details(turn: Turn, settings: Settings, message_id: str) -> JSON:
    details: JSON = {"type": turn.stop}
    if turn.stop == "refusal":
        details |= {"category": None, "explanation": None}
        if any(beta.startswith("fallback-credit") for beta in settings.betas):
            details["fallback_credit_token"] = make_id("fallback", message_id)
    return details | (turn.stop_details or {})


def _container(draft: Draft, settings: Settings, message_id: str) -> str | None:
    given = settings.data.get("container")
    if not given and not any("code_execution" in f"{block['type']} {_server_tool(block)}" for block in draft.content):
        return None
    known = settings.field("container", "id") or given
    return known if known and type(known) is str else make_id("container", message_id)


def _server_tool(block: JSON) -> object:
    return block.get("name") if block["type"] == "server_tool_use" else None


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


def _count_server_work(message: JSON) -> None:
    kinds, usage = [block["type"] for block in message["content"]], message["usage"]
    searches, fetches = kinds.count("web_search_tool_result"), kinds.count("web_fetch_tool_result")
    if searches or fetches or "server_tool_use" in kinds:
        usage["server_tool_use"] = {"web_search_requests": searches, "web_fetch_requests": fetches}
    if "fallback" not in kinds and "compaction" not in kinds:
        return
    counts = {key: value for key, value in usage.items() if key.endswith("tokens") or key == "cache_creation"}
    attempts = usage["iterations"] = [{"type": "compaction", **counts}] if "compaction" in kinds else []
    if kinds == ["compaction"]:  # the counts beside `iterations` leave compaction out
        usage |= dict.fromkeys(counts, 0) | {"cache_creation": dict.fromkeys(usage["cache_creation"], 0)}
        return
    attempts.append({"type": "message", "model": message["model"], **counts})
    for block in message["content"]:
        if block["type"] == "fallback":
            message["model"], attempts[-1]["output_tokens"] = block["to"]["model"], 0
            attempts.append({"type": "fallback_message", "model": message["model"], **counts})


def _dropped_thinking(request: Request) -> list[JSON]:
    """The blocks that only `drop_block` kept from being refused."""
    settings = request.settings
    if settings.field("thinking", "block_binding", "prefix_mismatch_behavior") != "drop_block":
        return []
    strict = settings.data["thinking"] | {"block_binding": {"prefix_mismatch_behavior": "error"}}
    found = violations(Request(settings.with_data(settings.data | {"thinking": strict}), request.messages), Policy())
    stale = [each.path for each in found if each.rule == "thinking-prefix-changed"]
    return [{"type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch"} for path in stale]
