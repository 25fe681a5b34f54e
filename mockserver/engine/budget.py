"""When a loop that keeps asking is a runaway, and how it is stopped."""

from stopreason.protocol.request import Request
from stopreason.scripts.turn import Turn
from stopreason.transcript import Exchange, Verdict

# Without a budget, only a single conversation that goes round this often is taken for a runaway.
ENDLESS_REPLIES = 2500
ENDLESS_REFUSALS = 1000
# Past its budget a loop gets a valid ending, then this many 400s, and is then stopped by force.
LAST_WARNINGS = 3


class Budget:
    def __init__(self, max_requests: int | None = None, *, guard: bool = True) -> None:
        self.max_requests = max_requests
        self.over = 0  # how many requests came after the budget was spent
        self._guard = guard
        self._spent = 0
        self._conversation: object = None
        self._rounds = 0
        self._limit = 0

    def spend(self, exchange: Exchange) -> None:
        if self.over:
            self.over += 1
        elif self.max_requests is not None:
            # An SDK's own retries are free, unless they have no end either.
            self._spent += not 0 < exchange.retry <= self.max_requests
            if self._spent > self.max_requests:
                self.over, self._limit = 1, self.max_requests

    def note_round(self, request: Request | None, turn: Turn | None, whatever_is_asked: bool = False) -> None:
        """Counts the replies in a row that could not end one conversation. `turn` is None for a refused request."""
        if not self._guard or self.max_requests is not None or self.over:
            return
        ends = turn is not None and turn.stop in ("end_turn", "stop_sequence") and not (turn.error or turn.faults)
        if ends or request is None:
            self._rounds = 0
            return
        conversation = whatever_is_asked or (request.settings, request.messages[:1], turn is None)
        self._rounds = self._rounds + 1 if conversation == self._conversation else 1
        self._conversation = conversation
        if self._rounds >= (ENDLESS_REPLIES if turn else ENDLESS_REFUSALS):
            self.max_requests, self._spent = self._rounds, self._rounds

    def verdict(self) -> Verdict:
        return Verdict(
            "runaway",
            f"your loop was still asking after {self._limit} requests.",
            "Cap the number of requests, and stop on every stop reason that you do not handle.",
        )
