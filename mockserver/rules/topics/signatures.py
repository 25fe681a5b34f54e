"""Thinking blocks that are sent back."""

from stopreason.protocol import seals
from stopreason.protocol.jsontext import JSON
from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation
from stopreason.rules.table import Hits, Stage, on_block, on_conversation

STAGE = Stage.THINKING
_UNTOUCHED = "Send thinking blocks back exactly as they came, or leave them out."


@on_block(
    "thinking redacted_thinking",
    Stage.CONTENT,
    "thinking-in-user",
    "{path}: thinking blocks may only be in `assistant` messages",
    "a thinking block is in a user message",
    "Append the model's reply with the role `assistant`.",
    roles=["user"],
)
def thinking_in_user(block: JSON, below: str) -> Hits:
    yield {"path": "{message}.content"}


@on_block(
    "thinking",
    STAGE,
    "thinking-block-empty",
    "{path}: each thinking block must contain thinking",
    "a thinking block has neither text nor a signature",
    "When reading a stream, apply `thinking_delta` and `signature_delta` too.",
    roles=["assistant"],
)
def thinking_block_empty(block: JSON, below: str) -> Hits:
    return () if block["thinking"] or block["signature"] else [{"path": "{block}.thinking"}]


@on_block(
    "thinking",
    STAGE,
    "thinking-signature-invalid",
    "{path}: Invalid `signature` in `thinking` block",
    "a thinking block's signature is altered, cut, empty or invented",
    _UNTOUCHED,
    roles=["assistant"],
)
def thinking_signature_invalid(block: JSON, below: str) -> Hits:
    signature = block["signature"]
    if (signature or block["thinking"]) and not seals.is_genuine(signature, seals.SIGNATURE):
        yield {"opaque": signature}


@on_block(
    "redacted_thinking",
    STAGE,
    "redacted-thinking-invalid",
    "{path}: Invalid `data` in `redacted_thinking` block",
    "the data of a redacted thinking block is altered or invented",
    _UNTOUCHED,
    roles=["assistant"],
)
def redacted_thinking_invalid(block: JSON, below: str) -> Hits:
    if not seals.is_genuine(block["data"], seals.REDACTED):
        yield {"opaque": block["data"]}


def _sealed(block: JSON) -> str:
    text: str = block["signature" if block["type"] == "thinking" else "data"]
    return text


@on_conversation(
    f.MANY_THOUGHTS,
    STAGE,
    "thinking-blocks-modified",
    "{path}: `thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified. These "
    "blocks must remain as they were in the original response.",
    "one assistant message repeats a thinking block, or joins the blocks of two replies",
    "Keep each reply as a message of its own, once.",
)
def thinking_blocks_modified(c: Conversation) -> Hits:
    seen: set[tuple[int, str]] = set()
    replies: dict[int, int] = {}  # for each message, the reply that its latest block came from
    for i, j, _, block in c.having(f.THINKING):
        text = _sealed(block)
        seal = seals.read(text)
        is_joined = seal and replies.get(i, seal.response) != seal.response and not seal.continues
        if is_joined or (text and (i, text) in seen):
            yield {"path": c.path(i, j), "opaque": text}
        seen.add((i, text))
        if seal:
            replies[i] = seal.response


@on_conversation(
    f.THINKING | f.BINDS_THINKING,
    STAGE,
    "thinking-prefix-changed",
    "{path}: Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the "
    'block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".',
    "{what} changed after a thinking block was produced",
    "Only append to the conversation, or remove the thinking blocks that follow the change.",
)
def thinking_prefix_changed(c: Conversation) -> Hits:
    if c.features & f.COMPACTION:
        return  # a summary replaces the prefix by design
    model, system, tools = seals.settings_prints(c.request.settings)
    before_turn, history, start = [], 0, 0
    for message in c.messages:
        before_turn.append(start)
        history = seals.extend_history(history, message)
        if message.role != "assistant":
            start = history
    for i, j, _, block in c.having(f.THINKING):
        seal = seals.read(text := _sealed(block))
        if not seal or not seal.bound or seal.model != model:
            continue
        if (seal.system, seal.tools, seal.history) != (system, tools, before_turn[i]):
            what = "`system`" if seal.system != system else "`tools`" if seal.tools != tools else "the history"
            yield {"path": c.path(i, j), "what": what, "opaque": text}
