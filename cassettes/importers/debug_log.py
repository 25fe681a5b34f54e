"""What the Python SDK logs under `ANTHROPIC_LOG=debug`: each request as a `repr`, then a status and headers."""

import re
from collections import Counter, deque

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import MESSAGES_URL, Exchange, is_messages_url
from stopreason.cassettes.importers.python_repr import parse_repr
from stopreason.cassettes.importers.rebuilding import INFERRED_REPLIES, fill_in_replies, set_error
from stopreason.cassettes.importers.records import Source, at, text_at
from stopreason.cassettes.importers.traffic import header_map, route_name
from stopreason.protocol.documents import Allowance, DocumentError
from stopreason.protocol.jsontext import encode
from stopreason.protocol.redaction import allowed_headers

SIGNATURE = re.compile(r"Request options: \{'method'")

_LINE = re.compile(
    r"Request options: (?P<options>\{.*)"
    r"|Sending HTTP Request: \w+ (?P<url>\S+)"
    r'|HTTP Response: \w+ \S+ "(?P<status>\d{3})[^"]*" ?(?P<headers>.*)'
    r"|(?P<failure>Encountered (?:Exception|httpx2?\.TimeoutException))"
    r"|Error code: (?P<raised>\d{3}) - (?P<error>\{.*)"
)


class _Session:
    def __init__(self) -> None:
        self.cassette = Cassette(format="SDK debug log")
        self.in_flight: deque[Exchange | None] = deque()  # `None` for other traffic
        self.overlapped = False
        self.attempts: Counter[str] = Counter()
        self.failed: dict[int, Exchange] = {}  # the latest with each status

    def follow(self, line: re.Match[str], number: int) -> None:
        if line["options"]:
            self.in_flight.append(None)  # keeps its place even if it cannot be read
            self.in_flight[-1] = self._request(parse_repr(line["options"], number))
        elif line["url"] and self.in_flight and (exchange := self.in_flight[-1]):
            exchange.url = line["url"]
        elif (line["status"] or line["failure"]) and self.in_flight:
            self.overlapped |= len(self.in_flight) > 1
            if exchange := self.in_flight.popleft():
                self._response(exchange, line, number)
        elif line["raised"] and (exchange := self.failed.pop(int(line["raised"]), None)):
            exchange.body, exchange.exact_reply = encode(parse_repr(line["error"], number)), True

    def _request(self, options: object) -> Exchange | None:
        method, path, body = text_at(options, "method"), text_at(options, "url"), at(options, "json_data")
        if method.lower() != "post" or not is_messages_url(path) or type(body) is not dict:
            self.cassette.skipped[route_name(method, path)] += 1
            return None
        extra, headers = at(options, "extra_json"), header_map(at(options, "headers"))
        if call := text_at(options, "idempotency_key"):
            headers["x-stainless-retry-count"] = str(self.attempts[call])
            self.attempts[call] += 1
        url = MESSAGES_URL.removesuffix("/v1/messages") + path
        exchange = Exchange.from_http(body | extra if type(extra) is dict else body, headers, url=url)
        self.cassette.exchanges.append(exchange)
        return exchange

    def _response(self, exchange: Exchange, line: re.Match[str], number: int) -> None:
        if line["failure"]:
            exchange.dropped = True
            return
        exchange.status = int(line["status"])
        try:
            if line["headers"]:
                exchange.response_headers = allowed_headers(header_map(parse_repr(line["headers"], number)))
        finally:
            if exchange.status >= 400:
                set_error(exchange, exchange.status)
                self.failed[exchange.status] = exchange


def read_text(text: str) -> Cassette:
    session, lines = _Session(), Source(Allowance(len(text)))
    for number, row in enumerate(text.split("\n"), 1):
        if line := _LINE.search(row):
            try:
                session.follow(line, number)
                lines.ends_broken = False
            except DocumentError as error:
                lines.add_broken(error)
    cassette = session.cassette
    if lines.broken and not cassette.exchanges:
        raise lines.broken[0]
    fill_in_replies(cassette.exchanges)
    if any(each.status == 200 and not each.exact_reply for each in cassette.exchanges):
        cassette.notes.append(INFERRED_REPLIES)
    if missing := sum(not each.answered and not each.dropped for each in cassette.exchanges):
        cassette.notes.append(f"The log has no reply bodies, and no later request shows {missing} of the replies.")
    if any(each.error and not each.exact_reply for each in cassette.exchanges):
        cassette.notes.append("The log has no error bodies, so an error's message is the usual one for its status.")
    if session.overlapped:
        cassette.notes.append("Requests overlap in the log. Statuses are given to them in order, which may be wrong.")
    cassette.notes += lines.notes()
    return cassette


def read(source: Source) -> Cassette | None:
    """The same lines from a structured logger."""
    return read_text(source.logged_text) if SIGNATURE.search(source.logged_text) else None
