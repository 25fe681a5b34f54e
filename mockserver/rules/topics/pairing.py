"""Tool calls and their results."""

import re
from collections.abc import Iterator

from stopreason.protocol.jsontext import JSON
from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation, Turn
from stopreason.rules.options import generates, is_custom
from stopreason.rules.table import Hit, Hits, Stage, count, on_block, on_conversation

STAGE = Stage.PAIRING
_is_id = re.compile(r"[a-zA-Z0-9_-]+").fullmatch
_KEEP_CALL = "Send the call back as the model made it."
_MISSING = (
    "{path}: `tool_use` ids were found without `tool_result` blocks immediately after: {listed}. Each `tool_use` "
    "block must have a corresponding `tool_result` block in the next message."
)


@on_block(
    "tool_use",
    Stage.FIELDS,
    "tool-use-id-pattern",
    "{path}: String should match pattern '^[a-zA-Z0-9_-]+$'",
    "a call's id is empty or has characters other than letters, digits, `_` and `-`",
    "Replace them, in the call and in its result.",
)
def tool_use_id_pattern(block: JSON, below: str) -> Hits:
    return () if _is_id(block["id"]) else [{"path": "{block}.tool_use.id", "ids": [block["id"]]}]


@on_block(
    "tool_use",
    Stage.FIELDS,
    "tool-use-name-empty",
    "{path}: String should have at least 1 character",
    "a call in the history has no name",
    _KEEP_CALL,
)
def tool_use_name_empty(block: JSON, below: str) -> Hits:
    return () if block["name"] else [{"path": "{block}.tool_use.name"}]


@on_block(
    "tool_use",
    Stage.FIELDS,
    "tool-use-name-too-long",
    "{path}: String should have at most 200 characters",
    "a call in the history has a name of over 200 characters",
    _KEEP_CALL,
)
def tool_use_name_too_long(block: JSON, below: str) -> Hits:
    return [{"path": "{block}.tool_use.name"}] if len(block["name"]) > 200 else ()


@on_block(
    "tool_use",
    STAGE,
    "tool-use-in-user",
    "{path}: `tool_use` blocks can only be in `assistant` messages",
    "a tool call was sent back in a user message",
    "Append the model's reply with the role `assistant`.",
    roles=["user"],
    kind="pairing",
)
def tool_use_in_user(block: JSON, below: str) -> Hits:
    yield {"path": "{message}", "ids": [block["id"]]}


@on_block(
    "tool_result",
    STAGE,
    "tool-result-in-assistant",
    "{path}: `tool_result` blocks can only be in `user` messages",
    "a tool result was sent in an assistant message",
    "Send results in a message with the role `user`.",
    roles=["assistant"],
    kind="pairing",
)
def tool_result_in_assistant(block: JSON, below: str) -> Hits:
    yield {"path": "{message}", "ids": [block["tool_use_id"]]}


def ids_in(turn: Turn, kind: str, key: str) -> Iterator[tuple[int, str, JSON]]:
    """Blocks of one type, with their index and id. An id counts even if the rest of its block is malformed."""
    for j, block in enumerate(turn.sent):
        if block.get("type") == kind and type(block.get(key)) is str:
            yield j, block[key], block


def repeats(turn: Turn, kind: str, key: str) -> Iterator[Hit]:
    seen = set()
    for j, id, block in ids_in(turn, kind, key):
        if id in seen:
            yield _at_block(turn, j, id)
        if block.get("status") != "running":
            seen.add(id)


def _at_block(turn: Turn, j: int, id: str) -> Hit:
    return {"path": f"{turn.path}.content.{j}", "id": id, "ids": [id], "order": turn.index}


@on_conversation(
    f.OUT_OF_STEP,
    STAGE,
    "tool-use-id-duplicate",
    "{path}: `tool_use` ids must be unique",
    "the call {id} appears twice in one assistant turn",
    "Append each reply to the history once.",
    kind="pairing",
)
def tool_use_id_duplicate(c: Conversation) -> Hits:
    for turn in c.turns:
        if len(turn.calls) > 1 and turn.role == "assistant":
            yield from repeats(turn, "tool_use", "id")


@on_conversation(
    f.OUT_OF_STEP,
    STAGE,
    "tool-result-unexpected",
    "{path}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. Each `tool_result` block must have a "
    "corresponding `tool_use` block in the previous message.",
    "a result answers {id}, which is no call of the assistant turn before it",
    "Append the model's reply before its results, copy each call's id, and trim a call and its result together.",
    kind="pairing",
)
def tool_result_unexpected(c: Conversation) -> Hits:
    running: set[str] = set()
    calls: list[str] = []
    for turn in c.turns:
        if turn.role == "user" and turn.results and (turn.results != calls or c.features & f.RUNNING):
            expected = set(calls)
            for j, id, block in ids_in(turn, "tool_result", "tool_use_id"):
                if id not in expected and id not in running:
                    yield _at_block(turn, j, id) | _why_unexpected(c, turn, id)
                elif block.get("status") == "running":
                    running.add(id)
                else:
                    running.discard(id)
        calls = turn.calls


def _why_unexpected(c: Conversation, turn: Turn, id: str) -> Hit:
    if id.startswith(("srvtoolu_", "mcptoolu_")):
        return {
            "cause": f"your loop answered {id}, a call that the server runs itself",
            "fix": "Answer only `tool_use` blocks.",
        }
    if c.first_calls.get(id, turn.index) < turn.index:
        return {"cause": f"a result answers {id}, a call from an earlier turn"}
    if not turn.index or not c.turns[turn.index - 1].calls:
        return {"cause": f"a result answers {id}, but no assistant turn with that call comes before it"}
    return {}


