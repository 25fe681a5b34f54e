"""Finds the earlier request whose cache a prompt was meant to read, and says what changed since.

A request names no conversation, so the link is inferred. Without good evidence there is none: a sub-agent or a new
question that starts its own cache has missed nothing.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from math import ceil
from typing import Any

import msgspec

from stopreason.protocol.content import text_of
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.request import Message
from stopreason.usage.estimator import THINKING_BLOCKS
from stopreason.usage.prefix import Preamble, Prefixes, canonical
from stopreason.usage.prompt import CITATIONS, IMAGE
lazy from stopreason.protocol.redaction import Redactor  # misses are rare, and its patterns are slow to compile

_VOLATILE = re.compile(
    rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a UUID
    rb"|\d(?:\d{3}-\d\d-\d\d|\d?:\d\d(?::\d\d)?|\d{9,})(?:\.\d+)?"  # a date, a time of day, a Unix time
)
_ALIKE = 0.8  # the share of the shorter text that an edit leaves alone
_EXCERPT = 24


def find_change(new: Prefixes, hit: int, recent: Sequence[Prefixes]) -> tuple[str, JSON] | None:
    """The change in words and as a `cache_miss_reason`. `hit` is the position that `new` read up to."""
    if not any(old.breakpoints and old.ends[old.breakpoints[-1]] > new.ends[hit] for old in recent):
        return None
    if old := _turn_before(new, recent):
        wanted = old.breakpoints
    elif old := next((old for old in reversed(recent) if _is_same_agent(old, new)), None):
        shared = old.start + _common(old.digests[old.start :], new.digests[new.start :])
        wanted = [position for position in old.breakpoints if position < shared]
    else:
        return None
    changed = _common(old.digests, new.digests)
    # A hit past the change means that this variant has a cache of its own.
    if not wanted or changed > wanted[-1] or (hit and hit >= changed):
        return None
    if changed >= len(new.kinds) or new.kinds[changed] == "compaction":
        return None
    kind, words = _describe(old, new, changed)
    if kind == "unavailable":
        return words, {"type": kind}
    return words, {"type": kind, "cache_missed_input_tokens": old.ends[wanted[-1]] - new.ends[hit]}


def _common(first: Sequence[Any], second: Sequence[Any]) -> int:
    """How many leading items are equal."""
    lengths = range(1, min(len(first), len(second)) + 1)
    return bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])


def _turn_before(new: Prefixes, recent: Sequence[Prefixes]) -> Prefixes | None:
    """The latest request of the same conversation."""
    messages = new.request.messages
    last_reply = next((at for at in reversed(range(len(messages))) if messages[at].role == "assistant"), 0)
    if not last_reply:
        return None
    extended = max(
        (old for old in recent if 0 < len(old.turns) <= last_reply and old.turns == new.turns[: len(old.turns)]),
        key=lambda old: (len(old.turns), old.preamble.identity == new.preamble.identity, old.number),
        default=None,
    )
    if extended and len(extended.turns) == last_reply:
        return extended
    places = {turn: index for index, turn in enumerate(new.turns)}
    for old in reversed(recent):
        if old is extended or _is_edited(old, new, places, last_reply):
            return old
    return None


def _is_edited(old: Prefixes, new: Prefixes, places: dict[int, int], last_reply: int) -> bool:
    """Whether `new` is `old`'s history with something changed or trimmed, and not a branch from it."""
    before, after = old.request.messages, new.request.messages
    last, split = len(before) - 1, _common(old.turns, new.turns)
    if split > last or split == len(after):
        return False
    # Tool ids are unique, so a message that has one proves the link.
    for index in range(max(split, last - 1), last + 1):
        if (before[index].calls or before[index].results) and places.get(old.turns[index], -1) >= split:
            return True
    if old.preamble.identity != new.preamble.identity or before[last].role == "assistant":
        return False
    place = places.get(old.turns[last], -1)
    if split <= place < last_reply:
        return True
    return (place >= split or split == last < last_reply) and _is_reworded(before[split], after[split])


def _is_reworded(old: Message, new: Message) -> bool:
    if old.results:
        return old.results == new.results
    return old.role == new.role and _is_alike(text_of(old.blocks), text_of(new.blocks))


def _is_same_agent(old: Prefixes, new: Prefixes) -> bool:
    """The same instructions but for accidents, or nearly the same and about the same opening message."""
    before, after = old.preamble, new.preamble
    is_same_opening = old.digests[old.start : old.start + 1] == new.digests[new.start : new.start + 1]
    if before.identity == after.identity:
        return is_same_opening
    if not is_same_opening:
        return before.model == after.model and _outline(before) == _outline(after)
    systems = text_of(list(before.system.values())), text_of(list(after.system.values()))
    if any(systems):
        return _is_alike(*systems)
    names = _names(before), _names(after)
    return names[0] == names[1] or any(name in names[1] for name in names[0])


