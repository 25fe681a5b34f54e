"""Whether the API would take a request: the rule table, and the rules that need to know what went before."""

import zlib
from collections.abc import Iterable, Mapping

from stopreason.engine.clock import Clock
from stopreason.engine.sent import Sent
from stopreason.engine.threads import Threads, continued_id
from stopreason.protocol.jsontext import BadJSON
from stopreason.protocol.request import MAX_BODY_BYTES, MAX_MESSAGES, Request, TooManyMessages, parse
from stopreason.rules import Policy, Violation, first_violation, header_violation, unreadable, violation
from stopreason.transcript import Exchange


class Admission:
    def __init__(self, sent: Sent, threads: Threads, clock: Clock) -> None:
        self.ignored: frozenset[str] = frozenset()
        self._sent, self._threads, self._clock = sent, threads, clock
        self._policies: dict[str, Policy] = {}

    def waive(self, rules: Iterable[str]) -> None:
        """Raises ValueError for an id that is no rule's."""
        ignored = self.ignored.union([rules] if isinstance(rules, str) else rules)
        if ignored != self.ignored:
            self._policies = {"messages": Policy(ignored, "messages", self._sent.opaque)}
            self.ignored = ignored

    def admit(self, exchange: Exchange, headers: Mapping[str, str], body: bytes) -> Violation | None:
        """Parses the request into the exchange, and returns the API's objection, if any."""
        policy = self._policy(exchange.endpoint)
        try:
            if "content-encoding" in headers:
                body = _inflate(body, headers["content-encoding"])
            if len(body) > MAX_BODY_BYTES and "request-too-large" not in self.ignored:
                return violation("request-too-large")
            limit = None if "messages-too-many" in self.ignored else MAX_MESSAGES
            request = exchange.sent = exchange.request = parse(body, headers, limit)
        except TooManyMessages:
            return header_violation(headers, policy) or violation("messages-too-many", "messages")
        except BadJSON as error:
            return header_violation(headers, policy) or unreadable(error)
        settings = request.settings
        exchange.streamed = settings.stream and exchange.endpoint == "messages"
        refusal = first_violation(request, policy, 0, self._sent.ends_in_a_pause(request))
        if "thread" in settings.data and continued_id(settings) is not None:
            whole = self._threads.expand(request)
            exchange.request = whole or request
            refusal = refusal or self._against_thread(request, whole, policy)
        if refusal is None and "resumption" in settings.data and "resumption-rejected" not in self.ignored:
            token = settings.field("resumption", "token")
            if isinstance(token, str) and token not in self._sent.opaque:
                return violation("resumption-rejected", code="resumption_token_invalid")
        return refusal

    def admit_headers(self, headers: Mapping[str, str]) -> Violation | None:
        return header_violation(headers, self._policy("messages"))

    def _against_thread(self, sent: Request, whole: Request | None, policy: Policy) -> Violation | None:
        refusal = self._threads.refusal(sent, self._clock.now())
        if whole is None or (refusal and refusal.rule not in self.ignored):
            return refusal
        stored = len(whole.messages) - len(sent.messages)
        return first_violation(whole, policy, stored, self._sent.ends_in_a_pause(whole))

    def _policy(self, endpoint: str) -> Policy:
        if self._sent.undeclared_tool:  # sending that call back is right, though the real API would not have made it
            self.waive("server-tool-not-provided")
        if endpoint not in self._policies:
            self._policies[endpoint] = Policy(self.ignored, endpoint, self._sent.opaque)
        return self._policies[endpoint]


def _inflate(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    try:
        return zlib.decompressobj(wbits=47).decompress(body, MAX_BODY_BYTES + 1)  # gzip or deflate
    except zlib.error:
        raise BadJSON(f"it is not valid for the content encoding {encoding!r}") from None
