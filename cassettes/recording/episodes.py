"""For `new_episodes`: which requests a cassette has already."""

from collections.abc import Iterable

from stopreason.cassettes.cassette import Cassette, Patterns
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.replay import Comparison
from stopreason.cassettes.replay.requests import RequestReader
from stopreason.engine.threads import continued_id
from stopreason.protocol.request import Request, request_of


class Episodes:
    def __init__(self, cassette: Cassette, ignore_paths: Iterable[str], ignore_patterns: Patterns) -> None:
        reader = RequestReader()
        self._comparison = Comparison(ignore_paths, ignore_patterns)
        played = (exchange for exchange in cassette.exchanges if exchange.answered or exchange.dropped)
        self.unplayed = [(request, exchange) for exchange in played if (request := reader.read(exchange))]

    def take(self, live: Exchange) -> Exchange | None:
        body = live.api_request
        if body is None or (live.platform == "bedrock" and body.get("stream")):  # a cassette lacks its binary framing
            return None
        actual = request_of(body)
        for position, (recorded, exchange) in enumerate(self.unplayed):
            if framing(recorded) == framing(actual) and not self._comparison.difference(recorded, actual):
                del self.unplayed[position]
                return exchange
        return None


def framing(request: Request) -> object:
    """The recorded bytes are played as they are, so they must have been asked for in the same way."""
    return request.settings.stream, continued_id(request.settings)