@on_conversation(
    f.OUT_OF_STEP,
    STAGE,
    "tool-result-duplicate",
    "{path}: each tool_use must have a single result. Found multiple `tool_result` blocks with id: {id}",
    "the call {id} was answered twice",
    "Send exactly one tool_result per tool_use.",
    kind="pairing",
)
def tool_result_duplicate(c: Conversation) -> Hits:
    for turn in c.turns:
        if len(turn.results) > 1 and turn.role == "user":
            yield from repeats(turn, "tool_result", "tool_use_id")


def _leading_run(turn: Turn) -> int:
    return next((j for j, block in enumerate(turn.sent) if block.get("type") != "tool_result"), len(turn.sent))


def _unanswered(c: Conversation) -> Iterator[tuple[Turn, Turn | None, list[str]]]:
    """Assistant turns with calls that the next turn's leading results leave open, that next turn, and the ids."""
    for turn, answer in zip(c.turns, [*c.turns[1:], None], strict=False):
        if not turn.calls or turn.role != "assistant":
            continue
        if answer is None:
            if not c.resumes_by_token and not c.resumed and generates(c.options):
                yield turn, None, turn.calls
        elif answer.results != turn.calls or len(answer.sent) > len(answer.results):
            answered = set(answer.results[: _leading_run(answer)])
            if ids := [id for id in dict.fromkeys(turn.calls) if id not in answered]:
                yield turn, answer, ids


def _open_calls(turn: Turn, ids: list[str]) -> Hit:
    return {"path": turn.path, "ids": ids, "listed": ", ".join(ids), "order": turn.index}


@on_conversation(
    f.OUT_OF_STEP,
    STAGE,
    "tool-result-missing",
    _MISSING,
    "the model made {calls} and your loop answered {answered}",
    "Send one tool_result per tool_use, all in the next user message.",
    kind="pairing",
)
def tool_result_missing(c: Conversation) -> Hits:
    for turn, answer, ids in _unanswered(c):
        absent = set(ids).difference(answer.results if answer else ())
        if absent:
            made = len(set(turn.calls))
            counts = {"calls": count(made, "tool call"), "answered": made - len(absent) or "none"}
            yield _open_calls(answer or turn, ids) | counts


@on_conversation(
    f.OUT_OF_STEP,
    STAGE,
    "tool-result-not-first",
    _MISSING,
    "a block of type `{type}` comes before a tool_result",
    "Put all results first in the user turn, and anything else after them.",
    kind="pairing",
)
def tool_result_not_first(c: Conversation) -> Hits:
    for _, answer, ids in _unanswered(c):
        if answer and set(ids) <= set(answer.results):
            yield _open_calls(answer, ids) | {"type": answer.sent[_leading_run(answer)].get("type")}


@on_block(
    "tool_result",
    STAGE,
    "tool-result-error-empty",
    "{path}: content cannot be empty if `is_error` is true",
    "an error result has no content",
    "Say what failed; `str(error)` can be empty, `repr(error)` cannot.",
)
def tool_result_error_empty(block: JSON, below: str) -> Hits:
    return [_at_result(block)] if block.get("is_error") and not block.get("content") else ()


@on_block(
    "tool_result",
    STAGE,
    "tool-result-error-not-text",
    "{path}: all content must be type `text` if `is_error` is true",
    "an error result holds something other than text",
    "Send only text in an error result.",
)
def tool_result_error_not_text(block: JSON, below: str) -> Hits:
    return [_at_result(block)] if block.get("is_error") and not is_all_text(block) else ()


@on_block(
    "tool_result",
    STAGE,
    "tool-result-status-with-is-error",
    None,
    "a result has both `status` and `is_error`",
    'Send one of them: `status: "failed"` means `is_error: true`.',
)
def tool_result_status_with_is_error(block: JSON, below: str) -> Hits:
    return [_at_result(block)] if block.get("status") and block.get("is_error") is not None else ()


def _at_result(block: JSON) -> Hit:
    return {"path": "{block}.tool_result", "ids": [block["tool_use_id"]]}


def is_all_text(result: JSON) -> bool:
    content = result.get("content")
    return type(content) is not list or all(block["type"] == "text" for block in content)


@on_conversation(
    f.RUNNING | f.SETTINGS,
    STAGE,
    "tool-result-running-without-wait",
    None,
    "a result is `running`, which needs the `wait` tool and a direct call to a custom tool of this request",
    'Declare `{{"type": "wait_20261101", "name": "wait"}}`, or send the final result.',
)
def tool_result_running_without_wait(c: Conversation) -> Hits:
    can_wait = not is_custom(c.tools.get("wait", {}))
    names = {id: block.get("name") for turn in c.turns for _, id, block in ids_in(turn, "tool_use", "id")}
    from_code = {block["id"] for *_, block in c.having(f.PROGRAMMATIC)}
    for i, j, _, block in c.having(f.RUNNING):
        id = block["tool_use_id"]
        tool = c.tools.get(str(names.get(id)))
        if not can_wait or id in from_code or (id in names and (tool is None or not is_custom(tool))):
            yield {"path": c.path(i, j), "ids": [id], "order": c.place(i)[0]}


@on_conversation(
    f.TOOLSET,
    STAGE,
    "tool-result-toolset-name",
    None,
    "the result for {id} lacks its call's `toolset_name`",
    "Copy `toolset_name` from the call to its result.",
)
def tool_result_toolset_name(c: Conversation) -> Hits:
    calls = {block["id"] for *_, block in c.having(f.TOOLSET)}
    for turn in c.turns:
        for j, id, block in ids_in(turn, "tool_result", "tool_use_id"):
            if id in calls and not block.get("toolset_name"):
                yield _at_block(turn, j, id)
