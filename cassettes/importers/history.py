"""Logged request bodies, with or without their replies, and bare `messages` arrays."""

import re
from typing import Any

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.importers.bodies import as_bytes
from stopreason.cassettes.importers.log_search import Found, search, status_of
from stopreason.cassettes.importers.rebuilding import INFERRED_REPLIES, earlier_turns, fill_in_replies
from stopreason.cassettes.importers.records import Source, at, list_at, text_at
from stopreason.cassettes.importers.traffic import header_map
from stopreason.protocol.documents import DocumentError
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.redaction import credentials
lazy from stopreason.rules.request_shape import FIELDS  # brings in every rule, which other formats do not need

_SDK_ARGUMENTS = {"betas", "extra_body", "extra_headers", "extra_query", "timeout"}
_LOG_FIELDS = re.compile(
    r"@?time(?:stamp)?|ts|asctime|level(?:name)?|severity|logger|msg|event|response|status(?:_code)?|(?:request_)?headers"
    r"|api_key|(?:request|trace|session|conversation)_id"
)
_OPENAI_MODEL = re.compile(r"(?:openai/)?(?:gpt-|o\d)")


def read(source: Source) -> Cassette | None:
    cassette = Cassette(format="logged requests")
    logged = _exchanges(_found_in(source, cassette), cassette)
    if not logged:
        return cassette if cassette.skipped else None
    for number, (exchange, unlogged) in enumerate(zip(logged, fill_in_replies(logged), strict=True)):
        if exchange.request and unlogged:
            cassette.exchanges += earlier_turns(exchange.request, number)[-unlogged:]
        if exchange.exact_request or exchange.answered or not _ends_with_reply(list_at(exchange.request, "messages")):
            cassette.exchanges.append(exchange)
    if not all(exchange.exact_reply for exchange in cassette.exchanges):
        cassette.notes.append(INFERRED_REPLIES)
    if not all(exchange.exact_request for exchange in logged):
        cassette.notes.append("The file has messages and not whole requests, so tools and settings may be missing.")
    if missing := sum(not exchange.answered for exchange in cassette.exchanges):
        cassette.notes.append(f"No reply was logged for {missing} of the {len(cassette.exchanges)} requests.")
    return cassette


def _ends_with_reply(messages: list[Any]) -> bool:
    return at(messages, -1, "role") == "assistant" and any(at(each, "role") != "assistant" for each in messages)


def _found_in(source: Source, cassette: Cassette) -> list[Found]:
    found: list[Found] = []
    cuts = []
    for number, value in enumerate(source.values, 1):
        for each in search(value, {}):
            if each.kind == "cut":
                cuts.append(DocumentError("a value inside a string is cut short or damaged", f"record {number}"))
            else:
                found.append(each)
    if cuts and not found:
        raise cuts[0]
    if cuts:
        cassette.notes.append(f"Left out {len(cuts)} of the records, first {cuts[0]}.")
    kinds = {each.kind for each in found}
    if "request" in kinds:
        return [each for each in found if each.kind != "history"]
    one_to_a_line = [item for item in source.objects if "role" in item]
    if "history" not in kinds and not all(map(status_of, one_to_a_line)):
        source.refuse_holes()  # with one message left out, the rest would look like a pairing fault
        return [Found("history", {"messages": one_to_a_line}, {})]
    return found


def _exchanges(found: list[Found], cassette: Cassette) -> list[Exchange]:
    exchanges: list[Exchange] = []
    by_id: dict[bytes, Exchange] = {}
    left_out: set[str] = set()
    overlapped = False
    for kind, value, context in found:
        ids = [encode([name, context[name]]) for name in ("request_id", "requestId", "trace_id") if name in context]
        if kind == "reply":
            askers = [*filter(None, map(by_id.get, ids)), *exchanges[-1:]]
            exchange = next((each for each in askers if not each.answered), None)
            if exchange is None:
                overlapped |= any(not each.answered for each in exchanges[-2:])
                exchanges.append(exchange := Exchange())
            exchange.status, logged = status_of(value), context.get("status") or context.get("status_code")
            # Beside a whole reply, an error status is the application's own.
            if exchange.status != 200 and type(logged) is int and 400 <= logged < 600:
                exchange.status = logged
            exchange.body = as_bytes(value)
        elif _OPENAI_MODEL.match(model := text_at(value, "model")):
            cassette.skipped[f"request for {model}"] += 1
        else:
            exchanges.append(exchange := _request(value, context))
            left_out |= value.keys() - (exchange.request or value).keys()
            by_id |= dict.fromkeys(ids, exchange)
    if left_out:
        cassette.notes.append(f"Taken for the log's or the SDK's, and not as sent: {', '.join(sorted(left_out))}.")
    if overlapped:
        cassette.notes.append("Calls overlap in the log. Each reply goes to the request before it, which may be wrong.")
    return exchanges


def _request(record: JSON, context: JSON) -> Exchange:
    """A field that the API does not know stays, as it may be the fault, unless this is plainly more than a body."""
    unknown = {name for name in record.keys() - FIELDS.keys() - _SDK_ARGUMENTS if not name.startswith("anthropic_")}
    is_more = any(map(_LOG_FIELDS.fullmatch, unknown)) or (bool(unknown) and "max_tokens" not in record)
    not_sent = _SDK_ARGUMENTS | unknown if is_more else _SDK_ARGUMENTS
    body = {name: value for name, value in record.items() if name not in not_sent}
    if type(extra := record.get("extra_body")) is dict:
        body |= extra
    headers = header_map(context.get("headers") or context.get("request_headers") or record.get("extra_headers"))
    if betas := list_at(record, "betas"):
        headers["anthropic-beta"] = ",".join(map(str, betas))
    exchange = Exchange.from_http(encode(body), headers)
    exchange.secrets |= credentials({"api-key": text_at(context, "api_key")})
    exchange.exact_request = "max_tokens" in body or ("model" in body and not is_more)
    if not exchange.exact_request and any(at(message, "tool_calls") for message in list_at(body, "messages")):
        raise DocumentError("the messages have `tool_calls`, which is OpenAI's chat format and not the Messages API's")
    return exchange
