"""For suites that stay on vcrpy: our comparison as a matcher, and our redaction as its two filters."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from stopreason.cassettes.cassette import Patterns
from stopreason.cassettes.exchange import Exchange, is_messages_url
from stopreason.cassettes.importers.bodies import as_bytes, decompress
from stopreason.cassettes.recording.episodes import framing
from stopreason.cassettes.replay import Comparison
from stopreason.protocol.documents import Allowance
from stopreason.protocol.jsontext import JSON, BadJSON
from stopreason.protocol.redaction import Redactor
from stopreason.protocol.request import parse

# vcrpy records other services too, whose clients need these.
_ALSO_KEPT = ("location", "link", "etag", "last-modified", "content-disposition", "content-range")


def configure[VCR](
    vcr: VCR,
    *,
    redact: Patterns = (),
    keep_headers: Iterable[str] = (),
    ignore_paths: Iterable[str] = (),
    ignore_patterns: Patterns = (),
) -> VCR:
    """Adds the matcher and the filters to a `vcr.VCR`, after any that it has, and returns it."""
    config: Any = vcr
    scrubber = Scrubber(redact, keep_headers)
    config.register_matcher("stopreason", matcher(ignore_paths=ignore_paths, ignore_patterns=ignore_patterns))
    config.match_on = (*config.match_on, "stopreason")
    config.before_record_request = [*_functions(config.before_record_request), scrubber.request]
    config.before_record_response = [*_functions(config.before_record_response), scrubber.response]
    return vcr


def matcher(*, ignore_paths: Iterable[str] = (), ignore_patterns: Patterns = ()) -> Callable[[Any, Any], None]:
    """Compares Messages requests by meaning, and leaves all others to the other matchers."""
    comparison = Comparison(ignore_paths, ignore_patterns)

    def messages_request(actual: Any, recorded: Any) -> None:
        if not is_messages_url(actual.uri):
            return
        sent, before = _request_bytes(actual), _request_bytes(recorded)
        if sent == before or not before:  # a cassette may have been saved without bodies
            return
        try:
            now, then = parse(sent), parse(before)
        except BadJSON:
            raise AssertionError("the bodies differ, and are not both JSON objects") from None
        # vcrpy plays the recorded bytes as they are, so they must have been asked for in the same way.
        if framing(now) != framing(then):
            raise AssertionError("one request is streamed, or continues a thread, and the other does not do the same")
        if difference := comparison.difference(then, now):
            raise AssertionError(difference.describe())

    return messages_request


class Scrubber:
    """`request` is for `before_record_request` and `response` for `before_record_response`.

    Use both from one scrubber: it learns from the requests which credentials to look for in the responses.
    """

    def __init__(self, redact: Patterns = (), keep_headers: Iterable[str] = ()) -> None:
        self._redactor = Redactor(redact)
        self._also_kept = {*_ALSO_KEPT, *map(str.lower, keep_headers)}
        self._lock = threading.Lock()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pytest-recording copies its configuration, and the two filters must stay together

    def request(self, request: Any) -> Any:
        body, headers = _request_bytes(request), _flat(request.headers)
        secrets = Exchange.from_http(body, headers, url=request.uri).secrets
        with self._lock:
            redactor = self._redactor = self._redactor.knowing(secrets)
        is_form = isinstance(request.body, dict)  # aiohttp's, which vcrpy stores as it is
        clean = redactor.value(request.body) if is_form else redactor.body(body) or None
        return type(request)(request.method, redactor.url(request.uri), clean, self._headers(headers))

    def response(self, response: JSON) -> JSON:
        headers = _flat(response["headers"])
        # Old versions of vcrpy kept an httpx response's body under another name.
        stored = response["body"]["string"] if "body" in response else response["content"]
        body, _ = Exchange(body=_unpacked(stored, headers)).redacted_body(self._redactor)
        kept = {name: [value] for name, value in self._headers(headers).items()}
        if "content-length" in headers:
            kept["content-length"] = [str(len(body)) if stored else headers["content-length"]]
        clean = response | {"headers": kept}
        clean |= {"body": {"string": body}} if "body" in response else {"content": body.decode(errors="replace")}
        return clean | ({"url": self._redactor.url(response["url"])} if "url" in response else {})

    def _headers(self, headers: dict[str, str]) -> dict[str, str]:
        redactor = self._redactor
        others = {name: redactor.url(headers[name]) for name in headers if name in self._also_kept}
        return others | redactor.headers(headers)


def _functions(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) else [given] if given else []


def _flat(headers: Mapping[str, Any]) -> dict[str, str]:
    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ", ".join(map(text, value))
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    return {text(name).lower(): text(value) for name, value in headers.items()}


def _request_bytes(request: Any) -> bytes:
    body = request.body
    if hasattr(body, "read"):
        body = body.read()
    elif isinstance(body, Iterator):
        body = b"".join(map(as_bytes, body))
    return _unpacked(bytes(body) if isinstance(body, bytearray) else body, _flat(request.headers))


def _unpacked(body: Any, headers: dict[str, str]) -> bytes:
    raw = as_bytes(body)
    return decompress(raw, headers, Allowance(len(raw))) if "content-encoding" in headers else raw
