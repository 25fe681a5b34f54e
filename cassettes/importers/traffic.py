"""What the importers of HTTP recordings share: picking out the Messages calls, and getting at their bytes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import msgspec

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import Exchange, is_messages_url
from stopreason.cassettes.importers.bodies import as_bytes, decompress, unpack_reply
from stopreason.protocol.documents import Allowance, DocumentError
from stopreason.protocol.redaction import Redactor

T = TypeVar("T")


class Traffic:
    """Collects a file's HTTP calls into a cassette."""

    def __init__(self, format: str, allowance: Allowance) -> None:
        self.cassette = Cassette(format=format)
        self._allowance = allowance
        self._place = ""

    def entries(self, items: Iterable[Any], shape: type[T]) -> Iterator[T]:
        """Each item, checked against its shape. Errors and notes name the entry that is being read."""
        for number, item in enumerate(items, 1):
            self._place = f"entry {number}"
            try:
                entry = msgspec.convert(item, shape, strict=False)
            except msgspec.ValidationError as error:
                raise DocumentError(f"not a {self.cassette.format} entry: {error}", self._place) from None
            yield entry

    def add(
        self,
        method: str,
        url: str,
        *,
        request_headers: Any,
        request_body: Any,
        status: int | None,
        response_headers: Any,
        response_body: Any,
        started: Any = None,
    ) -> Exchange | None:
        """Bodies are bytes, text, parsed JSON or `Encoded`. Gives `None` for other traffic, which is only counted."""
        exchange = None
        if method.upper() not in _OTHER_METHODS and _LIKELY_PATH.search(url) and not 300 <= (status or 0) < 400:
            try:
                sent = header_map(request_headers)
                request = decompress(as_bytes(request_body), sent, self._allowance)
                exchange = Exchange.from_http(request, sent, status or None, header_map(response_headers), url=url)
                if _is_messages_call(exchange):
                    body = as_bytes(response_body)
                    exchange.body = unpack_reply(body, header_map(response_headers), self._allowance)
                else:
                    exchange = None
            except ValueError as error:
                raise DocumentError(str(error), self._place) from None
        if exchange is None:
            self.cassette.skipped[route_name(method, url)] += 1
            return None
        exchange.started = timestamp(started)
        if flaw := _flaw(exchange):
            self.cassette.notes.append(f"In {self._place}, {flaw}.")
        self.cassette.exchanges.append(exchange)
        return exchange


_OTHER_METHODS = {"GET", "HEAD", "OPTIONS", "PUT", "PATCH", "DELETE"}
_LIKELY_PATH = re.compile(r"(?:/messages/?|/invoke[a-z-]*|[rR]awPredict)(?:\?|$)")


def _is_messages_call(exchange: Exchange) -> bool:
    request = exchange.request
    if "api.anthropic.com" in exchange.url and is_messages_url(exchange.url):
        return True
    if request is None:
        return is_messages_url(exchange.url)
    # Other services have a /v1/messages too, and Bedrock takes text completions and other makers' models.
    if "messages" not in request:
        return is_messages_url(exchange.url) and "anthropic-version" in exchange.request_headers
    if exchange.platform == "anthropic":
        return "model" in request and (is_messages_url(exchange.url) or "max_tokens" in request)
    return is_messages_url(exchange.url) or ("anthropic_version" in request and "count-tokens" not in exchange.url)


def _flaw(exchange: Exchange) -> str:
    if exchange.malformed_request:
        return "the request is not a JSON object"
    if not exchange.answered:
        return "no reply was recorded"
    if exchange.streamed:
        ended = b"message_stop" in exchange.body[-200:] or exchange.error
        return "" if ended else "the stream ends before `message_stop`"
    if exchange.message is None and exchange.error is None:
        return "the reply is not a JSON object"
    return "the request's body was not recorded" if exchange.request is None else ""


def route_name(method: str, url: str) -> str:
    """How other traffic is counted: `GET host/path`."""
    return f"{method.upper()} {Redactor().url(url.partition('?')[0]).rpartition('://')[2]}"


def header_map(headers: Any) -> dict[str, str]:
    """From a mapping to values or lists of them, or from a list of `{name, value}`, of pairs, or of both in turn."""
    pairs: Iterable[Any]
    if isinstance(headers, dict):
        pairs = headers.items()
    elif not isinstance(headers, list):
        return {}
    elif all(isinstance(item, str) for item in headers):
        pairs = zip(headers[::2], headers[1::2], strict=False)
    else:
        pairs = [(item.get("name"), item.get("value")) if isinstance(item, dict) else item for item in headers]
        pairs = [pair for pair in pairs if isinstance(pair, list | tuple) and len(pair) == 2]
    found: dict[str, list[str]] = {}
    for name, value in pairs:
        found.setdefault(_text(name).lower(), []).extend(map(_text, value if type(value) is list else [value]))
    return {name: ", ".join(values) for name, values in found.items()}


def _text(value: Any) -> str:
    return value if type(value) is str else as_bytes(value).decode(errors="replace")


def timestamp(value: Any) -> float | None:
    """Seconds since 1970, from an ISO 8601 or HTTP date. One with no zone is taken as UTC."""
    for parse in (datetime.fromisoformat, parsedate_to_datetime) if type(value) is str else ():
        with suppress(ValueError, OverflowError):
            moment = parse(value)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return None
