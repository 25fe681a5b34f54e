"""What the loop did with each kind of reply."""

from collections import Counter

from stopreason.checks.reactions import Reaction
from stopreason.checks.replies import client_calls, results_for, sequel
from stopreason.strategies.moves import MOVES
from stopreason.strategies.trials import Trial
from stopreason.transcript import Exchange

_FIRST_REPLIES = 8  # a long run only repeats itself


class Coverage:
    def __init__(self) -> None:
        # The moves after which the loop sent another request, and whether it does so after its very first reply.
        self.went_on: dict[str, bool] = {}
        self.answered: set[str] = set()  # the moves whose calls got results
        self.notes: dict[str, None] = {}
        self._counts: Counter[tuple[str, str]] = Counter()

    def record(self, trial: Trial, endless: str | None = None) -> None:
        """`endless` names the replies that went round."""
        if endless:
            self._counts[f"without end: {endless}", _ending(trial)] += 1
            return
        if trial.fault:
            self._counts[f"tool fault: {trial.fault[1]}", _reaction(trial, 0) if trial.exchanges else "stopped"] += 1
            return
        positions = {exchange.number: index for index, exchange in enumerate(trial.exchanges)}
        seen: set[tuple[str, str]] = set()
        for exchange, played in list(trial.replies())[:_FIRST_REPLIES]:
            index = positions.get(exchange.number)
            if index is None or played.step is None or played.step.cut:
                continue
            later = sequel(trial.exchanges, index)
            if later and later.retry and not exchange.delivered:
                continue  # the SDK's doing, not the loop's
            move = played.step.move
            unjudged = not trial.real and exchange.stop_reason == "pause_turn"
            seen.add((f"{move} (not judged: no server tool)" if unjudged else move, _reaction(trial, index)))
            if trial.real and any(not following.violation for following in trial.exchanges[index + 1 : index + 2]):
                self.went_on[move] = self.went_on.get(move) or index == 0
                self._note_omissions(exchange, trial.exchanges[index + 1])
            if results_for(trial.exchanges, index):
                self.answered.add(move)
            if unjudged:
                break
        self._counts.update(seen)

    def _note_omissions(self, exchange: Exchange, later: Exchange) -> None:
        calls = client_calls(exchange)
        if exchange.stop_reason != "tool_use" or later.request is None:
            return
        ids = {call["id"] for call in calls}
        for message in later.request.messages[-3:]:
            if ids.intersection(message.calls):
                kinds = Counter(block["type"] for block in exchange.content if block.get("text") != "")
                kinds -= Counter(block.get("type") for block in message.blocks)
                for kind in sorted(kinds.keys() - {"text"}):
                    self.notes[f"Replies go back without some `{kind}` blocks. The API accepts that."] = None

    def reactions(self) -> list[Reaction]:
        order = {name: index for index, name in enumerate(MOVES)}
        rows = [Reaction(reply, outcome, runs) for (reply, outcome), runs in self._counts.items()]
        return sorted(rows, key=lambda row: (order.get(row.reply.partition(" (not")[0], len(order)), row.reply))


def _reaction(trial: Trial, index: int) -> str:
    exchange, later = trial.exchanges[index], sequel(trial.exchanges, index)
    if later is None:
        return _ending(trial) if exchange is trial.exchanges[-1] else "stopped"
    if later.violation:
        return "sent an invalid request"
    if results := results_for(trial.exchanges, index):
        return "answered with an error" if any(result.get("is_error") for result in results.values()) else "answered"
    same = exchange.request and later.request and exchange.request.messages == later.request.messages
    return "retried" if same else "continued"


def _ending(trial: Trial) -> str:
    outcome = trial.outcome
    if trial.ran_away or outcome.ending in ("hung", "stopped") or trial.transcript.verdicts:
        return "never stopped"
    if outcome.ending == "raised":
        return f"raised {outcome.cause}" if outcome.error else outcome.cause
    return "stopped"
