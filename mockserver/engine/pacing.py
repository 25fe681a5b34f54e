"""Latency, a token rate and rate limits, for load tests."""

import math
import time
from typing import Annotated

from msgspec import Meta, Struct

from stopreason.engine.clock import Clock
from stopreason.engine.player import Player
from stopreason.protocol.request import Request
from stopreason.protocol.response import Response, Step, Wait
from stopreason.scripts.builders import error
from stopreason.scripts.turn import Turn
from stopreason.transcript import Exchange, Verdict
from stopreason.usage import input_tokens
from stopreason.usage.prefix import has_marker

_Limit = Annotated[int, Meta(ge=1, le=10**15)] | None
_DELTA = b"event: content_block_delta"
_SHORTEST_WAIT = 0.01  # timers are not much finer, so deltas that are closer go out together


class Pace(Struct, frozen=True, forbid_unknown_fields=True):
    latency: Annotated[float, Meta(ge=0)] = 0  # seconds before a reply starts
    tokens_per_second: Annotated[float, Meta(gt=0)] | None = None
    requests_per_minute: _Limit = None
    input_tokens_per_minute: _Limit = None
    output_tokens_per_minute: _Limit = None


class _Bucket:
    """Refills all the time, as the API's do."""

    def __init__(self, limit: int, clock: Clock) -> None:
        self.limit, self._clock = limit, clock
        self._level, self._at = float(limit), clock.now()

    def level(self) -> float:
        now = self._clock.now()
        self._level, self._at = min(self._level + (now - self._at) * self.limit / 60, self.limit), now
        return self._level

    def seconds_until(self, amount: int) -> float:
        return max(min(amount, self.limit) - self.level(), 0) * 60 / self.limit

    def take(self, amount: int) -> None:
        self._level = self.level() - amount


class Pacer:
    """Stands before a player. A request that is over a limit gets a 429, and uses up no turn."""

    def __init__(self, player: Player, pace: Pace, clock: Clock) -> None:
        self._player, self._pace = player, pace
        limits = {
            "requests": pace.requests_per_minute,
            "input-tokens": pace.input_tokens_per_minute,
            "output-tokens": pace.output_tokens_per_minute,
        }
        self._buckets = {name: _Bucket(limit, clock) for name, limit in limits.items() if limit}

    def turn_for(self, request: Request) -> Turn:
        for name, bucket in self._buckets.items():
            if wait := bucket.seconds_until(_least_input(request) if name == "input-tokens" else 1):
                limit = f"{bucket.limit:,} {name.replace('-', ' ')} per minute"
                message = f"This request would exceed your organization's rate limit of {limit}."
                return error(429, message, retry_after=math.ceil(wait))
        return self._player.turn_for(request)

    def leftovers(self) -> list[Verdict]:
        return self._player.leftovers()

    def pace(self, exchange: Exchange, response: Response) -> None:
        """Charges a reply to the limits, and slows it down."""
        if exchange.message is None:
            return
        usage = exchange.message.get("usage")
        counts = {key: value for key, value in usage.items() if type(value) is int} if type(usage) is dict else {}
        produced = counts.get("output_tokens", 0)
        read = counts.get("input_tokens", 0) + counts.get("cache_creation_input_tokens", 0)
        spent = {"requests": 1, "input-tokens": read, "output-tokens": produced}
        for name, bucket in self._buckets.items():
            bucket.take(spent[name])
        if self._buckets:
            response.headers = list((dict(response.headers) | self._limit_headers()).items())
        duration = max(produced, 0) / (self._pace.tokens_per_second or math.inf)
        if duration or self._pace.latency:
            steps: list[Step] = [response.body] if response.steps is None else response.steps
            if response.streamed and (spread := _spread(steps, duration)):
                steps, duration = spread, 0
            response.steps = [Wait(self._pace.latency + duration), *steps]

    def _limit_headers(self) -> dict[bytes, bytes]:
        headers = {}
        for name, bucket in self._buckets.items():
            full = time.gmtime(math.ceil(time.time() + min(bucket.seconds_until(bucket.limit), 86400)))
            reset = time.strftime("%Y-%m-%dT%H:%M:%SZ", full)
            for part, value in (("limit", bucket.limit), ("remaining", max(int(bucket.level()), 0)), ("reset", reset)):
                headers[f"anthropic-ratelimit-{name}-{part}".encode()] = str(value).encode()
        return headers


def _least_input(request: Request) -> int:
    """What is read from the cache is free, and is not known yet, so a request that uses it may overdraw."""
    return 1 if has_marker(request) else input_tokens(request)


def _spread(steps: list[Step], duration: float) -> list[Step] | None:
    """The steps with the time shared out before their deltas. None if no delta can be found."""
    deltas = sum(step.count(b"\n" + _DELTA) for step in steps if isinstance(step, bytes))
    if not deltas or not duration:
        return None
    together = math.ceil(min(_SHORTEST_WAIT * deltas / duration, deltas))
    paced: list[Step] = []
    for step in steps:
        if not isinstance(step, bytes):
            paced.append(step)
            continue
        opening, *rest = step.split(b"\n" + _DELTA)
        paced.append(opening + b"\n" * bool(rest))
        for at in range(0, len(rest), together):
            group, more = rest[at : at + together], at + together < len(rest)
            paced += Wait(duration * len(group) / deltas), _DELTA + (b"\n" + _DELTA).join(group) + b"\n" * more
    return paced
