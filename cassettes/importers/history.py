"""Logged request bodies, with or without their replies, and bare `messages` arrays."""

from typing import Any

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.importers.bodies import as_bytes
from stopreason.cassettes.importers.rebuilding import (
    INFERRED_REPLIES,
    blocks_of,
    earlier_turns,
    fill_in_replies,
    status_for,
)
from stopreason.cassettes.importers.records import Source, at, list_at, text_at
from stopreason.cassettes.importers.traffic import header_map
from stopreason.protocol.documents import DocumentError, parse_json
from stopreason.protocol.jsontext import JSON, decode, encode
from stopreason.protocol.redaction import credentials

_WRAPPERS = ("request", "body", "request_body", "params", "payload", "json", "json_data", "kwargs")


def read(source: Source) -> Cassette | None:
    logged = _logged_exchanges(source) or _bare_histories(source)
    if not logged:
        return None
    followers = fill_in_replies(logged)
    cassette = Cassette(format="logged requests")
    openings = set()
    for number, exchange in enumerate(logged):
        messages = list_at(exchange.request, "messages")
        # The first request seen of a conversation stands for all the turns before it.
        if exchange.request and messages and (opening := encode(blocks_of(messages[0]))) not in openings:
            openings.add(opening)
            cassette.exchanges += [] if number in followers else earlier_turns(exchange.request, number)
        if exchange.exact_request or exchange.answered or not _ends_with_reply(messages):
            cassette.exchanges.append(exchange)
    if not all(exchange.exact_reply for exchange in cassette.exchanges):
        cassette.notes.append(INFERRED_REPLIES)
    if not all(exchange.exact_request for exchange in logged):
        cassette.notes.append("The file has only messages, so the model, the tools and other settings are not known.")
    if missing := sum(not exchange.answered for exchange in cassette.exchanges):
        cassette.notes.append(f"No reply was logged for {missing} of the {len(cassette.exchanges)} requests.")
    return cassette


def _ends_with_reply(messages: list[Any]) -> bool:
    return at(messages, -1, "role") == "assistant" and any(at(each, "role") != "assistant" for each in messages)


def _logged_exchanges(source: Source) -> list[Exchange]:
    exchanges: list[Exchange] = []
    if source.objects and all("role" in item for item in source.objects) and not all(map(_status_of, source.objects)):
        return []
    for record in source.objects:
        if request := _request_in(record):
            headers = header_map(record.get("headers") or record.get("request_headers") or request.get("extra_headers"))
            exchange = Exchange.from_http(encode(request), headers)
            exchange.secrets |= credentials({"api-key": text_at(record, "api_key")})
            exchange.exact_request = "model" in request or "max_tokens" in request
            exchanges.append(exchange)
        reply = record.get("response", record)
        if status := _status_of(reply):
            if not exchanges or exchanges[-1].answered:
                exchanges.append(Exchange())
            logged_status = record.get("status") or record.get("status_code")
            exchanges[-1].status = logged_status if type(logged_status) is int else status
            exchanges[-1].body = as_bytes(reply)
    return exchanges


def _request_in(record: Any, depth: int = 2) -> JSON | None:
    if type(record) is str and record.startswith("{"):
        try:
            record = parse_json(record)
        except DocumentError:
            return None
    if type(record) is not dict:
        return None
    if "messages" in record:
        messages = list_at(record, "messages")
        return record if "model" in record or any(at(message, "role") for message in messages) else None
    inner = (_request_in(record[key], depth - 1) for key in _WRAPPERS if depth and key in record)
    return next(filter(None, inner), None)


def _status_of(reply: Any) -> int | None:
    """The status that came with this reply, or `None` if it is not a reply of the API."""
    if at(reply, "type") == "error" and (kind := text_at(reply, "error", "type")):
        return status_for(kind) or 500
    is_stream = type(reply) is str and reply.startswith("event:")
    return 200 if is_stream or (at(reply, "type") == "message" and "stop_reason" in reply) else None


def _bare_histories(source: Source) -> list[Exchange]:
    histories = [value for value in source.values if type(value) is list and any(at(item, "role") for item in value)]
    if not histories and (loose := [item for item in source.objects if "role" in item]):
        source.refuse_holes()  # with one message left out, the rest would look like a pairing fault
        histories = [loose]
    return [Exchange(decode(encode({"messages": messages})), exact_request=False) for messages in histories]
