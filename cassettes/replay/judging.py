"""Which rules a recorded request broke. What the real API made of it counts for more than the rules do."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.importers.rebuilding import INFERRED_REPLIES
from stopreason.engine.sent import opaque_strings
from stopreason.protocol.jsontext import BadJSON
from stopreason.protocol.redaction import PLACEHOLDER
from stopreason.protocol.request import Message, Request, parse
from stopreason.rules import Policy, Violation, unreadable, violations
from stopreason.rules.options import BARE

UNKNOWN_RULE = "recorded-refusal"

_REFUSALS = (400, 404, 413, 422)
# Errors with those statuses that no change to the request would prevent.
_NOT_THE_REQUEST = re.compile(r"credit balance|usage limit|billing|content filtering|organization has been", re.I)
_ROUTINE = ("thread_not_found", "thread_already_continued", "thread_continue_in_flight", "thread_unsupported_request")
_MASKED = re.compile(r"redact|scrub|filtered|mask|omitted|truncated|\*\*\*|\.\.\.|…|^<.*>$", re.I)


def is_routine(exchange: Exchange) -> bool:
    """A refusal that is part of the thread protocol: the client answers it by sending the whole history."""
    details = (exchange.error or {}).get("details")
    return type(details) is dict and details.get("error_code") in _ROUTINE


class Judge:
    """Takes a recording's exchanges in order."""

    def __init__(self, cassette: Cassette, ignore: Iterable[str] = ()) -> None:
        self._issued = {PLACEHOLDER}
        self._whole = Policy(ignore, issued=self._issued)
        self._bare = Policy(self._whole.ignore, BARE, self._issued)
        self._infers_replies = INFERRED_REPLIES in cassette.notes
        self._accepted: dict[tuple[Message, ...], tuple[Exchange, Request]] = {}  # the latest, by first message
        self._seen: set[Message] = set()
        self._previous: tuple[list[Message], list[Violation]] = ([], [])

    def violations(self, exchange: Exchange, request: Request | None) -> list[Violation]:
        """First the one that the API sent, or would send."""
        status = exchange.status
        refused = status in _REFUSALS and exchange.error is not None and not is_routine(exchange)
        if request is None or (exchange.malformed_request and status != 200):
            found = _unreadable(exchange.malformed_request) if exchange.malformed_request and status != 200 else []
            if request:
                found = [each for each in found if each.rule not in self._whole.ignore] + self._news(exchange, request)
        elif status is not None and 200 <= status < 300:
            if self._infers_replies and not exchange.exact_reply:
                return self._lasting_faults(request)
            self._accepted[tuple(request.messages[:1])] = exchange, request
            return []
        elif refused or status is None:
            found = self._news(exchange, request)
        else:
            return []  # turned away before anyone looked at it
        found = self._as_refused(exchange, found) if refused else found
        return [each for each in found if each.rule != UNKNOWN_RULE or not self._was_waived(exchange, request)]

    def _lasting_faults(self, request: Request) -> list[Violation]:
        """A reply in a history shows that some request was accepted, though not that it was this one."""
        before, faults = self._previous
        extends = bool(before) and request.messages[: len(before)] == before
        # A new fault has to be among the new messages, which keeps a long history from being judged over and over.
        if not extends or (not faults and self._pairing(Request(request.settings, request.messages[len(before) :]))):
            faults = self._pairing(request)
        self._previous = request.messages, faults
        return faults

    def _pairing(self, request: Request) -> list[Violation]:
        return [each for each in violations(request, self._bare) if each.kind == "pairing"]

    def _news(self, exchange: Exchange, request: Request) -> list[Violation]:
        """Leaves out what the API had already let through in this conversation."""
        found = self._by_the_rules(exchange, request)
        if found and (earlier := self._accepted.get(tuple(request.messages[:1]))):
            allowed = set(self._by_the_rules(*earlier))
            found = [each for each in found if each not in allowed]
        return found

    def _by_the_rules(self, exchange: Exchange, request: Request) -> list[Violation]:
        policy = self._whole if exchange.exact_request else self._bare
        if violations(request, policy):
            for message in set(request.messages) - self._seen:
                self._issued.update(filter(_MASKED.search, opaque_strings(message.data)))
            self._seen.update(request.messages)
            return [each for each in violations(request, policy) if not _is_masked(request, each.path)]
        return []

    def _as_refused(self, exchange: Exchange, found: list[Violation]) -> list[Violation]:
        assert exchange.status and exchange.error
        said = str(exchange.error.get("message", ""))
        if _NOT_THE_REQUEST.search(said):
            return []
        # A model may have been retired since, and rules loosen and change their words.
        likely = [each for each in found if each.message == said] or [
            each for each in found if each.kind == "pairing" and "tool_" in said and exchange.status == each.status
        ]
        likely = likely or [each for each in found if each.status == exchange.status and _are_alike(each, said)]
        if not (likely or exchange.exact_reply):  # the log has only the status
            found = [each for each in found if each.status == exchange.status]
            if found:
                return found
        if not likely:
            cause = "the API refused the request, for a reason that none of the rules here accounts for"
            return [Violation(UNKNOWN_RULE, exchange.status, said, cause=cause, fix="Follow the API's message.")]
        others = [each for each in found if each is not likely[0] and each.rule != "model-retired"]
        return [replace(likely[0], message=said, exact=True), *others]

    def _was_waived(self, exchange: Exchange, request: Request | None) -> bool:
        """Whether a refusal has no rule only because the user ignores that rule."""
        if not self._whole.ignore or request is None:
            return False
        strict = Judge(Cassette()).violations(exchange, request)
        return bool(strict) and strict[0].rule in self._whole.ignore


def _are_alike(violation: Violation, said: str) -> bool:
    ours, theirs = (set(re.findall(r"\w+", text.lower())) for text in (violation.message, said))
    return not violation.exact or 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _is_masked(request: Request, path: str) -> bool:
    """Whether the value at fault is a recorder's stand-in for what was sent."""
    value: Any = request.body
    for step in path.split("."):
        if type(value) is list and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif type(value) is dict:
            value = value.get(step, value)  # paths also name the type of a block
    return type(value) is str and PLACEHOLDER in value


def _unreadable(body: bytes) -> list[Violation]:
    try:
        parse(body)
    except BadJSON as error:
        return [unreadable(error)]
    return []
