"""Roles, system messages and empty content."""

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import MAX_MESSAGES
from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation, Turn, blocks_of, is_directive
from stopreason.rules.options import Options, on_new_version
from stopreason.rules.table import ROLES, Hits, Stage, on_block, on_conversation, on_settings, row

STAGE = Stage.CONTENT
_DIRECTIVE = "the directive-only form (content: [] with output_config) is accepted at any position"
_PLACE_SYSTEM = "Put a system message straight after a user turn."
_LEAVE_OUT = "Leave the empty block out."
_CHANGES = ("tool_addition", "tool_removal")

row(
    STAGE,
    "role-unknown",
    'messages: Unexpected role "{role}". Allowed roles are "user", "assistant" or "system"',
    "a message has the role `{role}`",
    "Use `user` or `assistant`; tool results are `tool_result` blocks in a user message.",
)


@on_conversation(
    f.NO_MESSAGES,
    STAGE,
    "messages-empty",
    "messages: at least one message is required",
    "the request has no messages",
    "Keep at least the last user message when trimming.",
)
def messages_empty(c: Conversation) -> Hits:
    if c.options.sent.get("messages") == []:
        yield {"path": "messages"}


@on_conversation(f.LARGE, STAGE, "messages-too-many", None, "there are over 100,000 messages", "Shorten the history.")
def messages_too_many(c: Conversation) -> Hits:
    if len(c.messages) > MAX_MESSAGES:
        yield {"path": "messages"}


@on_conversation(
    f.SYSTEM_ROLE,
    STAGE,
    "system-role-empty",
    "{path}: system content must contain at least one block",
    "a system message is empty",
    "Leave it out.",
)
def system_role_empty(c: Conversation) -> Hits:
    for i, message in c.system_messages():
        if not blocks_of(message) and not is_directive(message):
            yield {"path": f"messages.{i}"}


@on_conversation(
    f.SYSTEM_ROLE,
    STAGE,
    "system-role-block-type",
    "{path}: role 'system' supports text, tool_addition, and tool_removal blocks only",
    "a system message holds a block that is neither text nor a tool change",
    "Move the block to a user message.",
)
def system_role_block_type(c: Conversation) -> Hits:
    for i, message in c.system_messages():
        if any(block["type"] not in ("text", "", *_CHANGES) for block in blocks_of(message)):
            yield {"path": f"messages.{i}"}


@on_conversation(
    f.SYSTEM_ROLE,
    STAGE,
    "system-role-first",
    f"{{path}}: use the top-level 'system' parameter for the initial system prompt; {_DIRECTIVE}",
    "the system prompt was sent as the first message",
    "Send it in the `system` field.",
)
def system_role_first(c: Conversation) -> Hits:
    if c.turns and c.turns[0].role == "system":
        yield {"path": f"messages.{c.turns[0].first}"}


@on_conversation(
    f.SYSTEM_ROLE,
    STAGE,
    "system-role-after-assistant",
    "{path}: role 'system' must follow a 'user' message or an 'assistant' message ending in a server tool result; "
    + _DIRECTIVE,
    "a system message follows an assistant message",
    _PLACE_SYSTEM,
)
def system_role_after_assistant(c: Conversation) -> Hits:
    for before, turn in zip(c.turns, c.turns[1:], strict=False):
        if (before.role, turn.role) == ("assistant", "system") and not _ends_in_server_result(before):
            yield {"path": f"messages.{turn.first}"}


def _ends_in_server_result(turn: Turn) -> bool:
    """A compaction block counts: it stands for the conversation so far."""
    return bool(turn.blocks) and turn.blocks[-1]["type"].endswith(("_tool_result", "compaction"))


@on_conversation(
    f.SYSTEM_ROLE,
    STAGE,
    "system-role-before-user",
    f"{{path}}: role 'system' must precede an 'assistant' message or end the array; {_DIRECTIVE}",
    "a user message follows a system message",
    "Put the system message after the user's.",
)
def system_role_before_user(c: Conversation) -> Hits:
    for turn, after in zip(c.turns[1:], c.turns[2:], strict=False):
        if (turn.role, after.role) == ("system", "user"):
            yield {"path": f"messages.{after.first - 1}"}


