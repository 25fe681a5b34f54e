"""A reproduced incident, cut down to the fewest turns and the least text that still show its fault."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from stopreason.cassettes.replay import RecordedToolError, RecordedTools
from stopreason.checks import Finding
from stopreason.incidents.runs import USUAL_PROMPT, Run
from stopreason.incidents.scrubbing import Scrubber, fewest
from stopreason.incidents.subject import IncidentError
from stopreason.incidents.verdicts import Result
from stopreason.protocol.jsontext import encode
from stopreason.scripts.builders import answer
from stopreason.scripts.script import Script
from stopreason.scripts.turn import Turn
from stopreason.strategies import fuzzing
from stopreason.strategies.agents import Agent, Function
from stopreason.strategies.judge import Judge
from stopreason.strategies.shrinking import Shrinker
from stopreason.strategies.trials import Bench

_USUAL_BUDGET = 100
_PROMPT_TRIES = 30

Results = dict[str, tuple[tuple[Any, bool], ...]]  # for each tool, what it gives and whether that is an error


@dataclass(frozen=True)
class Case:
    """All that a regression test needs."""

    turns: tuple[Turn, ...]
    tail: tuple[Turn, ...]  # empty unless the fault is a runaway
    prompts: tuple[str, ...]
    results: Results
    budget: int

    @property
    def script(self) -> Script:
        return Script(
            self.turns, then=self.tail or None, max_requests=None if self.budget == _USUAL_BUDGET else self.budget
        )

    def tools(self) -> RecordedTools:
        return RecordedTools.giving(
            {
                name: [RecordedToolError(result) if failed else result for result, failed in results]
                for name, results in self.results.items()
            }
        )


def shrink(result: Result) -> tuple[Case, Finding]:
    """The finding is the one that the case brings out."""
    if result.verdict != "reproduced":
        raise IncidentError(f"only a reproduced incident can be shrunk, and the verdict is {result.verdict}")
    if not result.findings:
        raise IncidentError("no rule or check accounts for this fault, so only the recording itself can show it")
    result.require_stand_ins()
    return _Shrinker(result.run, result.findings[0]).shrink()


class _Shrinker:
    _bench: Bench

    def __init__(self, run: Run, finding: Finding) -> None:
        self._incident, self._transcript, self._finding = run.incident, run.transcript, finding
        self._waived = [*run.incident.diagnosis.waived]
        played, tail = run.follower.played, run.incident.diagnosis.tail if finding.kind == "runaway" else []
        point = run.incident.diagnosis.point
        turns = played[: run.follower.turns_until.get(point, len(played))] if tail and point else played
        results: Results = {}
        for call in run.incident.calls if run.incident.subject.holders else ():
            results[call.name] = (*results.get(call.name, ()), (call.result, call.is_error))
        self._case = Case(tuple(turns), tuple(tail), tuple(run.prompts), results, run.incident.budget)

    def shrink(self) -> tuple[Case, Finding]:
        with self._open_bench() as self._bench:
            if not self._attempt():
                raise IncidentError("the fault did not happen again under the same replies, so it cannot be shrunk")
            # Results are given in order, so they have to lose theirs before any turn can go.
            results = self._case.results
            if results and not self._attempt(results={name: given[-1:] for name, given in results.items()}):
                self._attempt(results={name: (max(given, key=_oddness),) for name, given in results.items()})
        shorter = self._shorter_script()
        with self._open_bench() as self._bench:
            self._attempt(turns=shorter.turns, tail=shorter.tail if self._case.tail else ())
            prompts = list(self._case.prompts)
            fewest(prompts, lambda kept: bool(kept) and self._attempt(prompts=tuple(kept)), _PROMPT_TRIES)
            if len(self._case.turns) < _USUAL_BUDGET // 2 and self._incident.max_requests is None:
                self._attempt(budget=_USUAL_BUDGET)
            self._scrub()
            if not self._attempt():
                raise IncidentError("the fault needs the credentials in the recording, or does not happen every time")
        return self._case, replace(self._finding, script=self._case.script)

    def _agent(self, case: Case) -> Agent:
        return self._incident.subject.agent(case.prompts, case.tools)

    def _open_bench(self) -> AbstractContextManager[Bench]:
        return fuzzing.open_bench(self._agent(self._case), self._incident.limits, self._case.budget, self._waived)

    def _shorter_script(self) -> Script:
        case = self._case
        with self._open_bench() as bench:
            bench.trusting = True
            judge, trial = Judge(bench), bench.run(Script(case.turns, then=case.tail or answer()))
            for finding in judge.findings(trial, lambda each: each.kind == self._finding.kind):
                return Shrinker(bench, judge, finding, trial).shrink(max(len(case.tail), 1)).script
        return case.script

    def _scrub(self) -> None:
        offers = {each.request.settings for each in self._transcript.exchanges if each.request}
        own_keys = set(re.findall(r'"([^"]*)":', encode([settings.tools for settings in offers]).decode()))
        scrub = Scrubber(self._incident.diagnosis.cassette.redactor(), own_keys).scrub
        for field in ("prompts", "turns", "tail"):

            def holds(value: Any, field: str = field) -> bool:
                return self._finding_of(replace(self._case, **{field: value})) is not None

            self._case = replace(self._case, **{field: scrub(getattr(self._case, field), holds)})
        for name, given in self._case.results.items():

            def holds_for_tool(value: Any, name: str = name) -> bool:
                return self._finding_of(replace(self._case, results=self._case.results | {name: value})) is not None

            plain = ((USUAL_PROMPT, False),)
            given = plain if holds_for_tool(plain) else scrub(given, holds_for_tool)
            self._case = replace(self._case, results=self._case.results | {name: given})

    def _attempt(self, **changes: Any) -> bool:
        case = replace(self._case, **changes)
        if finding := self._finding_of(case):
            self._case, self._finding = case, finding
        return finding is not None

    def _finding_of(self, case: Case) -> Finding | None:
        """Runs the case as the test that is written for it will."""
        bench, agent, wanted = self._bench, self._agent(case), self._finding
        if isinstance(bench.agent, Function) and isinstance(agent, Function):
            bench.agent.function = agent.function  # entering an agent costs far more than a short run
        else:
            bench.agent = agent
        bench.opening, bench.max_requests, bench.trusting = case.turns, case.budget, True
        trial = bench.run(Script(then=case.tail or answer()))
        found = Judge(bench).findings(trial, lambda each: (each.kind, each.code) == (wanted.kind, wanted.code))
        return found[0] if found else None


def _oddness(result: tuple[Any, bool]) -> tuple[bool, bool, int]:
    return result[1], not result[0], len(str(result[0]))
