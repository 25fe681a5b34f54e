"""The table of rules, and the decorators that topic modules fill it with."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any
lazy from difflib import get_close_matches

import msgspec

from stopreason.protocol.jsontext import JSON

if TYPE_CHECKING:
    from stopreason.rules.conversation import Conversation
    from stopreason.rules.options import Options


class Stage(Enum):
    """Groups of rules, in the order in which they speak."""

    TRANSPORT = "Headers and transport"
    FIELDS = "Fields"
    MODEL = "Model ids"
    THREADS = "Threads, resumption and context management"
    CONTENT = "Roles and content"
    PAIRING = "Tool calls and results"
    PREFILL = "Prefill"
    CONTAINERS = "Containers, programmatic calls and MCP"
    MEDIA = "Images and documents"
    THINKING = "Thinking and effort"
    LIMITS = "Sampling and limits"
    TOOLS = "Tool definitions and tool choice"
    SCHEMAS = "Structured outputs and strict tools"
    CACHING = "Prompt caching"
    SIZE = "Context window"


@dataclass(frozen=True, slots=True)
class Violation:
    """One reason for which the API refuses a request."""

    rule: str
    status: int
    message: str
    path: str = ""
    details: JSON | None = None
    kind: str = "invalid"  # or "pairing"
    cause: str = ""  # what really went wrong; the API's message often names something else
    fix: str = ""
    ids: tuple[str, ...] = ()
    exact: bool = True  # false where the API's wording is not known, so that `message` is ours

    def __hash__(self) -> int:
        return hash((self.rule, self.message))


# What a check yields: the values for its rule's templates. These keys mean more:
#   path; ids; details, where `paths` is filled in; code, kind, cause and fix, which replace the rule's own;
#   order, a place in the history that ranks the rules of one stage;
#   when, a test of the settings that a rule over one block cannot make itself;
#   opaque, a string that excuses the hit if the fake itself sent it.
type Hit = dict[str, Any]
type Hits = Iterable[Hit]


class Rule(msgspec.Struct, frozen=True):
    id: str
    stage: Stage
    number: int
    message: str | None  # the API's wording, if it is known
    cause: str
    fix: str
    status: int = 400
    kind: str = "invalid"
    code: str | None = None
    applies: Callable[[Options], bool] | None = None

    def violation(self, hit: Hit) -> Violation:
        path = hit.get("path", "")
        cause = hit.get("cause") or self.cause.format_map(hit)
        code = hit.get("code", self.code)
        details = {"error_code": code, **hit.get("details", {})}
        if "paths" in details:
            details["paths"] = [path.partition(".image.source")[0]]
        return Violation(
            rule=self.id,
            status=self.status,
            message=self.message.format_map(hit) if self.message else f"{path}: {cause}" if path else cause,
            path=path,
            details=details if code else None,
            kind=hit.get("kind", self.kind),
            cause=cause,
            fix=hit.get("fix") or self.fix.format_map(hit),
            ids=tuple(hit.get("ids", ())),
            exact=self.message is not None,
        )


type Found = tuple[Rule, Hit]
type SettingsCheck = Callable[[Options], Hits]
type BlockCheck = Callable[[JSON, str], Hits]
type ConversationCheck = Callable[[Conversation], Hits]

RULES: dict[str, Rule] = {}
SETTINGS_CHECKS: list[tuple[Rule, SettingsCheck]] = []
BLOCK_CHECKS: dict[tuple[str, str], list[tuple[Rule, BlockCheck]]] = {}  # by role and block type
CONVERSATION_CHECKS: list[tuple[int, Rule, ConversationCheck]] = []
ROLES = ("user", "assistant", "system")

# Refusals of the real API that are never given here. Waiving one is allowed and changes nothing.
NOT_ENFORCED = {
    "tool-use-id-duplicate-across-turns": "Sources disagree; a recording shows it accepted.",
    "text-after-tool-use": "Sources disagree; a recording shows it accepted.",
    "text-whitespace-beside-content": "Sources disagree; recordings show it accepted.",
    "thinking-text-edited": "Sources disagree; three models accepted it.",
    "tool-choice-auto-without-tools": "Sources disagree; the measured message names only `any`.",
    "schema-string-length": "Sources disagree; a recording shows it accepted.",
    "schema-too-complex": "The threshold is not public.",
    "auth-invalid": "Any key is accepted.",
    "file-not-found": "The Files API is not simulated.",
    "media-url-unreachable": "URLs are never fetched.",
    "mcp-server-unreachable": "MCP servers are never contacted.",
    "mcp-server-name-invalid": "The names that are refused are not public.",
    "body-encoding": "The conditions are not public.",
}


def row(stage: Stage, id: str, message: str | None, cause: str, fix: str, **more: Any) -> Rule:
    """Adds a rule. `message`, `cause` and `fix` are templates over a `Hit`."""
    RULES[id] = Rule(id, stage, len(RULES), message, cause, fix, **more)
    return RULES[id]


def on_settings(*args: Any, **more: Any) -> Callable[[SettingsCheck], SettingsCheck]:
    """A rule over everything but the messages. It runs once for each distinct `Settings`."""
    rule = _rule(*args, **more)
    return _registering(lambda check: SETTINGS_CHECKS.append((rule, check)))


def on_block(types: str, *args: Any, roles: Iterable[str] = ROLES, **more: Any) -> Callable[[BlockCheck], BlockCheck]:
    """A rule over one block of these types, and the path down to it if it is nested.

    It runs once for each distinct `Message`.
    A hit's `path` may use `{message}` and `{block}`, and is the block's unless given.
    """
    rule = _rule(*args, **more)

    def register(check: BlockCheck) -> None:
        for role in roles:
            for kind in types.split():
                BLOCK_CHECKS.setdefault((role, kind), []).append((rule, check))

    return _registering(register)


def on_conversation(features: int, *args: Any, **more: Any) -> Callable[[ConversationCheck], ConversationCheck]:
    """A rule over the whole request. It runs only when the request has all of these features."""
    rule = _rule(*args, **more)
    return _registering(lambda check: CONVERSATION_CHECKS.append((features, rule, check)))


def _rule(*args: Any, **more: Any) -> Rule:
    """A new row from the arguments of `row`, or from an id alone the existing row, which gains a second check."""
    return RULES[args[0]] if len(args) == 1 else row(*args, **more)


def _registering[Check](register: Callable[[Check], None]) -> Callable[[Check], Check]:
    def decorate(check: Check) -> Check:
        register(check)
        return check

    return decorate


def violation(rule_id: str, path: str = "", **fields: Any) -> Violation:
    """The violation of a rule whose condition the caller has decided."""
    return RULES[rule_id].violation({"path": path, **fields})


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def closest(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word[:100], list(choices), n=1)), None)
