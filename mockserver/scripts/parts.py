"""The pieces of a reply. Ids, signatures and whatever was left out are filled in when a request arrives."""

from typing import Any

from msgspec import Struct

from stopreason.protocol.jsontext import JSON


class Text(Struct, frozen=True):
    text: str


class Cited(Struct, frozen=True):
    text: str
    quote: str | None = None
    document: int = 0
    url: str | None = None


class Structured(Struct, frozen=True):
    """JSON text. Without a value, one is made from the request's output format."""

    value: Any = None


class Answer(Struct, frozen=True):
    """The simplest ending that the request allows: this text, JSON in its output format, or the call it forces."""

    text: str = "Done."


class Thinking(Struct, frozen=True):
    text: str = ""


class RedactedThinking(Struct, frozen=True):
    pass


class Call(Struct, frozen=True):
    name: str
    input: JSON | None = None
    id: str | None = None
    from_code: bool = False


class ServerCall(Struct, frozen=True):
    """A call that the API runs itself, and its result. Without a name, the request's own server tool."""

    name: str | None = None
    input: JSON | None = None
    result: Any = None
    error: str | None = None
    server: str | None = None  # the MCP server, for a call through the connector
    waiting: bool = False  # the result opens the next reply


class Compaction(Struct, frozen=True):
    summary: str | None


class Fallback(Struct, frozen=True):
    model: str
    category: str | None = None


class Block(Struct, frozen=True):
    """A content block as given. Only a missing id or signature is added."""

    block: JSON


type Part = (
    Text | Cited | Structured | Answer | Thinking | RedactedThinking | Call | ServerCall | Compaction | Fallback | Block
)
