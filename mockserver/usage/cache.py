"""The prompt cache: what a request reads and writes."""

from collections import OrderedDict, deque

import msgspec

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Request
from stopreason.usage.changes import find_change
from stopreason.usage.prefix import LOOK_BACK, ONE_HOUR, Prefixes, has_marker
from stopreason.usage.tokens import input_tokens

MAX_ENTRIES = 20_000  # the least recently used go first
MAX_COMPARED = 128  # recent requests kept to explain a miss


class CacheUse(msgspec.Struct, frozen=True):
    """The four counts add up to the prompt's tokens."""

    uncached: int
    read: int = 0
    write_5m: int = 0
    write_1h: int = 0
    miss: str | None = None  # why the request did not read what an earlier one cached
    note: str | None = None
    miss_reason: JSON | None = None  # for `diagnostics.cache_miss_reason`


class _Entry(msgspec.Struct, gc=False):
    lifetime: int
    used_at: float
    used_by: int  # the request's number
    preamble: int  # that request's `Preamble.identity`
    turns: int  # how many messages that request had, if this was its last breakpoint and among them; else 0

    def is_alive(self, now: float) -> bool:
        return now - self.used_at < self.lifetime


class PromptCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[int, _Entry] = OrderedDict()
        self._recent: deque[Prefixes] = deque(maxlen=MAX_COMPARED)

    def use(self, request: Request, now: float, number: int) -> CacheUse:
        """Serves request `number` at `now` seconds on any clock."""
        if not self._entries and not has_marker(request):
            return CacheUse(input_tokens(request))
        prompt = Prefixes(request, number)
        hit = self._longest_hit(prompt, now)
        miss, reason = self._explain(prompt, hit, now)
        self._store(prompt, hit, now)
        read = prompt.ends[hit]
        for_an_hour = max([read, *(prompt.ends[at] for at in prompt.breakpoints if prompt.marks[at] == ONE_HOUR)])
        cached = prompt.ends[prompt.breakpoints[-1]] if prompt.breakpoints else 0
        return CacheUse(
            uncached=prompt.total - cached,
            read=read,
            write_5m=cached - for_an_hour,
            write_1h=for_an_hour - read,
            miss=miss and f"request {number} missed the cache: {miss}",
            note=_too_short(prompt),
            miss_reason=reason,
        )

    def _longest_hit(self, prompt: Prefixes, now: float) -> int:
        """The position of the last part that is read. The part at 0 has no tokens, so 0 is no hit."""
        for mark in reversed(prompt.breakpoints):
            for position in prompt.look_back(mark):
                entry = self._entries.get(prompt.keys[position])
                if entry and entry.is_alive(now):
                    return position
        return 0

    def _store(self, prompt: Prefixes, hit: int, now: float) -> None:
        if prompt.marks:
            self._recent.append(prompt)
        for position in [hit, *prompt.breakpoints] if hit else prompt.breakpoints:
            key = prompt.keys[position]
            old = self._entries.pop(key, None)
            lifetime = old.lifetime if old and old.is_alive(now) else prompt.marks[position]
            turns = len(prompt.turns) if position == prompt.breakpoints[-1] >= prompt.start else 0
            self._entries[key] = _Entry(lifetime, now, prompt.number, prompt.preamble.identity, turns)
        while len(self._entries) > MAX_ENTRIES:
            self._entries.popitem(last=False)

    def _explain(self, prompt: Prefixes, hit: int, now: float) -> tuple[str | None, JSON | None]:
        turns = self._entries[prompt.keys[hit]].turns if hit else 0
        # Reading all that the turn before cached is the usual case, and needs no search.
        follows_on = turns and turns >= len(prompt.turns) - 2
        if prompt.marks and not follows_on and (change := find_change(prompt, hit, self._recent)):
            return change
        for position in range(len(prompt.keys) - 1, hit, -1):
            if entry := self._entries.get(prompt.keys[position]):
                return _why_unread(prompt, position, entry, now), None
        return None, None


def _why_unread(prompt: Prefixes, position: int, entry: _Entry, now: float) -> str | None:
    """The prefix up to `position` is just what an earlier request cached."""
    where = f"{prompt.path(position)}, where request {entry.used_by} left an entry"
    mark = next((at for at in prompt.breakpoints if at >= position), None)
    if mark is None:
        is_other_agent = position < prompt.start and entry.preamble != prompt.preamble.identity
        return None if is_other_agent or not entry.is_alive(now) else f"it has no cache_control at or after {where}"
    if not entry.is_alive(now):
        lifetime = "1 hour" if entry.lifetime == ONE_HOUR else "5 minutes"
        return (
            f"the entry at {prompt.path(position)} expired: it lasts {lifetime}, "
            f"and request {entry.used_by} last used it {now - entry.used_at:.0f} seconds earlier"
        )
    return (
        f"a marker looks back over {LOOK_BACK} blocks, "
        f"and the one at {prompt.path(mark)} is {mark - position} blocks after {where}"
    )


def _too_short(prompt: Prefixes) -> str | None:
    if prompt.breakpoints or not prompt.marks:
        return None
    model, last = prompt.request.settings.model, max(prompt.marks)
    return (
        f"request {prompt.number} cached nothing: the prefix marked at {prompt.path(last)} has about "
        f"{prompt.ends[last]:,} tokens, and the minimum for {model.id} is {model.min_cache:,}"
    )
