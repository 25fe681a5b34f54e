"""Half of a surrogate pair is read as U+FFFD, but the API refuses a body that has one."""

import re
from collections.abc import Callable

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.importers.records import list_at
from stopreason.protocol.jsontext import encode

NOTE = "The file has half of a surrogate pair, as when text is cut in the middle of an emoji. It is read as U+FFFD."

# A pair, or else a half. JSON inside a string has more backslashes.
_SURROGATES = re.compile(r"\\u(?:d[89ab][0-9a-f]{2}\\+ud[c-f][0-9a-f]{2}|(d[89a-f][0-9a-f]{2}))", re.IGNORECASE)
_MARK = "\ufdd0".encode()  # a noncharacter, which Unicode keeps for such uses


def read_with_halves(text: str, read: Callable[[str], Cassette]) -> Cassette:
    """Only reading shows which escapes are real and whose they are, so a file with any is read again with marks."""
    cassette = read(text)
    if not any(match[1] for match in _SURROGATES.finditer(text)):
        return cassette
    marked = read(_SURROGATES.sub(lambda match: rf"\ufdd0{match[1]}" if match[1] else match[0], text))
    others = []
    for exchange, twin in zip(cassette.exchanges, marked.exchanges, strict=False):
        if exchange.malformed_request:
            continue  # recorded as bytes, so nothing was replaced
        is_unaccepted_body = cassette.format == "logged requests" and exchange.exact_request and exchange.status != 200
        if is_unaccepted_body and _MARK in (body := encode(twin.request)):
            exchange.malformed_request = re.sub(_MARK + rb"(?=[dD][0-9a-fA-F]{3})", rb"\\u", body)
        else:
            others.append(twin)
    if not any(each.malformed_request for each in cassette.exchanges) and _has_mark(others):
        cassette.notes.append(NOTE)
    return cassette


def _has_mark(exchanges: list[Exchange]) -> bool:
    """Requests share their messages, and each is looked at once."""
    messages = {id(message): message for each in exchanges for message in list_at(each.request, "messages")}
    settings = [(each.request or {}) | {"messages": None} for each in exchanges]
    return _MARK in encode([*messages.values(), *settings, *(each.message for each in exchanges)])
