"""What the importers of HTTP recordings share: picking out the Messages calls, and getting at their bytes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import MESSAGES_URL, Exchange, is_messages_url
from stopreason.cassettes.importers.bodies import as_bytes, decompress, unpack_reply
from stopreason.protocol.documents import Allowance, DocumentError
from stopreason.protocol.redaction import PLACEHOLDER, Redactor, credentials


class Traffic:
    """Collects a file's HTTP calls into a cassette."""

    def __init__(self, format: str, allowance: Allowance) -> None:
        self.cassette = Cassette(format=format)
        self._allowance = allowance
        self._place = ""

    def entries[T](self, items: Iterable[Any], shape: type[T]) -> Iterator[T]:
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
        sent, exchange = header_map(request_headers), None
        is_masked = "/" not in url  # as LangChain's suites do
        is_likely = method.upper() not in _OTHER_METHODS and (is_masked or _LIKELY_PATH.search(url))
        if is_likely and not 300 <= (status or 0) < 400:
            try:
                request, received = (
                    decompress(as_bytes(request_body), sent, self._allowance),
                    header_map(response_headers),
                )
                exchange = Exchange.from_http(
                    request, sent, status or None, received, url=MESSAGES_URL if is_masked else url
                )
                if is_masked or _is_messages_call(exchange):
                    exchange.body = unpack_reply(as_bytes(response_body), received, self._allowance)
                    exchange = None if is_masked and not _OUR_REPLY.search(exchange.body) else exchange
                else:
                    exchange = None
            except ValueError as error:
                raise DocumentError(str(error), self._place) from None
        if exchange is None:
            self.cassette.skipped[route_name(method, url)] += 1
            self.cassette.secrets |= credentials(sent, url=url)
            return None
        exchange.started = timestamp(started)
        if flaw := _flaw(exchange):
            self.cassette.notes.append(f"In {self._place}, {flaw}.")
        self.cassette.exchanges.append(exchange)
        return exchange


_OTHER_METHODS = {"GET", "HEAD", "OPTIONS", "PUT", "PATCH", "DELETE"}
_LIKELY_PATH = re.compile(r"(?:/messages/?|/invoke[a-z-]*|[rR]awPredict)(?:\?|$)")
_OUR_REPLY = re.compile(rb'"stop_reason"|\A\{\s*"type":\s*"error"')
# Webhooks and bots have their token in the path.
_TOKEN_IN_PATH = re.compile(r"(?<=/)(?=[^/]*[0-9A-Z])[^/]{20,}")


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
    route = Redactor().url(url.partition("?")[0]).rpartition("://")[2]
    return f"{method.upper()} {_TOKEN_IN_PATH.sub(PLACEHOLDER, route)}"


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
