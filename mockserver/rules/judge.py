"""Runs the table over a request, and puts what it finds in the API's order."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from stopreason.protocol.jsontext import BadJSON, HalfACharacter, plain
from stopreason.protocol.request import Message, NotAnObject, Request, request_of
from stopreason.rules.conversation import Conversation
from stopreason.rules.features import CLIENT_TOOLS, FAULT, LARGE, NO_MESSAGES, OPEN_ENDED, OUT_OF_STEP
from stopreason.rules.messages import check_message
from stopreason.rules.options import BARE, Options
from stopreason.rules.problems import with_suggestion
from stopreason.rules.request_shape import FIELDS
from stopreason.rules.table import (
    CONVERSATION_CHECKS,
    NOT_ENFORCED,
    RULES,
    ConversationCheck,
    Found,
    Rule,
    Stage,
    Violation,
    closest,
    violation,
)

_ENDPOINTS = ("messages", "count_tokens", "batch", BARE)
_STAGES = {stage: rank for rank, stage in enumerate(Stage)}
_SLOTS = {name: rank for rank, name in enumerate(FIELDS)}
_EXTRA_FIELD_RULES = ("field-unknown", "field-needs-beta", "sampling-removed", "count-tokens-extra-field")


class Policy:
    """How one fake judges. `issued` is a live set of strings that it sent verbatim, which are always accepted."""

    __slots__ = ("endpoint", "ignore", "issued", "memo_key")

    def __init__(
        self, ignore: Iterable[str] = frozenset(), endpoint: str = "messages", issued: set[str] | None = None
    ) -> None:
        self.ignore = frozenset([ignore] if isinstance(ignore, str) else ignore)
        for rule_id in self.ignore:
            if rule_id not in RULES and rule_id not in NOT_ENFORCED:
                likely = closest(str(rule_id), RULES)
                hint = f"Did you mean {likely!r}?" if likely else "The ids are the keys of stopreason.rules.RULES."
                raise ValueError(f"There is no rule {rule_id!r}. {hint}")
        if endpoint not in _ENDPOINTS:
            raise ValueError(f"There are no rules for the endpoint {endpoint!r}.")
        self.endpoint = endpoint
        self.issued = set() if issued is None else issued
        self.memo_key = f"rules:{endpoint}"


def first_violation(request: Request, policy: Policy, stored: int = 0, resumed: bool | None = None) -> Violation | None:
    """The refusal that the API would send, if any.

    The first `stored` messages come from a thread's state, not from the client. `resumed` says whether the final
    assistant message is a paused reply, if the caller knows.
    """
    found = _find(request, policy, stored, resumed)
    return _worded(min(found, key=_rank)) if found else None


def violations(request: Request, policy: Policy, stored: int = 0, resumed: bool | None = None) -> list[Violation]:
    """Every refusal, first the one that the API would send."""
    return list(dict.fromkeys(map(_worded, sorted(_find(request, policy, stored, resumed), key=_rank))))


def lint(
    request_or_messages: Any, headers: Mapping[str, str] | None = None, ignore: Iterable[str] = ()
) -> list[Violation]:
    """What the API would refuse in a request, or in a list of messages, first the error that it would send.

    Without `headers`, rules that depend on them are skipped. For a list, so are rules that depend on other fields.
    """
    is_request = isinstance(request_or_messages, Mapping)
    if not is_request and not isinstance(request_or_messages, list | tuple):
        raise TypeError(f"lint takes a dict or a list of messages, not {type(request_or_messages).__name__}")
    policy = Policy(ignore, "messages" if is_request else BARE)
    try:
        body = plain(_given(request_or_messages) if is_request else {"messages": request_or_messages})
        request = request_of(body, None if headers is None else _lowered(headers))
    except BadJSON as error:
        return [unreadable(error)]
    return violations(request, policy)


def header_violation(headers: Mapping[str, str], policy: Policy) -> Violation | None:
    """The refusal that the key and the version alone earn."""
    request = request_of({}, {name: value for name, value in _lowered(headers).items() if name != "anthropic-beta"})
    first = first_violation(request, policy)
    return first if first and RULES[first.rule].stage is Stage.TRANSPORT else None


def unreadable(error: BadJSON) -> Violation:
    if isinstance(error, NotAnObject):
        return violation("body-not-object", type=error)
    if isinstance(error, HalfACharacter):
        cause = "a string has half of a surrogate pair, as when it is cut in the middle of an emoji"
        fix = "Cut strings between whole characters; in JavaScript, call toWellFormed()."
        return violation("body-not-json", detail=error, cause=cause, fix=fix)
    return violation("body-not-json", detail=error)


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Without the SDK's markers for an argument that is not to be sent."""
    return {name: value for name, value in fields.items() if type(value).__name__ not in ("Omit", "NotGiven")}


