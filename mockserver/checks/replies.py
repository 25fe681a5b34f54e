"""What became of a reply: facts that several checks share."""

from collections.abc import Sequence

from stopreason.protocol.content import CALLS
from stopreason.protocol.jsontext import JSON
from stopreason.transcript import Exchange, Transcript


def conversation_of(transcript: Transcript) -> list[Exchange]:
    return [exchange for exchange in list(transcript.exchanges) if exchange.endpoint == "messages"]


def client_calls(exchange: Exchange) -> list[JSON]:
    return [block for block in exchange.content if block.get("type") == "tool_use"]


def sequel(exchanges: Sequence[Exchange], index: int) -> Exchange | None:
    """The next request of the same conversation, past those of sub-agents and side tasks."""
    exchange = exchanges[index]
    ids = [str(block.get("id")).encode() for block in exchange.content if block.get("type") in CALLS]
    for position in range(index + 1, len(exchanges)):
        later = exchanges[position]
        if exchange.request is None or later.request is None or later.violation:
            return later
        before, after = exchange.request, later.request
        if before.messages[:1] == after.messages[:1] and before.settings.tools == after.settings.tools:
            return later
        if any(call_id in message.raw for message in reversed(after.messages) for call_id in ids):
            return later
    return None


def results_for(exchanges: Sequence[Exchange], index: int) -> dict[str, JSON]:
    """The `tool_result` blocks first sent for a reply's calls, by id, whether or not the reply was whole."""
    wanted = {str(call.get("id")) for call in client_calls(exchanges[index])}
    for position in range(index + 1, len(exchanges)) if wanted else ():
        request = exchanges[position].request
        messages = [message for message in request.messages if wanted.intersection(message.results)] if request else []
        if messages:
            blocks = (block for message in messages for block in message.blocks if block.get("type") == "tool_result")
            return {block["tool_use_id"]: block for block in blocks if str(block.get("tool_use_id")) in wanted}
    return {}


def why_unfinished(exchange: Exchange) -> str | None:
    """Why no call in this reply may be run, as a noun phrase; None if they may."""
    if exchange.message is None:
        return None
    if not exchange.delivered:
        return "a stream that never finished" if exchange.streamed else None
    stop = exchange.stop_reason
    if stop in ("max_tokens", "refusal") or exchange.partial_json is not None:
        return f"a reply that stopped for `{stop}`"
    return None
