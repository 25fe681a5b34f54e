"""Replies that were not recorded as such, rebuilt from what a log does have."""

from collections import defaultdict
from typing import Any

from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.importers.records import at, list_at, text_at
from stopreason.cassettes.splicing import Spliced, SplicedRequest
from stopreason.protocol.content import SERVER_CALLS
from stopreason.protocol.errors import ERRORS, error_body, error_object
from stopreason.protocol.ids import make_id
from stopreason.protocol.jsontext import JSON, encode

INFERRED_REPLIES = (
    "Replies are the assistant turns that the client sent back, which it may have changed. "
    "Their stop reasons are inferred from their blocks, their ids are made up and their usage is zero."
)


def blocks_of(message: Any) -> list[JSON]:
    """A message's content as the blocks of a reply."""
    if text := text_at(message, "content"):
        return [{"type": "text", "text": text}]
    blocks = [{"type": "text", "text": item} if type(item) is str else item for item in list_at(message, "content")]
    return [
        {key: value for key, value in block.items() if key != "cache_control"}
        for block in blocks
        if type(block) is dict
    ]


def ids_of(blocks: list[JSON], kind: str, key: str = "id") -> list[str]:
    return [text_at(block, key) for block in blocks if block.get("type") == kind]


def infer_stop_reason(blocks: list[JSON]) -> str:
    if ids_of(blocks, "tool_use"):
        return "tool_use"
    return "pause_turn" if at(blocks, -1, "type") in SERVER_CALLS else "end_turn"


def set_reply(exchange: Exchange, blocks: list[JSON], seed: object, **known: Any) -> None:
    """`known` holds those of a message's fields that the log has; `seed` makes its id if that is not among them."""
    message = {
        "id": make_id("msg", f"rebuilt {seed}"),
        "type": "message",
        "role": "assistant",
        "model": "unknown",
        "content": blocks,
        "stop_reason": infer_stop_reason(blocks),
        "stop_sequence": None,
    } | {name: value for name, value in known.items() if value}
    usage = known.get("usage")
    message["usage"] = {"input_tokens": 0, "output_tokens": 0} | (usage if type(usage) is dict else {})
    exchange.status, exchange.body, exchange.exact_reply = 200, encode(message), False


def set_error(exchange: Exchange, status: int, message: str | None = None, kind: str | None = None) -> None:
    request_id = exchange.response_headers.get("request-id") or make_id("req", "rebuilt")
    body = error_body(status, error_object(status, message, kind), request_id)
    exchange.status, exchange.body, exchange.exact_reply = status, encode(body), False


def status_for(error_type: str) -> int | None:
    return next((status for status, (usual, _) in ERRORS.items() if usual == error_type), None)


def rebuilt_request(settings: JSON, messages: Spliced) -> Exchange:
    return Exchange(SplicedRequest(settings, messages=messages), exact_request=False)


def replies_in(messages: list[Any]) -> list[tuple[int, list[JSON]]]:
    """Where each reply starts in a history, and its blocks. Assistant messages in a row are one, unless one paused."""
    replies: list[tuple[int, list[JSON]]] = []
    continues = False
    for position, message in enumerate(messages):
        if at(message, "role") != "assistant":
            continues = False
            continue
        blocks = blocks_of(message)
        if continues:
            replies[-1][1].extend(blocks)
        else:
            replies.append((position, blocks))
        continues = infer_stop_reason(blocks) != "pause_turn"
    return [(position, blocks) for position, blocks in replies if position]


def earlier_turns(request: JSON, seed: object) -> list[Exchange]:
    """The exchanges that must have come before a request, one for each assistant turn in its history."""
    messages, exchanges = list_at(request, "messages"), []
    for position, blocks in replies_in(messages):
        exchange = rebuilt_request(request, Spliced([(messages, 0, position)]))
        # Some programs store the whole reply in their history.
        known = {name: at(messages[position], name) for name in ("id", "stop_reason", "usage")}
        set_reply(exchange, blocks, (seed, position), model=request.get("model"), **known)
        exchanges.append(exchange)
    return exchanges


def fill_in_replies(exchanges: list[Exchange]) -> list[int]:
    """Gives each request that lacks a reply the assistant turn that a later request has after it.

    Returns, for each request, how many of the last replies in its history answer requests that are not in the log.
    """
    unlogged = []
    waiting: dict[bytes, list[Exchange]] = defaultdict(list)
    used: set[tuple[bytes, bytes]] = set()  # so that a retry does not hand out the same reply again
    counted: set[tuple[bytes, bytes]] = set()
    logged: set[bytes] = set()
    for number, exchange in enumerate(exchanges):
        messages, new = list_at(exchange.request, "messages"), []
        for position, blocks in reversed(replies_in(messages)):
            marks, gist = _marks(messages, position), _gist(blocks)
            if any(mark in waiting for mark in marks):
                if (marks[0], gist) not in used and (asker := _latest_unanswered(waiting, marks)):
                    set_reply(asker, blocks, number, model=at(asker.request, "model"))
                    used.add((marks[0], gist))
                break
            if gist in logged or (marks[1], gist) in counted:
                break
            new.append((marks[1], gist))
        unlogged.append(len(new))
        counted.update(new)
        if exchange.body and exchange.message:
            logged.add(_gist(blocks_of(exchange.message)))
        if messages and not exchange.dropped:
            for mark in _marks(messages, len(messages)):
                waiting[mark].append(exchange)
    return unlogged


def _gist(blocks: list[JSON]) -> bytes:
    """Knows a reply again, whichever of its fields the client sends back."""
    return encode(ids_of(blocks, "tool_use") or ids_of(blocks, "text", "text"))


def _latest_unanswered(waiting: dict[bytes, list[Exchange]], marks: list[bytes]) -> Exchange | None:
    for mark in marks:
        while waiting.get(mark):
            if not (exchange := waiting[mark].pop()).answered:
                return exchange
    return None


def _marks(messages: list[Any], length: int) -> list[bytes]:
    """Ways to know the first `length` messages again, surest first. The later ones survive trimming and editing."""
    first, last = blocks_of(messages[0]), blocks_of(messages[length - 1])
    marks = [encode([length, first, last]), encode([blocks_of(messages[length - 2]) if length > 1 else [], last])]
    if answered_calls := ids_of(last, "tool_result", "tool_use_id"):
        marks.append(encode(answered_calls))
    return marks