def _lowered(headers: Mapping[str, str]) -> dict[str, str]:
    """Recorders keep a header's values as a list."""
    return {
        name.lower(): ",".join(value) if isinstance(value, list | tuple) else str(value)
        for name, value in headers.items()
    }


def _find(request: Request, policy: Policy, stored: int, resumed: bool | None) -> list[Found]:
    settings, messages = request.settings, request.messages
    options: Options | None = settings.memo.get(policy.memo_key)
    if options is None:
        options = settings.memo[policy.memo_key] = Options(settings, policy.endpoint)
    features, size = options.features, options.size
    for message in messages:
        features |= (message.checked or check_message(message)).features
        size += len(message.raw)
    if not messages:
        features |= NO_MESSAGES
    elif messages[-1].role != "user":
        features |= OPEN_ENDED
    if size > options.model.context:
        features |= LARGE
    if features & CLIENT_TOOLS and not _in_step(messages):
        features |= OUT_OF_STEP
    found = options.found
    checks = () if options.continues_thread else _checks_for(features)
    if checks or features & FAULT:
        conversation = Conversation(request, options, features, stored, resumed)
        found = found + [(rule, hit) for rule, check in checks for hit in check(conversation)]
        if features & FAULT:
            found += _faults(conversation)
    return found and [each for each in found if _stands(each, options, policy)]


def _in_step(messages: list[Message]) -> bool:
    """Whether each message answers exactly the calls of the one before: the usual case, and the cheap one."""
    calls: tuple[str, ...] = ()
    for message in messages:
        if message.results != calls and sorted(message.results) != sorted(calls):
            return False
        calls = message.calls
    return not calls


@cache
def _checks_for(features: int) -> tuple[tuple[Rule, ConversationCheck], ...]:
    return tuple((rule, check) for needs, rule, check in CONVERSATION_CHECKS if features & needs == needs)


def _faults(conversation: Conversation) -> Iterator[Found]:
    """What each message breaks by itself, now with its place. Fields are checked before messages are merged."""
    for i, message in enumerate(conversation.messages):
        if not message.checked.features & FAULT:
            continue
        for rule, hit, j, below in message.checked.faults:
            turn, block = (i, j) if rule.stage is Stage.FIELDS else conversation.place(i, j)
            path = hit.get("path", "{block}")
            if path.startswith("{block}"):
                path = path.replace("{block}", f"{{message}}.content.{block}{below}", 1)
            yield rule, {**hit, "path": path.replace("{message}", f"messages.{turn}", 1)}


def _stands(found: Found, options: Options, policy: Policy) -> bool:
    rule, hit = found
    return not (
        rule.id in policy.ignore
        or hit.get("opaque") in policy.issued
        or (options.has_unknown_beta and "novelty" in hit)
        or ("when" in hit and not hit["when"](options))
        or (rule.applies and not rule.applies(options))
    )


def _rank(found: Found) -> tuple[int, ...]:
    rule, hit = found
    if rule.stage is not Stage.FIELDS:
        return _STAGES[rule.stage], hit.get("order", 0), rule.number
    field, *steps = hit["path"].split(".", 2)
    is_extra = not steps and rule.id in _EXTRA_FIELD_RULES
    index = int(steps[0]) if steps and steps[0].isdecimal() and len(steps[0]) < 10 else 0
    return _STAGES[rule.stage], len(_SLOTS) if is_extra else _SLOTS.get(field, len(_SLOTS)), index


def _worded(found: Found) -> Violation:
    rule, hit = found
    return rule.violation(with_suggestion(hit))
