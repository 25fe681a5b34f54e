"""`fuzz`: the search from end to end, and what it hands back."""

import os
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from hypothesis import settings

from stopreason.checks.reactions import Reaction
from stopreason.fake import FakeClaude
from stopreason.protocol.jsontext import JSON, plain
from stopreason.report import AgentBug, publish, reactions_table
from stopreason.report.text import counted
from stopreason.scripts import builders
from stopreason.scripts.script import Script, Turns
from stopreason.scripts.turn import Turn
from stopreason.strategies.agents import Agent, Command, Function
from stopreason.strategies.crashes import Allowed
from stopreason.strategies.exploring import Memory, explore, plans
from stopreason.strategies.judge import KINDS, Invariant, Judge
from stopreason.strategies.offer import Limits
from stopreason.strategies.plan import Offers, ToolFault
from stopreason.strategies.progress import progress
from stopreason.strategies.reach import Reach
from stopreason.strategies.search import Search
from stopreason.strategies.shrinking import Sighting
from stopreason.strategies.spies import Tools, spying_on
from stopreason.strategies.trials import Bench
from stopreason.strategies.write_up import agent_source, identity, source_of, write_up


@dataclass(frozen=True)
class Report:
    """What a search covered. Print it for the table of replies and reactions."""

    runs: int
    requests: int
    seed: int
    reactions: list[Reaction] = field(repr=False)
    notes: list[str] = field(repr=False)
    faults: int = 0

    @property
    def summary(self) -> str:
        faults = counted(self.faults, "fault") if self.faults else "No faults"
        work = f"{counted(self.runs, 'run')} and {counted(self.requests, 'request')}"
        return "\n".join([*self.notes, f"{faults} in {work} (seed {self.seed})."])

    def __str__(self) -> str:
        return f"{reactions_table(self.reactions)}\n\n{self.summary}"


def fuzz(
    agent: Callable[[], Any] | Agent,
    *,
    seed: int | None = None,
    examples: int | None = None,
    max_requests: int = 100,
    allow: Allowed | type[BaseException] = (),
    ignore: Iterable[str] = (),
    invariants: Sequence[Invariant] | Invariant = (),
    tools: Tools = (),
    inputs: Mapping[str, JSON | Sequence[JSON]] | None = None,
    avoid: Iterable[str] = (),
    only_tools: Iterable[str] | None = None,
    answer: str | None = None,
    gateway: bool = False,
    hang_after: float | None = 10,
    hosts: Iterable[str] = (),
    shard: tuple[int, int] = (0, 1),
    after: Script | Turns = (),
    only: Script | None = None,
    fault: ToolFault | None = None,
) -> Report:
    """Runs `agent` against all that the API can do, and raises `AgentBug` with every distinct fault that it finds.

    `agent` takes no arguments, is sync or async, and starts a new conversation each time. It runs its real tools, on
    made-up and harmless inputs. docs/fuzzing.md describes the options.
    """
    __tracebackhide__ = True
    if not (isinstance(agent, Agent) or callable(agent)):
        raise TypeError(f"fuzz takes a function, such as lambda: agent.run('Hi'), not {type(agent).__name__}")
    if max_requests < 1 or (examples or 0) < 0 or not 0 <= shard[0] < shard[1]:
        raise ValueError("max_requests must be positive, examples not negative, and shard=(i, n) needs 0 <= i < n")
    runner = agent if isinstance(agent, Agent) else Function(agent, hang_after=hang_after)
    pinned = {
        name: plain([given] if isinstance(given, Mapping) else list(given)) for name, given in (inputs or {}).items()
    }
    closing = builders.answer() if answer is None else builders.answer(answer)
    limits = Limits(pinned, _several(avoid), closing, gateway, None if only_tools is None else _several(only_tools))
    allowed, checks, waived = _several(allow), _several(invariants), _several(ignore)
    accepted = [name for name in waived if name.partition(":")[0] in KINDS]
    waived = [name for name in waived if name not in accepted]
    max_requests *= getattr(getattr(runner, "function", None), "user_turns", 1)
    opening = (after if isinstance(after, Script) else Script(after)).turns
    if only is not None:
        opening, max_requests, waived = only.turns, only.max_requests or max_requests, [*waived, *only.ignore]
    recall = seed is None
    if seed is None:
        seed = 0 if settings().derandomize else random.SystemRandom().randrange(10**6)
    with open_bench(runner, limits, max_requests, waived, _several(hosts), opening) as bench, spying_on(tools) as named:
        search, reach = Search(bench, Judge(bench, allowed, checks, accepted)), Reach(bench, named)
        if only is None:
            search_all(search, reach, seed, examples, shard, recall)
        else:
            bench.trusting = True
            trial = bench.run(script := Script(then=only.tail or closing), fault)
            reach.require_request(trial)
            for finding in search.judge.findings(trial):
                search.sightings.setdefault((finding.kind, finding.code, ""), Sighting(finding, trial, script))
    options = {"allow": _listed(allowed), "invariants": _listed(checks), "tools": _tools_source(tools) if named else ""}
    needed = {
        "ignore": accepted,
        "hosts": bench.hosts,
        "inputs": pinned,
        "avoid": limits.avoid,
        "only_tools": limits.only_tools,
        "answer": answer,
    }
    options |= {name: repr(value) for name, value in needed.items() if value}
    options = {name: source for name, source in options.items() if source}
    findings = [write_up(sighting, bench, options) for sighting in search.sightings.values()]
    if only is not None:  # the test to paste would be the one that is running
        findings = [replace(finding, test=None) for finding in findings]
    notes = [*search.coverage.notes, *search.judge.notes, *reach.notes()]
    notes += [f"The search went on with the rule `{rule}` waived." for rule in search.waived]
    if not findings and only is None:
        reach.require_coverage()
    report = Report(bench.runs, bench.requests, seed, search.coverage.reactions(), notes, len(findings))
    publish(agent_source(runner), findings, report.reactions)
    if findings:
        failure = AgentBug(findings, report.summary, reactions=report.reactions)
        failure.report = report
        raise failure
    return report


