"""Threads, resumption and context management. Rows without a check need stored state, so the engine decides them."""

from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation
from stopreason.rules.options import Options
from stopreason.rules.table import Hits, Stage, on_conversation, on_settings, row

STAGE = Stage.THREADS
_CLEAR_THINKING = "clear_thinking_20251015"

row(
    STAGE,
    "thread-not-found",
    "No thread state was found for the requested `previous_message_id`. Replay the full conversation with "
    '`thread: {{"type": "create"}}`.',
    "the reply to continue from is unknown, has expired or cannot be continued",
    "Send the whole conversation as a new thread.",
    status=404,
    code="thread_not_found",
)
row(
    STAGE,
    "thread-already-continued",
    "The requested `previous_message_id` has already been continued. Each response `id` may be continued at most "
    "once; continue from the Thread's most recent response `id`.",
    "the same reply was continued twice",
    "Continue from the latest reply's id.",
    code="thread_already_continued",
)
row(
    STAGE,
    "thread-continue-in-flight",
    "Another request is already continuing the requested `previous_message_id`.",
    "two requests continue the same reply at once",
    "Wait for the first, and continue from its reply.",
    code="thread_continue_in_flight",
)
row(
    STAGE,
    "thread-fingerprint-mismatch",
    "`{field}` differs from the request that created this Thread.",
    "`{field}` changed in the middle of a thread",
    "Send the same `{field}` every time, or create a new thread.",
    code="thread_fingerprint_mismatch",
)
row(
    STAGE,
    "thread-bad-continuation",
    None,
    "a continue repeats the previous reply, or sends a user message while the turn is paused",
    "Send only the new messages, and `messages: []` after `pause_turn`.",
)
row(
    STAGE,
    "resumption-rejected",
    None,
    "the resumption token does not fit this request",
    "Repeat the request with the reply's content appended and its token, and change nothing else.",
    code="resumption_token_invalid",
)


@on_settings(
    STAGE,
    "thread-create-only-field",
    None,
    "a continue sends `system` or `tools`, or lacks `previous_message_id`",
    "Send `system` and `tools` only when creating the thread, and the last reply's id when continuing it.",
)
def thread_create_only_field(o: Options) -> Hits:
    if o.continues_thread:
        for name in ("system", "tools"):
            if name in o.sent:
                yield {"path": name, "cause": f"`{name}` may be sent only when a thread is created"}
        if not o.part("thread").get("previous_message_id"):
            yield {"path": "thread.continue.previous_message_id", "cause": "a continue must name the previous reply"}


@on_settings(
    STAGE,
    "thread-unsupported-feature",
    None,
    "`{feature}` cannot be used with `thread`",
    "Send the request without `thread`.",
    code="thread_unsupported_request",
)
def thread_unsupported_feature(o: Options) -> Hits:
    if "thread" not in o.fields:
        return
    keeps_all = ("all", {"type": "all"})
    used = {
        "compaction": "compaction" in o.fields,
        "context_management": any(e["type"] != _CLEAR_THINKING or e.get("keep") not in keeps_all for e in o.edits),
        o.endpoint: o.endpoint != "messages",
    }
    if names := [name for name, is_used in used.items() if is_used]:
        yield {"path": "thread", "feature": names[0], "details": {"unsupported": names}}


@on_settings(
    STAGE,
    "clear-thinking-needs-thinking",
    f"`{_CLEAR_THINKING}` strategy requires `thinking` to be enabled or adaptive",
    "an edit clears thinking, but thinking is off",
    "Turn thinking on, or drop the edit.",
)
def clear_thinking_needs_thinking(o: Options) -> Hits:
    off_by_default = o.model.between() and not o.model.thinking_default and "thinking" not in o.sent
    if (o.thinking == "disabled" or off_by_default) and any(edit["type"] == _CLEAR_THINKING for edit in o.edits):
        yield {}


@on_settings(
    STAGE,
    "context-edit-invalid",
    None,
    f"`{_CLEAR_THINKING}` is not the first edit, or a compaction trigger is under 50,000 tokens",
    "List the edit that clears thinking first, and compact at 50,000 tokens or more.",
)
def context_edit_invalid(o: Options) -> Hits:
    for index, edit in enumerate(o.edits):
        path = f"context_management.edits.{index}"
        if index and edit["type"] == _CLEAR_THINKING:
            yield {"path": path, "cause": f"`{_CLEAR_THINKING}` must be the first edit"}
        if edit["type"] == "compact_20260112" and edit.get("trigger") and edit["trigger"]["value"] < 50_000:
            yield {"path": path, "cause": "a compaction trigger must be at least 50,000 tokens"}


@on_conversation(
    f.ASKS_COMPACTION,
    STAGE,
    "compaction-rejected",
    None,
    "the conversation cannot be compacted now, or a signed compaction block is misplaced or repeated",
    "Use one kind of compaction, and send its block first, in place of the messages that it sums up.",
)
def compaction_impossible(c: Conversation) -> Hits:
    turns = [turn for turn in c.turns if turn.blocks and turn.role != "system"]
    if c.options.edits:
        yield {"path": "compaction", "cause": "`compaction` cannot be sent with `context_management`"}
    elif not turns:
        yield {"path": "compaction", "code": "compaction_nothing_to_summarize", "cause": "there is nothing to sum up"}
    elif turns[-1].calls or turns[-1].blocks[-1]["type"].endswith("tool_use"):
        yield {"path": "compaction", "code": "compaction_incomplete_turn", "cause": "the last turn has an open call"}


@on_conversation(f.COMPACTION, "compaction-rejected")
def compaction_block_misplaced(c: Conversation) -> Hits:
    # Only a summary made on demand is signed. One made by threshold stays where it fell in the history.
    signed = [(i, j) for i, j, _, block in c.having(f.COMPACTION) if block.get("signature") and block.get("content")]
    if c.options.edits or not signed:
        return
    if len(signed) > 1:
        cause = "the history holds more than one compaction block"
        yield {"path": c.path(*signed[1]), "code": "compaction_block_ambiguous", "cause": cause}
    elif c.place(*signed[0]) != (0, 0):
        cause = "messages that the compaction block sums up still come before it"
        yield {"path": c.path(*signed[0]), "code": "compaction_block_misplaced", "cause": cause}
