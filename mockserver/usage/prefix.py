"""A request as the cache sees it: a row of parts, each with a key for the prefix that ends there.

The row is: the model, each tool, the options that `system` depends on, each system block, the options that the
messages depend on, and each block of each message. A change to one part changes the key of all that follow.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, compress
from typing import Any

import msgspec

from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.request import Message, Request, Settings
from stopreason.usage.estimator import THINKING_BLOCKS
from stopreason.usage.prompt import (
    CITATIONS,
    IMAGE,
    REPLY_OPENING,
    block_counts,
    citations_tokens,
    is_web_tool,
    member,
    nested_blocks,
    output_format,
    system_blocks,
)
from stopreason.usage.tokens import head_of

FIVE_MINUTES, ONE_HOUR = 300, 3600
LOOK_BACK = 20

_OPTIONS = "options"
_RUNS = ("tool_use", "tool_result")  # consecutive blocks of one of these types are one step of the look-back
_SHOWN_AS_WRITTEN = frozenset({"input", "input_schema", "input_examples", "schema"})
_DEFAULTS = {
    "type": "custom",
    "caller": {"type": "direct"},
    "citations": [],
    "content": [],
    "defer_loading": False,
    "disable_parallel_tool_use": False,
    "is_error": False,
    "strict": False,
}


def canonical(value: Any) -> Any:
    """One spelling for all that give the same prompt. Key order is kept only where the model sees the JSON."""
    if type(value) is list:
        return [canonical(item) for item in value]
    if type(value) is not dict:
        return value
    fields = {}
    for key in sorted(value):
        field = value[key]
        if key == "content" and type(field) is str:
            field = [{"text": field, "type": "text"}] if field else []
        if field is not None and key != "cache_control" and field != _DEFAULTS.get(key):
            fields[key] = field if type(field) is str or key in _SHOWN_AS_WRITTEN else canonical(field)
    return fields


def _lifetime(marker: Any) -> int:
    return 0 if not marker else ONE_HOUR if member(marker, "ttl") == "1h" else FIVE_MINUTES


def _marks(blocks: list[JSON]) -> list[tuple[int, int]]:
    """Index and lifetime of each marked block. A marker inside a result counts for the whole result."""
    return [
        (index, lifetime)
        for index, block in enumerate(blocks)
        if (lifetime := max(_lifetime(inner.get("cache_control")) for inner in nested_blocks(block)))
    ]


class _Digest(msgspec.Struct, gc=False):
    """Of one message. Its blocks are hashed only when some request needs them."""

    marks: list[tuple[int, int]]
    blocks: list[int] | None = None
    kinds: list[Any] = []
    whole: int = 0


_UNMARKED = _Digest([], None, [])


def _scan(message: Message) -> _Digest:
    marks = b'"cache_control"' in message.raw and _marks(message.blocks)
    digest = message.digest = _Digest(marks) if marks else _UNMARKED
    return digest


def _digest(message: Message) -> _Digest:
    marks = (message.digest or _scan(message)).marks
    blocks = [hash((message.role, encode(canonical(block)))) for block in message.blocks]
    kinds = [block.get("type") for block in message.blocks]
    digest = message.digest = _Digest(marks, blocks, kinds, hash(tuple(blocks)))
    return digest


def has_marker(request: Request) -> bool:
    settings = request.settings
    marked: bool | None = settings.memo.get(has_marker)
    if marked is None:
        marked = settings.memo[has_marker] = b'"cache_control"' in settings.raw and bool(
            settings.data.get("cache_control") or _marks(settings.tools + system_blocks(settings))
        )
    if marked:
        return True
    for message in request.messages:  # noqa: SIM110 (`any` takes twice as long, and this runs for every request)
        if (message.digest or _scan(message)).marks:
            return True
    return False


class Preamble:
    """The parts before the messages, in canonical form. `tools` and `system` are keyed by index in the request."""

    def __init__(self, settings: Settings) -> None:
        data, head, system = settings.data, head_of(settings), system_blocks(settings)
        self.model = settings.model.id
        self.tools = {index: canonical(settings.tools[index]) for index in head.tools}
        self.system = {index: canonical(system[index]) for index in head.system}
        self.system_options: JSON = {
            "speed": data.get("speed") or "standard",
            "web tools": canonical([tool for tool in settings.tools if is_web_tool(tool)]),
            "output_config.format": canonical(output_format(settings)),
        }
        self.message_options: JSON = {"tool_choice": canonical(data.get("tool_choice") or {"type": "auto"})}
        thinking = {"type": "adaptive" if settings.model.thinking_default else "disabled"}
        if type(data.get("thinking")) is dict:
            thinking = {key: data["thinking"].get(key) for key in ("type", "budget_tokens")}
        if settings.model.version >= 5.5:
            self.system_options["thinking"] = canonical(thinking)
        else:
            self.message_options["thinking"] = canonical(thinking)
            self.message_options["output_config.effort"] = member(data.get("output_config"), "effort") or "high"
        parts = [self.model, *self.tools.values(), self.system_options, *self.system.values(), self.message_options]
        self.digests = [hash(encode(part)) for part in parts]
        self.identity = hash(tuple(self.digests))
        self.tokens = [0, *head.tools.values(), head.before_system, *head.system.values(), head.before_messages]
        self.kinds = [_OPTIONS, *["tool"] * len(self.tools), _OPTIONS, *["text"] * len(self.system), _OPTIONS]
        self.system_start = 1 + len(self.tools)  # the position of `system_options`
        # A marker on something that is not shown there counts for the part before it.
        self.marks = {bisect_right(list(self.tools), index): lifetime for index, lifetime in _marks(settings.tools)}
        for index, lifetime in _marks(system):
            self.marks[self.system_start + bisect_right(list(self.system), index)] = lifetime
        self.outline: int | None = None  # worked out only to explain a miss


class Prefixes:
    """All lists but `turns` have one item for each part. `marks` maps a position to its lifetime in seconds."""

    def __init__(self, request: Request, number: int) -> None:
        settings = request.settings
        head = head_of(settings)
        preamble: Preamble = settings.memo.get(Preamble) or settings.memo.setdefault(Preamble, Preamble(settings))
        self.request, self.number, self.preamble = request, number, preamble
        counts, self.holds = block_counts(request, head)
        self.start = len(preamble.digests)  # the position of the first block of the messages
        self.digests, self.kinds, self.marks = preamble.digests.copy(), preamble.kinds.copy(), preamble.marks.copy()
        self.turns: list[int] = []  # a hash for each message
        for message in request.messages:
            digest = message.digest
            if digest is None or digest.blocks is None:
                digest = _digest(message)
            for index, lifetime in digest.marks:
                self.marks[len(self.digests) + index] = lifetime
            self.digests += digest.blocks
            self.kinds += digest.kinds
            self.turns.append(digest.whole)
        self._shown: list[int] | None = None
        if 0 in counts:
            self._leave_out_dropped(counts)
            counts = list(filter(None, counts))
        tokens = preamble.tokens + counts
        tokens[preamble.system_start] += citations_tokens(head, self.holds)
        self.digests[preamble.system_start] += self.holds & CITATIONS
        self.digests[self.start - 1] += self.holds & IMAGE
        self.keys = list(accumulate(self.digests, lambda key, digest: hash((key, digest))))
        self.ends = list(accumulate(tokens))
        self.total = self.ends[-1] + REPLY_OPENING
        if lifetime := _lifetime(settings.data.get("cache_control")):
            self.marks.setdefault(self._last_cacheable(), lifetime)
        # The marks that take effect, in order.
        self.breakpoints = sorted(at for at in self.marks if self.ends[at] >= settings.model.min_cache)

    def _leave_out_dropped(self, counts: list[int]) -> None:
        shown = self._shown = [*range(self.start), *compress(range(self.start, len(self.digests)), counts)]
        self.digests = [self.digests[at] for at in shown]
        self.kinds = [self.kinds[at] for at in shown]
        self.marks = {bisect_right(shown, at) - 1: lifetime for at, lifetime in self.marks.items()}

    def _last_cacheable(self) -> int:
        positions = range(len(self.kinds) - 1, 0, -1)
        return next((at for at in positions if self.kinds[at] not in (*THINKING_BLOCKS, _OPTIONS)), 0)

    def look_back(self, mark: int) -> Iterator[int]:
        """The positions at which a marker looks for an entry, nearest first."""
        steps, later = 0, None
        for position in range(mark, 0, -1):
            kind = self.kinds[position]
            if kind != _OPTIONS and not (kind == later and kind in _RUNS):
                steps += 1
            if steps > LOOK_BACK:
                return
            later = kind
            yield position

    def block_at(self, position: int) -> tuple[int, int]:
        """Indexes of the message and of the block in it, for a position from `start` on."""
        index = (self._shown[position] if self._shown else position) - self.start
        starts = [0, *accumulate(len(message.blocks) for message in self.request.messages)]
        message = bisect_right(starts, index) - 1
        return message, index - starts[message]

    def path(self, position: int) -> str:
        preamble = self.preamble
        if position >= self.start:
            return "messages[{}].content[{}]".format(*self.block_at(position))
        paths = ["tools", *[f"tools[{index}]" for index in preamble.tools], "tools"]
        return [*paths, *[f"system[{index}]" for index in preamble.system], "system"][position]
