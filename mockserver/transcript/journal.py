"""A transcript for a server that runs for days."""

from collections import deque

from stopreason.protocol.request import Message, Request, Settings
from stopreason.transcript.exchange import Exchange
from stopreason.transcript.transcript import Transcript

MOST_EXCHANGES = 1000
MOST_BYTES = 16 * 1024 * 1024

_MOST_FAULTS_OF_A_KIND = 20
_MOST_EVIDENCE = 256 * 1024  # bytes of the request that an old fault keeps


class Journal(Transcript):
    """Keeps the latest exchanges, and the first with each fault. A reply must be complete before the next `add`.

    Bytes are those of the requests, and a part that the request before had too is counted once.
    """

    def __init__(self, most_exchanges: int = MOST_EXCHANGES, most_bytes: int = MOST_BYTES) -> None:
        self._recent: deque[Exchange] = deque()
        super().__init__(self._recent)
        self.total = 0
        self._most_exchanges, self._room = most_exchanges, most_bytes
        self._sizes: deque[int] = deque()
        self._settings: Settings | None = None
        self._messages: list[Message] = []
        self._faulty: dict[int, Exchange] = {}
        self._faults: dict[str, set[str]] = {}

    def add(self, exchange: Exchange) -> None:
        recent, sizes = self._recent, self._sizes
        if recent:
            request = recent[-1].request
            sizes.append(size := self._growth(request) if request else 0)
            self._room -= size
            while sizes and (self._room < 0 or len(recent) >= self._most_exchanges):
                self._room += sizes.popleft()
                oldest = recent.popleft()
                if oldest.violation or oldest.verdicts:
                    self._keep_if_new(oldest)
        recent.append(exchange)
        self.total += 1

    def snapshot(self) -> Transcript:
        """What is kept, to be read. The copies that reading makes go when it does."""
        transcript = Transcript([*self._faulty.values(), *self._recent])
        transcript.verdicts = list(self.verdicts)
        return transcript

    def _growth(self, request: Request) -> int:
        size = 0 if request.settings is self._settings else len(request.settings.raw)
        messages = request.messages
        for message in set(messages).difference(self._messages) if len(messages) > 1 else messages:
            size += len(message.raw)
        self._settings, self._messages = request.settings, messages
        return size + 8 * len(messages)

    def _keep_if_new(self, exchange: Exchange) -> None:
        faults = [(verdict.kind, verdict.message) for verdict in exchange.verdicts]
        if exchange.violation:
            faults.append((exchange.violation.rule, ""))
        for kind, wording in faults:
            known = self._faults.setdefault(kind, set())
            if wording not in known and len(known) < _MOST_FAULTS_OF_A_KIND:
                known.add(wording)
                self._faulty[exchange.number] = exchange
        request = exchange.request if exchange.number in self._faulty else None
        if request and len(request.settings.raw) + sum(len(each.raw) for each in request.messages) > _MOST_EVIDENCE:
            exchange.sent = exchange.request = None
