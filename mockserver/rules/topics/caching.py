"""Cache markers."""

from stopreason.protocol.jsontext import JSON
from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation, blocks_of
from stopreason.rules.options import lifetime
from stopreason.rules.table import Hits, Stage, on_block, on_conversation

STAGE = Stage.CACHING
_TOO_MANY = ("the request has {n} cache markers", "Remove the markers from earlier messages when you add a new one.")


def _message_marks(c: Conversation) -> list[tuple[int, int, str, JSON]]:
    """Markers on a thread's stored messages no longer count."""
    return [mark for mark in c.having(f.CACHE) if mark[0] >= c.stored]


def _over_four(c: Conversation) -> Hits:
    total = len(c.options.marks) + len(_message_marks(c)) + ("cache_control" in c.options.fields)
    return [{"n": total, "details": {"unsupported": ["cache_control"]}}] if total > 4 else ()


@on_conversation(
    f.CACHE,
    STAGE,
    "cache-too-many-breakpoints",
    "A maximum of 4 blocks with cache_control may be provided. Found {n}.",
    *_TOO_MANY,
)
def cache_too_many_breakpoints(c: Conversation) -> Hits:
    return () if "thread" in c.options.fields else _over_four(c)


@on_conversation(
    f.CACHE,
    STAGE,
    "thread-too-many-breakpoints",
    "thread: a maximum of 4 blocks with cache_control may be provided when `thread` is set. Found {n}.",
    *_TOO_MANY,
    code="thread_unsupported_request",
)
def thread_too_many_breakpoints(c: Conversation) -> Hits:
    return _over_four(c) if "thread" in c.options.fields else ()


def _automatic_target(c: Conversation) -> tuple[int, int, str | None] | None:
    """The block that a top-level marker lands on, and the lifetime of its own marker."""
    if "cache_control" not in c.options.fields or len(c.messages) <= c.stored:
        return None
    i = len(c.messages) - 1
    j = len(blocks_of(c.messages[i])) - 1
    own = next((lifetime(mark[3]) for mark in c.having(f.CACHE) if mark[:3] == (i, j, "")), None)
    return (i, j, own) if j >= 0 else None


@on_conversation(
    f.CACHE_HOUR,
    STAGE,
    "cache-top-level-ttl-mismatch",
    "Top-level cache_control has ttl='{top}' but the target block already has cache_control with ttl='{own}'. When "
    "both are specified on the same block, they must have matching TTLs.",
    "the top-level marker and the last block's marker differ in lifetime",
    "Keep one of the two.",
)
def cache_top_level_ttl_mismatch(c: Conversation) -> Hits:
    if (target := _automatic_target(c)) and target[2] not in (None, top := lifetime(c.options.fields)):
        yield {"top": top, "own": target[2]}


@on_conversation(
    f.CACHE_HOUR,
    STAGE,
    "cache-ttl-order",
    "{path}: a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block. Note that blocks "
    "are processed in the following order: `tools`, `system`, `messages`.",
    "a one-hour marker follows a five-minute one; a marker without `ttl` lasts five minutes",
    "Put the one-hour markers first.",
)
def cache_ttl_order(c: Conversation) -> Hits:
    marks = [(i, j, lifetime(block)) for i, j, below, block in _message_marks(c) if not below]
    if (target := _automatic_target(c)) and not target[2]:
        marks.append((target[0], target[1], lifetime(c.options.fields)))
    lifetimes = [mark[-1] for mark in (*c.options.marks, *marks)]
    if "5m" in lifetimes and "1h" in lifetimes[(short := lifetimes.index("5m")) :]:
        paths = [path for path, _ in c.options.marks] + [c.path(i, j) for i, j, _ in marks]
        yield {"path": f"{paths[lifetimes.index('1h', short)]}.cache_control.ttl"}


@on_block(
    "tool_result",
    STAGE,
    "cache-inside-tool-result",
    "{path}: cache_control may not be specified within `tool_result.content`. Instead, place it directly on "
    "`tool_result`",
    "one tool result carries two or more cache markers",
    "Keep only the marker on the result itself.",
)
def cache_inside_tool_result(block: JSON, below: str) -> Hits:
    if type(content := block.get("content")) is not list:
        return ()
    marked = [k for k, inner in enumerate(content) if inner.get("cache_control")]
    is_crowded = len(marked) + bool(block.get("cache_control")) > 1
    return [{"path": f"{{block}}.tool_result.content.{marked[0]}.cache_control"}] if is_crowded else ()