def _outline(preamble: Preamble) -> int:
    """A hash of the tools and the system prompt that is blind to order, times and UUIDs."""
    if preamble.outline is None:
        tools = sorted(msgspec.json.encode(tool, order="sorted") for tool in preamble.tools.values())
        preamble.outline = hash(_VOLATILE.sub(b"", b"".join([*tools, encode(list(preamble.system.values()))])))
    return preamble.outline


def _names(preamble: Preamble) -> list[str]:
    return [str(tool.get("name")) for tool in preamble.tools.values()]


def _is_alike(first: str, second: str) -> bool:
    needed = ceil(_ALIKE * min(len(first), len(second)))
    left = needed - _common(first, second)
    return needed > 0 and (left <= 0 or first.endswith(second[-left:]))


def _describe(old: Prefixes, new: Prefixes, changed: int) -> tuple[str, str]:
    """The API's name for the first change, which is at position `changed`, and the change in words."""
    before, after = old.preamble, new.preamble
    if changed == 0:
        return "model_changed", f"the model changed from {before.model} to {after.model}"
    if changed < max(before.system_start, after.system_start):
        if _names(before) != _names(after) and sorted(_names(before)) == sorted(_names(after)):
            return "tools_changed", "tools are in another order"
        return "tools_changed", _part_change("tools", before.tools, after.tools, changed - 1)
    if changed == after.system_start:
        if (old.holds ^ new.holds) & CITATIONS:
            return "system_changed", f"citations were turned {'on' if new.holds & CITATIONS else 'off'}"
        return _option_change(before.system_options, after.system_options)
    if changed < max(old.start, new.start) - 1:
        return "system_changed", _part_change("system", before.system, after.system, changed - after.system_start - 1)
    if changed == new.start - 1:
        if (old.holds ^ new.holds) & IMAGE:
            return "messages_changed", "the first image was added" if new.holds & IMAGE else "the images were removed"
        return _option_change(before.message_options, after.message_options)
    return "messages_changed", _message_change(old, new, changed)


def _option_change(before: JSON, after: JSON) -> tuple[str, str]:
    name = next(name for name in after if encode(before[name]) != encode(after[name]))
    kind = {"speed": "model_changed", "web tools": "tools_changed"}.get(name, "unavailable")
    return kind, _difference(name, before[name], after[name])


def _part_change(section: str, before: dict[int, JSON], after: dict[int, JSON], place: int) -> str:
    old, new = list(before.items())[place:], list(after.items())[place:]
    if len(new) > len(old) and (not old or old[0][1] in after.values()):
        return f"{section}[{new[0][0]}] was added"
    if len(old) > len(new) and (not new or new[0][1] in before.values()):
        return f"{section}[{old[0][0]}] was removed"
    return _difference(f"{section}[{new[0][0]}]", old[0][1], new[0][1])


def _message_change(old: Prefixes, new: Prefixes, changed: int) -> str:
    (old_index, old_block), (new_index, new_block) = old.block_at(changed), new.block_at(changed)
    before, after = old.request.messages[old_index], new.request.messages[new_index]
    if old.kinds[changed] in THINKING_BLOCKS and old.turns[old_index] in new.turns:
        return f"after a new user turn, {new.preamble.model} drops earlier thinking, as at {old.path(changed)}"
    if old.turns[old_index] not in new.turns and new.turns[new_index] in old.turns[old_index + 1 :]:
        return f"messages[{old_index}] of request {old.number} was removed"
    if new.digests[changed] in old.digests[changed + 1 : changed + 2] or new_index > old_index:
        return f"{old.path(changed)} of request {old.number} was removed"
    if before.role != after.role:
        return _difference(f"messages[{new_index}].role", before.role, after.role)
    return _difference(new.path(changed), canonical(before.blocks[old_block]), canonical(after.blocks[new_block]))


def _difference(path: str, old: Any, new: Any) -> str:
    """The first place where two values differ when written as JSON."""
    if type(old) is type(new) is dict and old.get("type") == new.get("type"):
        if old.keys() != new.keys():
            key = next(key for key in [*new, *old] if (key in old) != (key in new))
            return f"{path}.{key} was {'added' if key in new else 'removed'}"
        if list(old) != list(new):
            return f"{path} has its keys in another order"
        key = next(key for key in new if encode(old[key]) != encode(new[key]))
        return _difference(f"{path}.{key}", old[key], new[key])
    if type(old) is type(new) is list and len(old) == len(new):
        index = _common(list(map(encode, old)), list(map(encode, new)))
        return _difference(f"{path}[{index}]", old[index], new[index])
    # Redacted first, since an excerpt that starts inside a key no longer looks like one.
    before, after = (encode(Redactor().value(each, path.rpartition(".")[2])).decode() for each in (old, new))
    if before == after:
        return f"a credential in {path} changed"
    start = max(0, _common(before, after) - _EXCERPT)
    return f"{path} changed from {_excerpt(before, start)} to {_excerpt(after, start)}"


def _excerpt(text: str, start: int) -> str:
    end = start + 3 * _EXCERPT
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
