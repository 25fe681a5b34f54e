"""Messages and errors as HTTP responses, with a turn's faults and timing."""

import math

from msgspec.structs import replace

from stopreason.protocol.errors import error_body, error_object, is_retryable
from stopreason.protocol.events import PING, StreamWriter, frame, frames
from stopreason.protocol.ids import make_id
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.response import Drop, Headers, Response, Step, Wait
from stopreason.scripts.turn import ApiError, Fault, Recorded, Turn
from stopreason.transcript import Exchange

_JSON = (b"content-type", b"application/json")
_LIMITS = {"input-tokens": 10_000_000, "output-tokens": 2_000_000, "requests": 10_000, "tokens": 12_000_000}
# The reset is in the past, so that a client which paces itself by these headers never waits.
_RATE_LIMITS = [
    (f"anthropic-ratelimit-{name}-{part}".encode(), str(value).encode())
    for name, limit in _LIMITS.items()
    for part, value in (("limit", limit), ("remaining", limit - 1), ("reset", "2027-01-01T00:00:00Z"))
]
_JSON_HEADERS = [_JSON, *_RATE_LIMITS]
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    *_RATE_LIMITS,
]


def request_id(seed: int | str) -> str:
    return make_id("req", str(seed))


def json_response(value: object, seed: int | str) -> Response:
    return Response(200, [_JSON, (b"request-id", request_id(seed).encode())], encode(value))


def error_response(status: int, error: JSON, seed: int | str, retry_after: float | None = None) -> Response:
    identifier = request_id(seed)
    headers = [_JSON, (b"request-id", identifier.encode())]
    if not is_retryable(status):
        headers.append((b"x-should-retry", b"false"))
    elif retry_after is None:
        headers += (b"x-should-retry", b"true"), (b"retry-after-ms", b"1")
    else:
        headers += (b"x-should-retry", b"true"), (b"retry-after", b"%g" % retry_after)
    return Response(status, headers, encode(error_body(status, error, identifier)))


def deliver_error(exchange: Exchange, turn: Turn, error: ApiError) -> Response:
    exchange.status = error.status
    details = {"error_code": error.code} if error.code else None
    exchange.error = error_object(error.status, error.message, error.type, details)
    return _unstreamed(exchange, turn, error_response(error.status, exchange.error, exchange.number, error.retry_after))


def deliver(exchange: Exchange, turn: Turn, message: JSON, writer: StreamWriter) -> Response:
    identifier = (b"request-id", request_id(exchange.number).encode())
    exchange.delivered = True
    if recorded := turn.recorded:
        if exchange.streamed and recorded.stream is not None and not (turn.chunking or turn.faults or turn.gap):
            return _as_recorded(exchange, turn, recorded, _with_headers([*_STREAM_HEADERS, identifier], turn))
        turn = replace(turn, faults=turn.all_faults)
    if exchange.streamed:
        return _stream(exchange, turn, message, _with_headers([*_STREAM_HEADERS, identifier], turn), writer)
    for fault in turn.faults:
        if fault.kind == "error":
            exchange.message, exchange.delivered = None, False
            return deliver_error(exchange, turn, ApiError(fault.status))
    return _unstreamed(exchange, turn, Response(200, [*_JSON_HEADERS, identifier], encode(message)))


def _with_headers(headers: Headers, turn: Turn) -> Headers:
    if not turn.headers:
        return headers
    given = {name.encode(): value.encode() for name, value in turn.headers.items()}
    if b"retry-after" in given:
        headers = [header for header in headers if header[0] != b"retry-after-ms"]
    return list((dict(headers) | given).items())


def _unstreamed(exchange: Exchange, turn: Turn, response: Response) -> Response:
    response.headers = _with_headers(response.headers, turn)
    if not (turn.faults or turn.latency or turn.packet):
        return response
    steps: list[Step] = [Wait(turn.latency)] if turn.latency else []
    response.steps = steps
    for fault in turn.faults:
        if fault.kind == "stall":
            steps.append(Wait(fault.seconds))
        if _is_fatal(fault) and fault.kind != "error":
            exchange.fault, exchange.delivered = "stall" if fault.kind == "stall" else "drop", False
            steps.append(Drop())
            return response
    steps += _packets([response.body], turn.packet)
    return response


def _as_recorded(exchange: Exchange, turn: Turn, recorded: Recorded, headers: Headers) -> Response:
    exchange.delivered = recorded.message.get("stop_reason") is not None
    if ending := recorded.ending:
        exchange.fault = ending.kind
        exchange.error = error_object(ending.status) if ending.kind == "error" else None
    steps = [Wait(turn.latency)] * bool(turn.latency) + _packets(list(recorded.stream or ()), turn.packet)
    return Response(200, headers, steps=steps, streamed=True)


def _stream(exchange: Exchange, turn: Turn, message: JSON, headers: Headers, writer: StreamWriter) -> Response:
    steps: list[Step] = [Wait(turn.latency)] if turn.latency else []
    if not (turn.faults or turn.latency or turn.gap or turn.packet):
        whole = writer.write(message, turn.chunking, exchange.partial_json, exchange.replayed)
        return Response(200, headers, whole, streamed=True)
    events = frames(message, turn.chunking, exchange.partial_json, exchange.replayed)
    body = _with_faults(exchange, events, turn.faults)
    if turn.gap:
        body = [step for event in body for step in (Wait(turn.gap), event)][1:]
    return Response(200, headers, steps=[*steps, b"", *_packets(body, turn.packet)], streamed=True)


def _with_faults(exchange: Exchange, events: list[bytes], faults: tuple[Fault, ...]) -> list[Step]:
    steps: list[Step] = []
    sent = 0
    for position, fault in sorted(((_position(fault, events), fault) for fault in faults), key=lambda pair: pair[0]):
        steps += events[sent:position]
        sent = position
        match fault.kind:
            case "event":
                steps.append(frame({"type": fault.name}))
            case "stall":
                steps.append(Wait(fault.seconds))
            case "drop":
                steps.append(Drop())
            case "error":
                exchange.error = error_object(fault.status)
                steps.append(frame(error_body(200, exchange.error, request_id(exchange.number))))
        if _is_fatal(fault):
            exchange.fault, exchange.delivered = fault.kind, position >= len(events) - 1
            return steps
    return steps + list(events[sent:])


def _is_fatal(fault: Fault) -> bool:
    return fault.seconds == math.inf if fault.kind == "stall" else fault.kind != "event"


def _position(fault: Fault, events: list[bytes]) -> int:
    """How many frames go out before the fault. Pings are not counted as events, since SDKs hide them."""
    after = fault.after
    ends = [index + 1 for index, event in enumerate(events) if event is not PING]
    if isinstance(after, int):
        return ([0, *ends])[min(after, len(ends)) if after >= 0 else max(len(ends) + after, 0)]
    prefix = f"event: {after or 'content_block_delta'}\n".encode()
    matches = [end for end in ends if events[end - 1].startswith(prefix)] or ends[:1]
    return matches[0] if after else matches[(len(matches) - 1) // 2]


def _packets(steps: list[Step], size: int | None) -> list[Step]:
    """Joins what has no pause in it into one write, or splits it into writes of `size` bytes."""
    out: list[Step] = []
    run: list[bytes] = []
    for step in (*steps, None):
        if isinstance(step, bytes):
            run.append(step)
            continue
        if run:
            data, run = b"".join(run), []
            out += [data[at : at + size] for at in range(0, len(data), size)] if size and data else [data]
        if step is not None:
            out.append(step)
    return out