@on_conversation(
    f.SYSTEM_ROLE,
    STAGE,
    "system-role-blank-text",
    "{path}: system text blocks must contain non-whitespace text",
    "a system message has blank text",
    _LEAVE_OUT,
)
def system_role_blank_text(c: Conversation) -> Hits:
    for i, message in c.system_messages():
        if any(block["type"] == "text" and not block["text"].strip() for block in blocks_of(message)):
            yield {"path": f"messages.{i}"}


@on_conversation(
    f.SYSTEM_ROLE,
    STAGE,
    "system-role-unsupported",
    "role 'system' is not supported on this model",
    "`{model}` takes no system messages",
    "Use the `system` field, or a newer model.",
)
def system_role_unsupported(c: Conversation) -> Hits:
    if not c.options.model.system_role:
        yield {"model": c.options.model.id}


@on_block(
    " ".join(_CHANGES),
    STAGE,
    "tool-change-outside-system",
    "{path}: `{type}` blocks can only be in `system` messages",
    "a tool change is outside a system message",
    "Send it in a message with the role `system`.",
    roles=ROLES[:2],
)
def tool_change_outside_system(block: JSON, below: str) -> Hits:
    yield {"path": "{message}", "type": block["type"]}


@on_conversation(
    f.BLANK,
    STAGE,
    "user-content-empty",
    "{path}: user messages must have non-empty content",
    "a user turn is empty",
    "Send a user message only when there is something to put in it.",
)
def user_content_empty(c: Conversation) -> Hits:
    for turn in c.turns:
        if turn.role == "user" and not turn.blocks:
            hit = {"path": f"messages.{turn.first}"}
            if turn.index and (calls := c.turns[turn.index - 1].calls):
                cause = "the user turn that should hold the tool results is empty"
                yield {**hit, "kind": "pairing", "ids": calls, "cause": cause, "fix": "Answer every tool_use."}
            else:
                yield hit


@on_block(
    "text",
    STAGE,
    "cache-on-empty-text",
    "{path}: cache_control cannot be set for empty text blocks",
    "an empty text block has a cache marker",
    _LEAVE_OUT,
)
def cache_on_empty_text(block: JSON, below: str) -> Hits:
    return [{"path": "{block}.text"}] if not block["text"] and block.get("cache_control") else ()


@on_settings("cache-on-empty-text")
def cache_on_empty_system_text(o: Options) -> Hits:
    for j, block in enumerate(o.system_blocks):
        if not block["text"] and block.get("cache_control"):
            yield {"path": f"system.{j}"}


@on_block(
    "text",
    STAGE,
    "text-empty",
    "messages: text content blocks must be non-empty",
    "a text block is empty",
    _LEAVE_OUT,
    roles=ROLES[:2],
)
def text_empty(block: JSON, below: str) -> Hits:
    return () if block["text"] or below else [{"path": "messages"}]


@on_conversation(
    f.BLANK,
    STAGE,
    "text-whitespace",
    "messages: text content blocks must contain non-whitespace text",
    "turn {turn} holds only whitespace",
    "Leave the blank message out.",
)
def text_whitespace(c: Conversation) -> Hits:
    for turn in c.turns:
        if turn.role != "system" and _only_whitespace(turn.blocks):
            yield {"path": "messages", "turn": turn.index}


def _only_whitespace(blocks: list[JSON]) -> bool:
    return all(block["type"] == "text" for block in blocks) and "".join(block["text"] for block in blocks).isspace()


@on_settings(
    STAGE,
    "system-text-empty",
    "system: text content blocks must be non-empty",
    "a block of `system` is empty",
    _LEAVE_OUT,
)
def system_text_empty(o: Options) -> Hits:
    if any(not block["text"] for block in o.system_blocks):
        yield {"path": "system"}


@on_settings(
    STAGE,
    "system-text-whitespace",
    "system: text content blocks must contain non-whitespace text",
    "`system` holds only whitespace",
    "Leave `system` out.",
)
def system_text_whitespace(o: Options) -> Hits:
    if _only_whitespace(o.system_blocks):
        yield {"path": "system"}


@on_block(
    "text",
    STAGE,
    "citations-in-user",
    None,
    "text in a user message has citations, which version 2026-10-21 refuses",
    "Drop `citations` when quoting a reply in a user message.",
    roles=["user"],
    applies=on_new_version,
)
def citations_in_user(block: JSON, below: str) -> Hits:
    is_judged = block.get("citations") and (not below or "search_result" in below)
    return [{"path": "{block}.text.citations"}] if is_judged else ()
