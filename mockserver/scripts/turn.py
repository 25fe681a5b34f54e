"""One reply, and how it is delivered."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, Unpack

from msgspec import Struct
from msgspec.structs import replace

from stopreason.protocol.errors import ERRORS
from stopreason.protocol.events import Chunking
from stopreason.protocol.jsontext import JSON, plain
from stopreason.protocol.response import Step
from stopreason.scripts.conditions import Condition, Predicate, Terms
from stopreason.scripts.parts import Part
from stopreason.scripts.view import RequestView
lazy from stopreason.scripts.source import turn_source

STOP_REASONS = (
    "end_turn",
    "tool_use",
    "max_tokens",
    "stop_sequence",
    "pause_turn",
    "refusal",
    "model_context_window_exceeded",
    "schema_enforcement_failed",
    "server_timeout",
    "compaction",
)
EVENTS = (
    "message_start",
    "content_block_start",
    "content_block_delta",
    "content_block_stop",
    "message_delta",
    "message_stop",
)

_DELIVERY = ("usage", "fields", "headers", "chunking", "packet", "latency", "gap", "faults", "meant")

MIDWAY = -1  # as `cut_at`: wherever a cut is typical for the block


class ApiError(Struct, frozen=True):
    status: int
    message: str | None = None
    type: str | None = None
    code: str | None = None
    retry_after: float | None = None


class Fault(Struct, frozen=True):
    """`after` is a number of events (from the end if negative), the first event of a type, or None for midway."""

    kind: Literal["drop", "close", "error", "stall", "event"]
    after: int | str | None = None
    status: int = 529  # of an error
    seconds: float = math.inf  # of a stall
    name: str = ""  # of an extra event

    def __post_init__(self) -> None:
        if isinstance(self.after, str) and self.after not in EVENTS:
            raise ValueError(f"after={self.after!r} is not a number of events or one of {', '.join(EVENTS)}")


class Recorded(Struct, frozen=True):
    """A reply that is sent as it stands. `stream` holds the recorded bytes, for a client that streams."""

    message: JSON
    stream: tuple[Step, ...] | None = None
    ending: Fault | None = None  # how it ended early, which `stream` already shows
    partial_json: str | None = None  # what was produced of its last block, if that is a call that was cut


class Turn(Struct, frozen=True):
    """Made by the builders. Each method returns a changed copy."""

    parts: tuple[Part, ...] = ()
    stop: str = "end_turn"
    stop_sequence: str | None = None
    stop_details: JSON | None = None
    cut_at: int | None = None  # how many characters of the last part were produced
    error: ApiError | None = None
    recorded: Recorded | None = None
    compute: Callable[[RequestView], Turn | str] | None = None
    usage: JSON | None = None
    fields: JSON | None = None
    headers: dict[str, str] | None = None
    chunking: Chunking = None
    packet: int | None = None
    latency: float = 0
    gap: float = 0
    faults: tuple[Fault, ...] = ()
    condition: Condition | None = None
    expectations: tuple[Condition, ...] = ()
    reusable: bool = False
    meant: bool = False

    def chunks(self, n: int | Sequence[int]) -> Turn:
        """Stream each block in `n` deltas, or in pieces of the given lengths, used in rotation."""
        if min([n] if isinstance(n, int) else n, default=0) < 1:
            raise ValueError(f"chunks takes a positive number, or a list of them, not {n!r}")
        return replace(self, chunking=n if isinstance(n, int) else tuple(n))

    def packets(self, size: int) -> Turn:
        """Send the body `size` bytes at a time, which splits events and UTF-8 characters."""
        if size < 1:
            raise ValueError(f"packets takes a positive number of bytes, not {size!r}")
        return replace(self, packet=size)

    def delay(self, seconds: float = 0, between: float = 0) -> Turn:
        """Wait before the reply starts, and between the events of a stream."""
        return replace(self, latency=_seconds(seconds), gap=_seconds(between))

    def cut(self, after: int | str | None = None, *, clean: bool = False) -> Turn:
        """Drop the connection. With `clean`, a stream just ends early, and SDKs raise nothing."""
        return self._with_fault(Fault("close" if clean else "drop", after))

    def fail(self, status: int | str = 529, after: int | str | None = None) -> Turn:
        """End a stream with an `error` event, named by status or type. An unstreamed request gets that status."""
        statuses = {kind: number for number, (kind, _) in ERRORS.items()} | {number: number for number in ERRORS}
        if status not in statuses:
            raise ValueError(f"fail takes one of the API's error statuses or types, such as 529, not {status!r}")
        return self._with_fault(Fault("error", after, status=statuses[status]))

    def stall(self, seconds: float = math.inf, after: int | str | None = None) -> Turn:
        """Go silent with the connection open, for ever by default."""
        return self._with_fault(Fault("stall", after, seconds=_seconds(seconds)))

    def unknown_event(self, name: str = "future_event", after: int | str | None = None) -> Turn:
        """Slip an event of a type that no client knows into the stream."""
        if not name.isidentifier():
            raise ValueError(f"{name!r} cannot be the name of an event")
        return self._with_fault(Fault("event", after, name=name))

    def when(self, predicate: Predicate | None = None, **terms: Unpack[Terms]) -> Turn:
        """Keep this turn for a request that meets the condition, as well as any that it already has."""
        condition = Condition(predicate, **terms)
        return replace(self, condition=self.condition.and_also(condition) if self.condition else condition)

    def expect(self, predicate: Predicate | None = None, **terms: Unpack[Terms]) -> Turn:
        """Fail the test unless the request that gets this turn meets the condition."""
        return replace(self, expectations=(*self.expectations, Condition(predicate, **terms)))

    def always(self) -> Turn:
        """Never use this turn up. It may also go unused."""
        return replace(self, reusable=True)

    def anyway(self) -> Turn:
        """Send this turn as written, even where the real API could not."""
        return replace(self, meant=True)

    def with_usage(self, **counts: Any) -> Turn:
        """Report these `usage` fields in place of the estimates."""
        return replace(self, usage=(self.usage or {}) | plain(counts))

    def with_fields(self, **fields: Any) -> Turn:
        """Set top-level fields of the message, such as `context_management`."""
        return replace(self, fields=(self.fields or {}) | plain(fields))

    def with_headers(self, headers: dict[str, str]) -> Turn:
        """Add response headers, or replace the usual ones."""
        added = {name.lower(): str(value) for name, value in headers.items()}
        for name, value in added.items():
            if name in ("content-length", "transfer-encoding", "content-encoding"):
                raise ValueError(f"{name} describes the body, which the fake makes; to break it off, use .cut()")
            if not (name.replace("-", "").replace("_", "").isalnum() and name.isascii() and value.isprintable()):
                raise ValueError(f"{name!r}: {value!r} cannot be an HTTP header")
        return replace(self, headers=(self.headers or {}) | added)

    @property
    def all_faults(self) -> tuple[Fault, ...]:
        return (*self.faults, self.recorded.ending) if self.recorded and self.recorded.ending else self.faults

    def applied_to(self, result: Turn) -> Turn:
        """What a computed turn comes to: its function's result, delivered as this turn says."""
        blank = Turn()
        chosen = {name: value for name in _DELIVERY if (value := getattr(self, name)) != getattr(blank, name)}
        return replace(result, **chosen)

    def _with_fault(self, fault: Fault) -> Turn:
        return replace(self, faults=(*self.faults, fault))

    def __repr__(self) -> str:
        return turn_source(self)

    def __hash__(self) -> int:
        return hash((self.stop, len(self.parts), self.faults))


def _seconds(seconds: float) -> float:
    if not seconds >= 0:
        raise ValueError(f"{seconds!r} is not a number of seconds")
    return seconds
