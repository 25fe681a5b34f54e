"""Which turn answers a request."""

from collections import deque
from collections.abc import Iterator
from itertools import count, cycle
from typing import Protocol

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


class ScriptPlayer:
    """A routed turn claims the requests that meet its condition. The others take the plain turns in order."""

    def __init__(self, script: Script | None = None) -> None:
        self._plain: deque[Turn] = deque()
        self._routed: dict[Condition, deque[tuple[int, Turn]]] = {}
        self._positions = count()
        self._tail: Iterator[Turn] | None = None
        self._scripted = 0
        if script is not None:
            self.extend(script)

    def extend(self, script: Script) -> None:
        self._scripted += len(script.turns)
        for turn in script.turns:
            if turn.condition:
                self._routed.setdefault(turn.condition, deque()).append((next(self._positions), turn))
            else:
                self._plain.append(turn)
        if script.tail:
            self._tail = cycle(script.tail)

    def turn_for(self, request: Request) -> Turn:
        if self._routed:
            for condition, queue in sorted(self._routed.items(), key=lambda route: route[1][0][0]):
                if condition.holds(request):
                    turn = queue[0][1]
                    if not turn.reusable:
                        queue.popleft()
                    if not queue:
                        del self._routed[condition]
                    return turn
        if self._plain:
            return self._plain[0] if self._plain[0].reusable else self._plain.popleft()
        if self._tail:
            return next(self._tail)
        raise NoTurn(self._exhausted(request))

    def _exhausted(self, request: Request) -> Verdict:
        if not self._routed:
            message = f"the script has {_turns(self._scripted)} and your loop asked for another."
            return Verdict("exhausted", message, "add a turn, or answer the rest with then=; or stop the loop sooner.")
        reasons = [
            f"\n  {_brief(queue[0][1])} needs {unmet.subject} {unmet.expected!r}, but got {_brief(unmet.actual)}"
            for condition, queue in self._routed.items()
            if (unmet := next(condition.unmet(request), None))
        ]
        message = f"none of the turns that are left is meant for this request.{''.join(reasons)}"
        return Verdict("exhausted", message, "add a turn for it, or correct the conditions.")

    def leftovers(self) -> list[Verdict]:
        routed = [turn for queue in self._routed.values() for _, turn in queue]
        unused = [turn for turn in (*self._plain, *routed) if not turn.reusable]
        if not unused:
            return []
        self._plain.clear()
        self._routed.clear()
        listing = "".join(f"\n  {_brief(turn)}" for turn in unused[:5]) + ("\n  ..." if unused[5:] else "")
        message = f"your loop stopped with {len(unused)} of the script's {_turns(self._scripted)} unused.{listing}"
        return [Verdict("unused", message, "find out why the loop stopped, or remove the turns.")]


def _turns(number: int) -> str:
    return f"{number} turn{'' if number == 1 else 's'}"


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 160 else f"{text[:157]}..."
