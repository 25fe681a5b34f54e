"""Recorded replies as builder turns, which can be shrunk, repeated and written out as Python."""

from msgspec.structs import replace

from stopreason.cassettes.replay.conversations import Entry
from stopreason.protocol.content import SERVER_CALLS, input_json, is_from_code, text_of
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.sse import partial_input
from stopreason.scripts.parts import Block, Call, Cited, Compaction, Part, RedactedThinking, ServerCall, Text, Thinking
from stopreason.scripts.turn import Turn

_COUNTS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def editable(entry: Entry) -> Turn | None:
    """`None` if no reply was recorded. Signatures are issued anew, so that the rules can check them in full."""
    turn = entry.seen.turn
    if turn is None or turn.recorded is None:
        return turn and Turn(error=turn.error)
    message, cut = turn.recorded.message, turn.recorded.partial_json
    blocks = [block for block in message["content"] if type(block.get("type")) is str]
    if not entry.recorded.exact_reply:
        # A reply that is known from a history has whatever the client did to it.
        blocks = list({str(block.get("id", index)): block for index, block in enumerate(blocks)}.values())
    parts = _parts(blocks)
    stop = turn.stop if message.get("stop_reason") or not entry.calls else "tool_use"
    cut_at = None
    if cut is not None and parts and isinstance(last := parts[-1], Call):
        parts[-1], cut_at = _cut_call(last, cut)
        stop = stop if message.get("stop_reason") else "max_tokens"
    usage = message.get("usage") if entry.recorded.exact_reply else None
    counts = {name: usage[name] for name in _COUNTS if usage.get(name)} if type(usage) is dict else {}
    details = message.get("stop_details") if stop == "refusal" else None
    return Turn(
        tuple(parts),
        stop,
        message.get("stop_sequence"),
        {"category": details["category"]} if type(details) is dict and details.get("category") else None,
        cut_at,
        usage=counts or None,
        faults=turn.all_faults,
        meant=True,
    )


def without_ids(turn: Turn) -> Turn:
    return replace(turn, parts=tuple(replace(part, id=None) if isinstance(part, Call) else part for part in turn.parts))


def _parts(blocks: list[JSON]) -> list[Part]:
    results = {str(block["tool_use_id"]): block for block in blocks if "tool_use_id" in block}
    # The result of a server call from an earlier reply is left out: the engine supplies it.
    return [_part(block, results.get(str(block.get("id")))) for block in blocks if "tool_use_id" not in block]


def _part(block: JSON, result: JSON | None) -> Part:
    kind, name, given = block["type"], str(block.get("name")), block.get("input")
    arguments = given if type(given) is dict else {}
    if kind in SERVER_CALLS:
        content = result.get("content") if result else None
        error = content.get("error_code") if type(content) is dict else None
        return ServerCall(name, arguments, None if error else content, error, block.get("server_name"), result is None)
    match kind:
        case "text" if block.get("text"):
            return (Cited if block.get("citations") else Text)(text_of([block]))
        case "tool_use" if str(block.get("id")).startswith("srvtoolu_"):
            return ServerCall(name, arguments)  # before the client took it for one of its own
        case "tool_use":
            return Call(name, arguments, str(block.get("id")), is_from_code(block))
        case "thinking":
            return Thinking(str(block.get("thinking") or ""))
        case "redacted_thinking":
            return RedactedThinking()
        case "compaction":
            return Compaction(block.get("content"))
    return Block(block)


def _cut_call(call: Call, produced: str) -> tuple[Call, int]:
    """A whole call that begins as the cut one did, and where to cut it."""
    begun = partial_input(produced, keep_cut_strings=True)
    ends_in_string = begun != partial_input(produced)
    whole = input_json({"input": begun})
    # Back over the quote and the brackets that closed it.
    at = len(whole.rstrip("]}")) - ends_in_string
    return replace(call, input=begun), max(at, 0)
