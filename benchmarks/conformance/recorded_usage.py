"""Recorded requests, each with the token counts that the API gave it."""

from dataclasses import dataclass
from functools import cache

from benchmarks.corpus import message_exchanges
from stopreason.protocol.request import Request, request_of
from stopreason.protocol.sse import events


@dataclass(frozen=True)
class Counted:
    source: str
    file: str
    index: int
    request: Request
    message: dict  # of a stream, the one in `message_start`
    streamed: bool

    @property
    def read(self):
        return self.message["usage"].get("cache_read_input_tokens") or 0

    @property
    def written(self):
        return self.message["usage"].get("cache_creation_input_tokens") or 0

    @property
    def input_tokens(self):
        return self.message["usage"]["input_tokens"] + self.read + self.written


def _message(response):
    if isinstance(response, dict):
        return response
    return next(
        (event["message"] for event in events((response or "").encode()) if event["type"] == "message_start"), {}
    )


@cache
def counted():
    """Every accepted request that is stored as it was sent, in the order of its cassette."""
    found = []
    for record in message_exchanges():
        if record["status"] == 200 and record["request"] and not record["suspect"]:
            message = _message(record["response"])
            if message.get("usage", {}).get("output_tokens"):  # a stub counts nothing
                place = record["source"], record["file"], record["index"]
                found.append(
                    Counted(*place, request_of(record["request"]), message, isinstance(record["response"], str))
                )
    return sorted(found, key=lambda each: (each.source, each.file, each.index))