@contextmanager
def open_bench(
    agent: Agent,
    limits: Limits,
    max_requests: int,
    ignore: Sequence[str],
    hosts: Sequence[str] = (),
    opening: Sequence[Turn] = (),
) -> Iterator[Bench]:
    # Whatever an agent's threads send between two runs ends here, and never at the real API.
    between_runs = FakeClaude(hosts=hosts).open()
    try:
        with agent:
            offers = Offers(limits, in_process=isinstance(agent, Function))
            yield Bench(agent, offers, max_requests=max_requests, ignore=ignore, hosts=hosts, opening=opening)
    finally:
        between_runs.close()


def search_all(
    search: Search, reach: Reach, seed: int, examples: int | None, shard: tuple[int, int], recall: bool
) -> None:
    bench = search.bench
    brief = isinstance(bench.agent, Command)
    memory = Memory(os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0] + identity(bench.agent))
    if examples is None:
        examples = settings().max_examples // (20 if brief else 2)  # the fixed sweep is the rest of the work
    stage = 0
    with progress(bench.agent.name) as show:
        bench.after_each.append(lambda _: show(stage, f"{bench.runs} runs, {len(search.sightings)} found"))
        first = search.start()
        reach.require_request(first)
        if first.outcome.ending == "hung" and search.sightings:
            return
        reach.require_named_tools()
        search.learn_tools()
        for plan in memory.recall() if recall else ():
            if not search.judge.findings(search.attempt(plan)):
                memory.forget(plan)
        search.attempt_all(search.first_sweep())
        stage += 1
        spied = list(reach.spied)
        search.attempt_all(search.later_sweep(spied, brief), shard)
        stage += 1
        search.attempt_all(search.endless(brief), shard)
        stage += 1
        moves = [step.move for step in search.steps() if search.is_judged(step)]
        going = [move for move in moves if move in search.coverage.went_on]
        streams = any(settings.stream for settings in bench.offers.seen)
        share = len(range(shard[0], examples, shard[1]))
        explore(plans(going, moves, search.tool_names(), streams), share, seed * shard[1] + shard[0], search.attempt)
    for plan in search.failing:
        memory.keep(plan)


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _listed(values: Sequence[Any]) -> str:
    sources = [repr(value) if isinstance(value, str) else source_of(value) for value in values]
    return f"[{', '.join(sources)}]" if sources else ""


def _tools_source(tools: Tools) -> str:
    return "TOOLS" if isinstance(tools, Mapping) else repr(tools)
