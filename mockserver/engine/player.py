"""Which turn answers a request."""

from typing import NamedTuple, Protocol

from stopreason.protocol.request import Request
from stopreason.scripts.conditions import Condition
from stopreason.scripts.script import Script
from stopreason.scripts.turn import Turn
from stopreason.transcript import Verdict


class NoTurn(Exception):
    """The player has no answer. The client gets a 400, and the verdict goes into the transcript."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.message)
        self.verdict = verdict


class Player(Protocol):
    """A script, a recording being replayed, or the fuzzer's plan. The engine calls it under its lock."""

    def turn_for(self, request: Request) -> Turn:
        """The turn for a request that the rules accepted, with its whole thread. May raise `NoTurn`."""

    def leftovers(self) -> list[Verdict]:
        """What is wrong if the conversation ends here. Each is reported once."""


class _Queue(NamedTuple):
    """Immutable, so that a copy of a player costs nothing however long its script is."""

    turns: tuple[tuple[int, Turn], ...] = ()  # each with its place in the script
    used: int = 0

    @property
    def head(self) -> tuple[int, Turn]:
        return self.turns[self.used]

    @property
    def left(self) -> tuple[tuple[int, Turn], ...]:
        return self.turns[self.used :]


class ScriptPlayer:
    """A routed turn claims the requests that meet its condition. The others take the plain turns in order."""

    def __init__(self, script: Script | None = None) -> None:
        self._queues: dict[Condition | None, _Queue] = {}  # none of them empty
        self._tail: tuple[Turn, ...] = ()
        self._tail_used = 0
        self._scripted = 0
        if script is not None:
            self.extend(script)

    def __copy__(self) -> ScriptPlayer:
        """A player that goes on from here by itself."""
        twin = ScriptPlayer()
        vars(twin).update(vars(self), _queues=dict(self._queues))
        return twin

    def extend(self, script: Script) -> None:
        added: dict[Condition | None, list[tuple[int, Turn]]] = {}
        for place, turn in enumerate(script.turns, self._scripted):
            added.setdefault(turn.condition, []).append((place, turn))
        for condition, turns in added.items():
            self._queues[condition] = _Queue((*self._queues.get(condition, _Queue()).left, *turns))
        self._scripted += len(script.turns)
        if script.tail:
            self._tail, self._tail_used = script.tail, 0

    def turn_for(self, request: Request) -> Turn:
        if self._queues:
            for condition, queue in sorted(self._queues.items(), key=lambda each: (each[0] is None, each[1].head[0])):
                if condition is None or condition.holds(request):
                    turn = queue.head[1]
                    if not turn.reusable:
                        self._queues[condition] = _Queue(queue.turns, queue.used + 1)
                        if queue.used + 1 == len(queue.turns):
                            del self._queues[condition]
                    return turn
        if self._tail:
            self._tail_used += 1
            return self._tail[(self._tail_used - 1) % len(self._tail)]
        raise NoTurn(self._exhausted(request))

    def _exhausted(self, request: Request) -> Verdict:
        if not self._queues:
            message = f"the script has {_turns(self._scripted)} and your loop asked for another."
            return Verdict("exhausted", message, "Add a turn, or answer the rest with then=; or stop the loop sooner.")
        reasons = [
            f"\n  {_brief(queue.head[1])} needs {unmet.subject} {unmet.expected!r}, but got {_brief(unmet.actual)}"
            for condition, queue in self._queues.items()
            if condition and (unmet := next(condition.unmet(request), None))
        ]
        message = f"none of the turns that are left is meant for this request.{''.join(reasons)}"
        return Verdict("exhausted", message, "Add a turn for it, or correct the conditions.")

    def leftovers(self) -> list[Verdict]:
        unused = [turn for queue in self._queues.values() for _, turn in queue.left if not turn.reusable]
        if not unused:
            return []
        self._queues.clear()
        listing = "".join(f"\n  {_brief(turn)}" for turn in unused[:5]) + ("\n  ..." if unused[5:] else "")
        message = f"your loop stopped with {len(unused)} of the script's {_turns(self._scripted)} unused.{listing}"
        return [Verdict("unused", message, "Find out why the loop stopped, or remove the turns.")]


def _turns(number: int) -> str:
    return f"{number} turn{'' if number == 1 else 's'}"


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 160 else f"{text[:157]}..."
