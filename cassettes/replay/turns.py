"""A recorded reply as a turn."""

from contextlib import suppress

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.importers.rebuilding import status_for
from stopreason.protocol import sse
from stopreason.protocol.errors import is_retryable
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.response import Drop, Step, Wait
from stopreason.scripts.builders import error
from stopreason.scripts.script import Script
from stopreason.scripts.turn import Fault, Recorded, Turn

_NOTHING: JSON = {"type": "message", "role": "assistant", "content": [], "stop_reason": None}


def script_of(cassette: Cassette, *, timing: bool = False) -> Script:
    """The recorded replies in order, whatever the requests."""
    return Script([turn for exchange in cassette.exchanges if (turn := turn_of(exchange, timing=timing))])


def turn_of(exchange: Exchange, *, timing: bool = False) -> Turn | None:
    """`None` if no reply was recorded. With `timing`, it takes as long as it did, and so does a `retry-after`."""
    ending, stream = ending_of(exchange), exchange.stream
    message = reply_of(exchange)
    latency = exchange.timing[0][1] if timing and exchange.timing else 0
    if exchange.error and not stream:
        turn = _error(exchange.status or 500, exchange.error)
    elif message is None and ending is None:
        return None
    else:
        message = _NOTHING if message is None else message
        steps = _steps(exchange, timing) if stream or (exchange.status is None and ending) else None
        recorded = Recorded(message, steps, ending=ending, partial_json=partial_json_of(exchange))
        turn = Turn(stop=str(message.get("stop_reason") or "end_turn"), recorded=recorded)
    headers = {name: value for name, value in exchange.response_headers.items() if name != "content-type"}
    if turn.error and is_retryable(turn.error.status) and not timing:
        headers["retry-after-ms"] = "1"
    with suppress(ValueError):  # a header that no server could have sent
        turn = turn.with_headers(headers) if headers else turn
    return turn.delay(latency) if latency > 0 else turn


def reply_of(exchange: Exchange) -> JSON | None:
    """The message as far as it got. Whatever a recorder did to it, its content is a list of blocks."""
    message = exchange.stream.message if exchange.stream else exchange.message
    if message is None:
        return None
    content = message.get("content")
    blocks = [block for block in content if type(block) is dict] if type(content) is list else []
    return message if blocks == content else message | {"content": blocks}


def ending_of(exchange: Exchange) -> Fault | None:
    """What ended a reply before its time."""
    stream = exchange.stream
    if stream is None:
        return Fault("drop", 0) if exchange.dropped and not (exchange.message or exchange.error) else None
    if stream.complete and stream.error is None:
        return None
    # Counted from the end, for a stream that is made anew from what arrived: before `message_stop`, before
    # `message_delta`, or before the last block's end too. That of a cut call is never sent.
    message, is_open = stream.message or {}, stream.open_blocks and partial_json_of(exchange) is None
    after = -1 if message.get("stop_reason") else -3 if is_open else -2 if message else 0
    if stream.error is not None:
        return Fault("error", after, status=status_for(str(stream.error.get("type"))) or 500)
    if after == -1 and not exchange.dropped:
        return None  # dumps often lack the blank line after their last event
    return Fault("drop" if exchange.dropped else "close", after)


def partial_json_of(exchange: Exchange) -> str | None:
    """What was produced of the last block, if that is a call that was cut."""
    stream = exchange.stream
    return stream.cut_json.get(len(stream.message["content"]) - 1) if stream and stream.message else None


def _error(status: int, recorded: JSON) -> Turn:
    kind, details = recorded.get("type"), recorded.get("details")
    code = details.get("error_code") if type(details) is dict else None
    if not 400 <= status <= 599:
        status = status_for(str(kind)) or 502  # a gateway's redirect, or its error under a 200
    return error(status, str(recorded.get("message", "")), type=kind and str(kind), code=code and str(code))


def _steps(exchange: Exchange, timing: bool) -> tuple[Step, ...]:
    body = exchange.body
    steps: list[Step] = []
    sent, clock = 0, exchange.timing[0][1] if exchange.timing else 0
    for offset, seconds in exchange.timing if timing else ():
        if seconds > clock:
            steps.append(Wait(seconds - clock))
        steps.append(body[sent:offset])
        sent, clock = max(sent, offset), max(clock, seconds)
    if exchange.status is not None:
        steps.append(body[sent:])
    if exchange.dropped:
        return (*steps, Drop())
    if body and (last := sse.event_of(sse.frames(body[-200:])[-1])) and last.get("type") == "message_stop":
        steps.append(b"" if body.endswith((b"\n\n", b"\r\n\r\n")) else b"\n\n")
    return tuple(steps)
