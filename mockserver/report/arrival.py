"""What of a reply reached the client. The transcript has the whole of it, even where a fault cut it short."""

from copy import copy

from stopreason.engine.delivery import deliver
from stopreason.protocol import sse
from stopreason.protocol.events import StreamWriter
from stopreason.protocol.jsontext import JSON
from stopreason.scripts.turn import Turn
from stopreason.transcript import Exchange


def reply_bytes(exchange: Exchange) -> bytes | None:
    """As recorded, or else the stream as the fake sent it."""
    if exchange.wire is not None or not (exchange.message and exchange.streamed):
        return exchange.wire
    response = deliver(copy(exchange), exchange.turn or Turn(), exchange.message, StreamWriter())
    return response.body + b"".join(step for step in response.steps or () if isinstance(step, bytes))


def arrived(exchange: Exchange) -> tuple[list[JSON], str | None]:
    """The blocks, and the JSON of the last one if that is a call that was cut."""
    blocks, partial_json = exchange.content, exchange.partial_json
    if exchange.fault and not exchange.delivered and exchange.wire is None:
        stream = sse.accumulate(sse.events(reply_bytes(exchange) or b""))
        blocks = stream.message["content"] if stream.message else []
        partial_json = stream.cut_json.get(len(blocks) - 1)
    return [block for block in blocks if isinstance(block, dict)] if isinstance(blocks, list) else [], partial_json
