"""What the engine hands to an adapter: a status, headers, and bytes with the pauses and drops between them."""

from collections.abc import Callable

from msgspec import Struct

type Headers = list[tuple[bytes, bytes]]


class Wait(Struct, frozen=True):
    seconds: float  # may be infinite


class Drop(Struct, frozen=True):
    """The connection closes with the response unfinished."""


type Step = bytes | Wait | Drop


class Response(Struct):
    """With `steps`, the status line goes out with the first bytes step, even an empty one, and `body` is unused."""

    status: int
    headers: Headers
    body: bytes = b""
    steps: list[Step] | None = None
    streamed: bool = False
    # Called once the steps are over, with whether the client was still there for the last of them.
    finish: Callable[[bool], None] | None = None
    # The client will not stop asking. An adapter that can, stops it by force.
    halt: bool = False
    # For an adapter that runs on the client's stack: takes the line of user code that made a faulty request.
    blame: Callable[[str], None] | None = None
