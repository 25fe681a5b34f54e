"""One request and what became of it."""

from msgspec import Struct

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Request
from stopreason.rules import Violation
from stopreason.scripts.turn import Turn


class Verdict(Struct, frozen=True):
    """A fault that only the fake could see at the time, such as a script that ran out. It becomes a finding."""

    kind: str
    message: str
    fix: str = ""


class Exchange(Struct):
    number: int  # from 1
    sent: Request | None = None  # None if the body did not parse, or was not recorded
    request: Request | None = None  # the same, with the whole thread if it continues one
    endpoint: str = "messages"
    platform: str = "anthropic"  # or "bedrock" or "vertex", whose requests are kept in first-party form
    retry: int = 0  # the SDK's own count of earlier attempts
    status: int = 200
    streamed: bool = False
    turn: Turn | None = None
    message: JSON | None = None  # the whole reply, even if a fault kept part of it from the client
    partial_json: str | None = None  # what was produced of its last block, if that is a call that was cut
    replayed: int = 0  # how many characters of its first block were in the reply that it resumes
    error: JSON | None = None  # of an error status or an `error` event
    fault: str | None = None  # what ended the reply early: "drop", "close", "error" or "stall"
    delivered: bool = False  # the reply got as far as its stop reason
    violation: Violation | None = None
    verdicts: tuple[Verdict, ...] = ()
    cache_miss: str | None = None
    cache_note: str | None = None
    location: str | None = None  # the line of user code that sent a faulty request
    wire: bytes | None = None  # the body as recorded, for an imported exchange

    @property
    def content(self) -> list[JSON]:
        return (self.message.get("content") or []) if self.message else []

    @property
    def stop_reason(self) -> str | None:
        return self.message.get("stop_reason") if self.message and self.delivered else None

    def blame(self, location: str) -> None:
        self.location = location
