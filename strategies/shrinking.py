"""Making a script as short and as plain as its fault allows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from stopreason.checks import Finding
from stopreason.checks.replies import results_for
from stopreason.scripts.builders import turn_of, usual_stop
from stopreason.scripts.parts import Call
from stopreason.scripts.script import Script
from stopreason.scripts.turn import Turn
from stopreason.strategies.judge import Judge
from stopreason.strategies.moves import family_of
from stopreason.strategies.trials import Bench, Trial

_MOST_REQUESTS = 800  # for one fault, beyond ten times the run that showed it
_LONG_TAIL = 4
_PERIODS = 3


@dataclass(frozen=True)
class Sighting:
    """`script` leaves out the bench's opening."""

    finding: Finding
    trial: Trial
    script: Script
    repeatable: bool = True


def runaway_cause(trial: Trial) -> str:
    middle = len(trial.played) // 2
    if trial.exchanges and results_for(trial.exchanges, min(middle, len(trial.exchanges) - 1)):
        return "uncapped"  # whatever the replies stopped for, to the loop they were rounds of calls
    return _cause_in(played.turn for played in trial.played[middle:])


def _cause_in(endless: Iterable[Turn]) -> str:
    """Going on after an ending, retrying without end and having no cap are three faults."""
    families = set(map(family_of, endless))
    return next((family for family in ("ending", "failure") if families == {family}), "uncapped")


class Shrinker:
    def __init__(self, bench: Bench, judge: Judge, finding: Finding, trial: Trial) -> None:
        self._bench, self._judge = bench, judge
        self._tried: set[str] = set()
        self._give_up_at = bench.requests + _MOST_REQUESTS + 10 * len(trial.exchanges)
        self._endless = finding.kind == "runaway" and trial.ran_away and runaway_cause(trial)
        self._best = Sighting(finding, trial, bench.script(trial.turns_before(None)), repeatable=False)

    def shrink(self, period: int = 1) -> Sighting:
        """`period` is the length of the cycle that a runaway was given."""
        if not any(map(self._attempt, self._first_scripts(period))):
            return self._best
        before = None
        while before != self._best.script:
            before = self._best.script
            self._shrink(lambda script: script.turns, lambda script, turns: Script(turns, then=script.tail))
            # Each attempt at a tail takes the whole budget of requests, and a long run of pauses was made to measure.
            tail = self._best.script.tail
            if self._endless and (len(tail) <= _LONG_TAIL or all(family_of(turn) == "calls" for turn in tail)):
                self._shrink(lambda script: script.tail, lambda script, tail: Script(script.turns, then=tail or None))
        return self._best

    def _first_scripts(self, period: int) -> Iterator[Script]:
        finding, trial, bench = self._best.finding, self._best.trial, self._bench
        turns = trial.turns_before(None)
        if self._endless:
            start = len(turns) - 1 if trial.tail_start is None else trial.tail_start
            before, tail = turns[len(bench.opening) : start], turns[start:]
            yield Script(then=list(map(self._without_inputs, tail[:period])))
            yield Script(then=tail[:period])
            yield from (Script(before, then=tail[: period * times]) for times in range(1, _PERIODS + 1))
            yield Script(before, then=tail)
            return
        if finding.exchange is not None:
            yield bench.script(trial.turns_before(finding.exchange + 1))
        yield bench.script(turns)

    def _attempt(self, script: Script) -> bool:
        key = repr(script)
        if key in self._tried or self._bench.requests > self._give_up_at or not script.tail:
            return False
        if (
            self._endless
            and self._best.repeatable
            and _cause_in(script.tail) not in (self._endless, _cause_in(self._best.script.tail))
        ):
            return False
        self._tried.add(key)
        target = self._best.finding
        trial = self._bench.run(script, self._best.trial.fault)
        found = self._judge.findings(trial, lambda other: (other.kind, other.code) == (target.kind, target.code))
        if found:
            self._best = Sighting(found[0], trial, script)
        return bool(found)

    def _shrink(
        self, get: Callable[[Script], tuple[Turn, ...]], put: Callable[[Script, tuple[Turn, ...]], Script]
    ) -> None:
        def current() -> tuple[Turn, ...]:
            return get(self._best.script)

        def attempt(turns: tuple[Turn, ...]) -> bool:
            return turns != current() and self._attempt(put(self._best.script, turns))

        size = len(current())
        while size:
            start = 0
            while start < len(current()):
                if not attempt(current()[:start] + current()[start + size :]):
                    start += size
            size //= 2
        # All at once first, since a long run is usually one reply many times over.
        if plain := self._plain_call():
            attempt((plain,) * len(current()))
        attempt(tuple(map(self._without_inputs, current())))
        for index in range(len(current())):
            while any(
                attempt((*current()[:index], turn, *current()[index + 1 :])) for turn in self._simpler(current()[index])
            ):
                pass

    def _plain_call(self) -> Turn | None:
        offers = self._bench.offers
        for offer in list(offers.seen.values()):
            for name in offers.answered:
                if name in offer.tools:
                    return self._without_inputs(offer.call(name, 0))
        return None

    def _without_inputs(self, turn: Turn) -> Turn:
        """`call("name")` makes its own input, which will often do."""
        if turn.cut_at is not None and turn.cut_at >= 0:
            return turn
        pinned = self._bench.offers.limits.inputs
        parts = (
            replace(part, input=None) if isinstance(part, Call) and part.name not in pinned else part
            for part in turn.parts
        )
        return replace(turn, parts=tuple(parts))

    def _simpler(self, turn: Turn) -> Iterator[Turn]:
        closing, plain = self._bench.offers.limits.closing, self._plain_call()
        if turn in (closing, plain):
            return
        if plain:
            yield plain
        yield replace(turn, chunking=None, packet=None, usage=None)
        yield replace(turn, faults=())
        parts = turn.parts
        if family_of(turn) == "ending" and parts:
            yield replace(turn, stop=usual_stop(parts), stop_details=None, cut_at=None)
        removable = len(parts) - (turn.cut_at is not None or turn.stop == "pause_turn")
        for kept in [parts[: len(parts) // 2]] * (removable > 3 and removable == len(parts)) + [
            parts[:index] + parts[index + 1 :] for index in range(removable)
        ]:
            follows_parts = turn.stop == usual_stop(parts, turn.cut_at) and turn.cut_at is None
            yield replace(turn, parts=kept, stop=turn_of(*kept).stop if follows_parts else turn.stop)
        yield self._without_inputs(turn)
