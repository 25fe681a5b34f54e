"""The search: a sweep of every kind of reply, then endless repeats, then random combinations."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from stopreason.checks import Finding
from stopreason.checks.replies import client_calls, results_for
from stopreason.rules import RULES
from stopreason.scripts.parts import Call
from stopreason.scripts.turn import Turn
from stopreason.strategies.coverage import Coverage
from stopreason.strategies.judge import Judge
from stopreason.strategies.moves import INPUT_MOVES, MOVES, PAUSE, PLAIN_ANSWER, PLAIN_CALL, family_of
from stopreason.strategies.plan import Plan, Step
from stopreason.strategies.shrinking import Shrinker, Sighting, runaway_cause
from stopreason.strategies.spies import FAULTS
from stopreason.strategies.trials import Bench, Trial

_CALL, _ANSWER = Step(PLAIN_CALL), Step(PLAIN_ANSWER)
_LATER = 3  # calls before the "later turn" of the sweep
_MOST_STAGES = 4
_TOOLS_WITH_ODD_INPUTS = 12
_MOST_VARIANTS = 8

Key = tuple[str, str, str]


class Search:
    def __init__(self, bench: Bench, judge: Judge) -> None:
        self.bench, self.judge, self.coverage = bench, judge, Coverage()
        self.sightings: dict[Key, Sighting] = {}
        self.failing: list[Plan] = []
        self.waived: list[str] = []
        self._known: set[Key] = set()
        self._hanging: set[Step] = set()  # a hang takes real time, so these are not tried again at later turns
        self._stages: list[tuple[Step, ...]] = []

    def attempt(self, plan: Plan) -> Trial:
        trial = self.bench.run(plan)
        moves = list(dict.fromkeys(step.move for step in plan.cycle))
        endless = "every kind of call" if moves[2:] else " and ".join(moves)
        self.coverage.record(trial, endless or None)
        if trial.outcome.ending == "hung" and len(played := {each.step for each in trial.played}) == 1:
            self._hanging |= {step for step in played if step and step not in (_CALL, _ANSWER) and not plan.fault}
        if self.examine(trial, max(len(plan.cycle), 1)):
            self.failing.append(plan)
        return trial

    def examine(self, trial: Trial, period: int = 1) -> bool:
        """Shrinks and keeps the faults that are new. True if there were any."""
        before = len(self.sightings)
        for finding in self.judge.findings(trial, lambda finding: self._key(finding, trial) not in self._known):
            if (key := self._key(finding, trial)) in self._known:
                continue
            sighting = Shrinker(self.bench, self.judge, finding, trial).shrink(period)
            # What the fake saw is a fact. A comparison that cannot be repeated may have been chance.
            if sighting.repeatable or finding.status or finding.kind in ("crash", "invariant") or trial.ran_away:
                shrunk = self._key(sighting.finding, sighting.trial)
                self._known |= {key, shrunk}
                self.sightings.setdefault(shrunk, sighting)
        return len(self.sightings) > before

    def _key(self, finding: Finding, trial: Trial) -> Key:
        """One rule can be broken by different faults: after parallel calls, say, and after a cut one."""
        if finding.kind == "runaway" and trial.ran_away:
            return "runaway", "", runaway_cause(trial)
        if finding.status is None:
            return finding.kind, finding.code, ""
        turns = [turn for turn in trial.turns_before(finding.exchange) if turn != self.bench.offers.limits.closing]
        return finding.kind, finding.code, _cause(turns[-1]) if turns else ""

    def start(self) -> Trial:
        """The plainest run. A refusal that no reply caused would end every run, so it is reported and waived."""
        while True:
            trial = self.attempt(Plan())
            if trial.outcome.ending == "hung" and not self.sightings and self.bench.runs < 3:
                continue  # it was only slow to start
            refused = next((exchange for exchange in trial.exchanges if exchange.violation), None)
            if refused is None or refused.violation is None or self.bench.opening:
                break
            rule = refused.violation.rule
            of_history = RULES[rule].stage.name in ("CONTENT", "PAIRING", "PREFILL", "THREADS")
            if rule in self.bench.ignore or (of_history and trial.turns_before(refused.number)):
                break
            self.bench.ignore.append(rule)
            self.waived.append(rule)
        # An agent may have stages with settings of their own, each of which a plain answer ends.
        stages = [
            exchange.request.settings for exchange in trial.exchanges[len(self.bench.opening) :] if exchange.request
        ]
        firsts = [index for index, settings in enumerate(stages[:_MOST_STAGES]) if settings not in stages[:index]]
        self._stages = [(_ANSWER,) * index for index in firsts if index and not trial.ran_away]
        return trial

    def learn_tools(self) -> None:
        """One plain call to each tool. Calls may bring up more: a sub-agent's, say."""
        offers = self.bench.offers
        routes: dict[str, tuple[Step, ...]] = dict.fromkeys(self.tool_names(), ())
        queue = list(routes)
        drawbacks: dict[str, tuple[bool, bool]] = {}
        for name in queue:
            route = (*routes[name], Step(PLAIN_CALL, name))
            trial = self.attempt(Plan(route))
            for index, exchange in enumerate(trial.exchanges):
                calls = [block for block in client_calls(exchange) if block["name"] == name]
                if calls and (result := results_for(trial.exchanges, index).get(calls[0]["id"])):
                    drawbacks.setdefault(name, (bool(result.get("is_error")), not calls[0]["input"]))
            # The sweep uses the first, and learns most from a tool that works and takes arguments.
            offers.answered = sorted(drawbacks, key=drawbacks.__getitem__)
            if new := [other for other in self.tool_names() if other not in routes]:
                routes |= dict.fromkeys(new, route)
                queue += new
                if len(self._stages) < _MOST_STAGES:
                    self._stages.append(route)

    def tool_names(self) -> list[str]:
        return list({name: None for offer in list(self.bench.offers.seen.values()) for name in offer.tools})

    def possible(self, step: Step) -> bool:
        offers = self.bench.offers
        return any(
            offers.bind(step, offer, count(), Call(name) if name else None)
            for offer in list(offers.seen.values())[:20]
            for name in list(offer.tools)[:1] or [""]
        )

    def is_judged(self, step: Step) -> bool:
        """A pause is always tried, but says nothing about a loop that has no server tool."""
        return MOVES[step.move].family != "pause" or any(offer.can_pause for offer in self.bench.offers.seen.values())

    def steps(self) -> list[Step]:
        return [step for name in MOVES if (step := Step(name)) not in self._hanging and self.possible(step)]

    def first_sweep(self) -> Iterator[Plan]:
        return (Plan((step,)) for step in self.steps() if step not in (_CALL, _ANSWER))

    def later_sweep(self, spied: Sequence[str], brief: bool) -> Iterator[Plan]:
        """`brief` is for agents whose every run starts a process."""
        steps, answered = self.steps(), self.bench.offers.answered
        for name in self.tool_names()[: 1 if brief else _TOOLS_WITH_ODD_INPUTS]:
            variants = (Step(move, name, variant) for move in INPUT_MOVES for variant in range(_MOST_VARIANTS))
            yield from (Plan((step,)) for step in variants if self.possible(step))
        for name in answered[:_TOOLS_WITH_ODD_INPUTS]:
            # The repeat shows a swap even if the results echo nothing.
            for move in ("two calls to one tool", "calls to two tools"):
                if self.possible(step := Step(move, name)) and not (brief and name != answered[0]):
                    yield Plan((step, Step("the last call again")))
            if not brief and name != answered[0]:
                yield Plan((Step("max_tokens after a whole call", name),))
        for name in spied:
            for move in (PLAIN_CALL, "two calls to one tool"):
                if self.possible(step := Step(move, name)):
                    yield from (Plan((step,), fault=(name, fault)) for fault in FAULTS)
        if brief:
            going = [step for step in steps if step.move in self.coverage.went_on]
            yield from (Plan(tuple(going[start : start + 4])) for start in range(0, len(going), 4))
            steps = [step for step in steps if step.move in ("end_turn with no content", "error 400", PAUSE)]
        for step in steps if answered else ():
            if step.move in self.coverage.went_on and MOVES[step.move].family != "failure":
                yield Plan((_CALL, *[step] * _LATER))
            else:
                yield from (Plan((*[_CALL] * depth, step)) for depth in (1, _LATER))
        leads = [(Step(PAUSE),)] if PAUSE in self.coverage.went_on else []
        for lead in (*leads, *self._stages):
            yield from (Plan((*lead, step)) for step in steps)

    def endless(self, brief: bool) -> Iterator[Plan]:
        """Later probes depend on earlier ones, so each must be attempted before the next is asked for."""
        going = [step for step in self.steps() if step.move in self.coverage.went_on and step != _ANSWER]
        if brief:
            going = list({MOVES[step.move].family: step for step in reversed(going)}.values())[::-1]
        has_calls = _CALL in going
        calls = [step for step in going if MOVES[step.move].family == "calls"]
        calls += [Step(PLAIN_CALL, name) for name in self.bench.offers.answered[1:] if not brief]
        going = list(dict.fromkeys(going + calls))
        counted_alike = has_calls and self._counts_alike(calls)
        for step in going:
            family = MOVES[step.move].family
            settled = step == _CALL or (counted_alike and family == "calls" and step.move != "two calls to one tool")
            is_a_round = family in ("calls", "pause") or step.move in self.coverage.answered
            if not (settled or self._has_run_away("uncapped" if is_a_round else family)):
                yield Plan(() if self.coverage.went_on.get(step.move, True) else (_CALL,), (step,))
        if has_calls and (second := self.bench.offers.answered[1:2]) and not self._has_run_away("uncapped"):
            yield Plan((), (_CALL, Step(PLAIN_CALL, second[0])))  # past a guard against one tool over and over
        for stage in self._stages:
            if has_calls and not self._has_run_away("uncapped"):
                yield Plan(stage, (_CALL,))
        others = [step for step in going if MOVES[step.move].family != "calls"]
        cycles: list[tuple[Step, ...]] = [(step, _CALL) for step in others if has_calls]
        kinds = list({MOVES[step.move].family: step for step in reversed(others)}.values())
        cycles += [(first, second) for index, first in enumerate(kinds) for second in kinds[:index]]
        if has_calls and Step(PAUSE) in going and not self._has_run_away():
            # Nested limits multiply: as many pauses as it will resume, then a call.
            resumed = len(self.bench.run(Plan((), (Step(PAUSE),))).played) - len(self.bench.opening) - 1
            cycles += [(*[Step(PAUSE)] * resumed, _CALL)] * (resumed > 1)
        for cycle in cycles:
            if not self._has_run_away():
                yield Plan((), cycle)

    def _counts_alike(self, calls: Sequence[Step]) -> bool:
        """Whether each kind of call uses up the loop's cap as a plain one does, and so needs no long run."""
        plain = self.attempt(Plan((), (_CALL,)))
        cap = len(plain.played)
        room = cap - len(self.bench.opening) - 2
        if plain.ran_away or room < 2 or any(exchange.violation for exchange in plain.exchanges):
            return False
        mixes = (Plan((), (_CALL, *calls[start : start + room])) for start in range(1, len(calls), room))
        return all(len(self.attempt(mix).played) == cap for mix in mixes)

    def _has_run_away(self, cause: str | None = None) -> bool:
        return any(key[:2] == ("runaway", "") and cause in (None, key[2]) for key in self._known)

    def attempt_all(self, plans: Iterable[Plan], shard: tuple[int, int] = (0, 1)) -> None:
        for index, plan in enumerate(plans):
            if index % shard[1] == shard[0]:
                self.attempt(plan)


def _cause(turn: Turn) -> str:
    family = family_of(turn)
    return "unfinished" if family in ("ending", "failure") and (turn.parts or family == "ending") else family
