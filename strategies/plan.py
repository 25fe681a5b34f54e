"""A run's replies are chosen before the agent starts, and bound to each request as it arrives."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count, cycle

from msgspec import Struct

from stopreason.protocol.request import Request, Settings
from stopreason.scripts.parts import Call
from stopreason.scripts.script import Script
from stopreason.scripts.turn import Turn
from stopreason.strategies.maker import Maker
from stopreason.strategies.moves import MOVES, PLAIN_ANSWER
from stopreason.strategies.offer import Limits, Offer
from stopreason.transcript import Transcript, Verdict

type ToolFault = tuple[str, str]  # a spied tool, and what goes wrong in its first run


class Step(Struct, frozen=True):
    move: str
    tool: str | None = None  # the one to call first; by default, one that the loop is known to answer
    variant: int = 0
    chunks: tuple[int, ...] = ()
    cut: tuple[str, int] | None = None  # "drop", "close" or "error", after this many events of a stream


class Plan(Struct, frozen=True):
    """After `steps`, `cycle` goes round without end. Without one, every further request gets a plain answer."""

    steps: tuple[Step, ...] = ()
    cycle: tuple[Step, ...] = ()
    fault: ToolFault | None = None


class Offers:
    """All that the agent has offered so far, and what is known of its tools."""

    def __init__(self, limits: Limits, in_process: bool = True) -> None:
        self.limits = limits
        self.in_process = in_process
        self.seen: dict[Settings, Offer] = {}
        self.answered: list[str] = []  # the tools after which the loop goes on

    def of(self, settings: Settings) -> Offer:
        if settings not in self.seen:
            self.seen[settings] = Offer(settings, self.limits)
        return self.seen[settings]

    def bind(self, step: Step, offer: Offer, markers: Iterator[int], previous: Call | None = None) -> Turn | None:
        if step.tool is not None and step.tool not in offer.tools:
            return None
        usual = [name for name in self.answered if name in offer.tools] or list(offer.tools)
        tools = usual if step.tool is None else [step.tool, *(name for name in usual if name != step.tool)]
        maker = Maker(offer, tools, step.variant, markers, previous, self.in_process)
        turn = MOVES[step.move].turn(maker)
        if turn is None or turn.error or turn.faults or not offer.settings.stream:
            return turn
        if step.chunks:
            turn = turn.chunks(step.chunks)
        if step.cut and (turn.stop != "tool_use" or maker.may_lose_input()):
            kind, after = step.cut
            turn = turn.fail(after=after) if kind == "error" else turn.cut(after, clean=kind == "close")
        return turn


class Played(Struct, frozen=True):
    turn: Turn
    step: Step | None = None


class FuzzPlayer:
    """Plays `opening` as it stands, then a plan's steps or a script's turns."""

    transcript: Transcript  # of the fake that it plays in

    def __init__(self, offers: Offers, opening: Sequence[Turn], source: Plan | Script) -> None:
        self.played: list[Played] = []
        self.real = True  # the API could have sent every reply
        self.tail_start: int | None = None  # the index in `played` from which replies went round
        self._offers, self._opening = offers, deque(opening)
        ahead, tail = (source.steps, source.cycle) if isinstance(source, Plan) else (source.turns, source.tail)
        self._ahead: deque[Step | Turn] = deque(ahead)
        self._tail: Iterator[Step | Turn] = cycle(tail or [Step(PLAIN_ANSWER)])
        self._markers = count()
        self._previous: Call | None = None

    def turn_for(self, request: Request) -> Turn:
        offers = self._offers
        offer = offers.of(request.settings)
        if threading.current_thread().name == "stopreason-server":
            offers.in_process = False
        if self._opening:
            played = Played(self._opening.popleft())
        elif self._is_sdk_retry():
            played = self.played[-1]  # a failure lasts until the SDK gives up, so that the loop itself sees it
        else:
            played = self._next(offer)
            self.real &= offer.could_send(played.turn)
        self.played.append(played)
        self._previous = next((part for part in played.turn.parts if isinstance(part, Call)), None)
        return played.turn

    def _is_sdk_retry(self) -> bool:
        step = self.played[-1].step if self.played else None
        return bool(step and MOVES[step.move].family == "failure" and self.transcript.exchanges[-1].retry)

    def _next(self, offer: Offer) -> Played:
        if self._ahead:
            if played := self._bind(self._ahead[0], offer):
                self._ahead.popleft()
                return played
            # The step waits for a request that allows it: a router may come before the loop, say.
            return Played(offer.closing())
        if self.tail_start is None:
            self.tail_start = len(self.played)
        return self._bind(next(self._tail), offer) or Played(offer.closing())

    def _bind(self, source: Step | Turn, offer: Offer) -> Played | None:
        if isinstance(source, Turn):
            return Played(offer.closing() if source == offer.limits.closing else source)
        turn = self._offers.bind(source, offer, self._markers, self._previous)
        return None if turn is None else Played(turn, source)

    def leftovers(self) -> list[Verdict]:
        return []
