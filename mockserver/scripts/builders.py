"""The functions that tests write turns with."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any

from msgspec.structs import replace

from stopreason.protocol.content import waiting_server_calls
from stopreason.protocol.jsontext import JSON, plain
from stopreason.scripts.parts import (
    Answer,
    Block,
    Call,
    Cited,
    Compaction,
    Fallback,
    Part,
    RedactedThinking,
    ServerCall,
    Structured,
    Text,
    Thinking,
)
from stopreason.scripts.turn import MIDWAY, STOP_REASONS, ApiError, Recorded, Turn
from stopreason.scripts.view import RequestView

type Piece = str | Turn | JSON


def usual_stop(parts: Sequence[Part], cut_at: int | None = None) -> str:
    blocks = [part.block for part in parts if isinstance(part, Block)]
    if cut_at is not None:
        return "max_tokens"
    if any(isinstance(part, Call) for part in parts) or any(block["type"] == "tool_use" for block in blocks):
        return "tool_use"
    if any(isinstance(part, ServerCall) and part.waiting for part in parts):
        return "pause_turn"
    return "compaction" if parts and isinstance(parts[-1], Compaction) else "end_turn"


def turn_of(*parts: Part) -> Turn:
    return Turn(parts, usual_stop(parts))


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {value!r}")
    return value.encode().decode()  # refuses a lone surrogate here, and not when it is sent


def say(text: str) -> Turn:
    """A text reply. The empty string gives a reply with no content, as the API does."""
    if not isinstance(text, str):
        raise TypeError(f"say takes a string, not {type(text).__name__}; for JSON, use structured()")
    return turn_of(Text(_text(text))) if text else Turn()


def call(name: str, input: JSON | None = None, *, id: str | None = None, from_code: bool = False) -> Turn:
    """A tool call. Without `input`, one is made from the tool's schema. `from_code` makes it programmatic."""
    arguments = plain(input)
    if not isinstance(name, str) or not isinstance(arguments, dict | None):
        raise TypeError("call takes a tool's name and a dict of its arguments")
    return turn_of(Call(name, arguments, id, from_code))


def thinking(text: str = "") -> Turn:
    """A signed thinking block."""
    return turn_of(Thinking(_text(text)))


def redacted_thinking() -> Turn:
    return turn_of(RedactedThinking())


def cited(text: str, quote: str | None = None, *, document: int = 0, url: str | None = None) -> Turn:
    """Text that cites `quote` in one of the request's documents, or on a web page."""
    return turn_of(Cited(_text(text), quote, document, url))


def structured(value: Any = None) -> Turn:
    """Structured output. Without a value, one is made from the request's output format."""
    return turn_of(Structured(plain(value)))


def answer(text: str = "Done.") -> Turn:
    """The simplest ending that the request allows: this text, JSON in its output format, or the call it forces."""
    return turn_of(Answer(_text(text)))


def compaction(summary: str | None = "Summary of the conversation so far.") -> Turn:
    """A compaction block. On its own it stops with `compaction`; `None` is a compaction that failed."""
    return turn_of(Compaction(summary))


def fallback(model: str, category: str | None = None) -> Turn:
    """The point in a reply at which a fallback model takes over."""
    return turn_of(Fallback(model, category))


def reply(
    *parts: Piece, stop: str | None = None, stop_sequence: str | None = None, stop_details: JSON | None = None
) -> Turn:
    """One turn from strings, other turns and raw blocks. The stop reason is inferred if left out."""
    turns = [_as_turn(piece) for piece in parts]
    if any(turn.cut_at is not None for turn in turns[:-1]):
        raise ValueError("only the last part of a reply can be truncated")
    joined = tuple(part for turn in turns for part in turn.parts)
    last = turns[-1] if turns else Turn()
    if stop is None and stop_sequence is not None:
        stop = "stop_sequence"
    if stop is None:
        chosen = last.stop != usual_stop(last.parts, last.cut_at)
        stop = last.stop if chosen else usual_stop(joined, last.cut_at)
    elif stop not in STOP_REASONS and (likely := get_close_matches(stop, STOP_REASONS, 1, 0.85)):
        # Any other name is let through, since clients must cope with stop reasons that they don't know.
        raise ValueError(f"{stop!r} is not a stop reason; did you mean {likely[0]!r}?")
    if stop == last.stop:
        stop_sequence, stop_details = stop_sequence or last.stop_sequence, stop_details or last.stop_details
    return Turn(joined, stop, stop_sequence, plain(stop_details), last.cut_at)


def _as_turn(piece: Piece) -> Turn:
    if isinstance(piece, str):
        return say(piece)
    if isinstance(piece, Turn):
        if piece != Turn(piece.parts, piece.stop, piece.stop_sequence, piece.stop_details, piece.cut_at):
            raise ValueError(f"{piece!r} cannot be part of a reply: call methods such as .chunks() on the whole turn")
        return piece
    block = plain(piece)
    if not isinstance(block, dict) or not isinstance(block.get("type"), str):
        raise TypeError(f"a part of a reply is a string, a turn or a block with a type, not {piece!r}")
    return turn_of(Block(block))


def pause(*parts: Piece) -> Turn:
    """A `pause_turn` with a server tool left running: the last part if it is one, or else the request's own."""
    kept = reply(*parts).parts
    if kept and isinstance(kept[-1], ServerCall):
        kept = (*kept[:-1], replace(kept[-1], waiting=True))
    elif not waiting_server_calls([part.block for part in kept if isinstance(part, Block)]):
        kept = (*kept, ServerCall(waiting=True))
    return Turn(kept, "pause_turn")


def refuse(*parts: Piece, category: str | None = None, explanation: str | None = None) -> Turn:
    """A `refusal`, after whatever was produced before it."""
    details = {"category": category, "explanation": explanation}
    return reply(*parts, stop="refusal", stop_details={key: text for key, text in details.items() if text} or None)


def truncated(turn: Turn | str, at: int | None = None) -> Turn:
    """The turn cut by `max_tokens`, `at` characters into its last part: text, thinking or a call's JSON."""
    whole = say(turn) if isinstance(turn, str) else turn
    if whole.error or whole.recorded or whole.compute:
        raise ValueError(f"{whole!r} has no parts to truncate")
    if at is not None and at < 0:
        raise ValueError(f"at is a number of characters, not {at}")
    return replace(whole, stop="max_tokens", stop_sequence=None, stop_details=None, cut_at=MIDWAY if at is None else at)


def error(
    status: int,
    message: str | None = None,
    *,
    type: str | None = None,
    code: str | None = None,
    retry_after: float | None = None,
    headers: dict[str, str] | None = None,
) -> Turn:
    """An API error. `code` is `error.details.error_code`. Unless `retry_after` says otherwise, SDKs retry in 1 ms."""
    if not 400 <= status <= 599:
        raise ValueError(f"an error's status is from 400 to 599, not {status}")
    turn = Turn(error=ApiError(status, None if message is None else _text(message), type, code, retry_after))
    return turn.with_headers(headers) if headers else turn


def recorded(message: JSON) -> Turn:
    """A whole message that the API once sent, served unchanged: id, model, usage and all."""
    fields = plain(message)
    content = fields.get("content") if isinstance(fields, dict) else None
    if not isinstance(content, list) or not all(isinstance(block, dict) for block in content):
        raise TypeError("recorded takes a message whose content is a list of blocks")
    return Turn(stop=fields.get("stop_reason") or "end_turn", recorded=Recorded(fields))


def computed(function: Callable[[RequestView], Turn | str]) -> Turn:
    """A turn worked out from the request. A script takes the bare function too."""
    return Turn(compute=function)
