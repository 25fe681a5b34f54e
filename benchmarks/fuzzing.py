"""The fuzzer: its speed, what it finds in the zoo, and how soon. `python -m benchmarks.fuzzing [SEEDS]`."""

import random
import sys
import time
from contextlib import suppress
from statistics import mean, median
from unittest.mock import patch

from examples import correct_loop
from stopreason import AgentBug, fuzz
from stopreason.engine import Engine
from stopreason.strategies.agents import Function
from stopreason.strategies.fuzzing import open_bench, search_all
from stopreason.strategies.judge import Judge
from stopreason.strategies.moves import MOVES
from stopreason.strategies.offer import Limits
from stopreason.strategies.plan import Plan, Step
from stopreason.strategies.reach import Reach
from stopreason.strategies.search import Search
from tests.quality.buggy_loops import BUGS
from tests.quality.correct_loops import CORRECT

MAX_REQUESTS = 100
GIVE_UP = 5000  # requests; a random search that has found nothing by then is counted at this


class Stopwatch:
    """The CPU time that its thread spends inside a function."""

    def __init__(self):
        self.seconds = 0.0

    def around(self, function):
        def timed(*arguments):
            started = time.thread_time()
            try:
                return function(*arguments)
            finally:
                self.seconds += time.thread_time() - started

        return timed


def speed():
    seconds, ratios = [], []
    for seed in range(5):
        agent, engine = Stopwatch(), Stopwatch()
        with patch.object(Engine, "handle", engine.around(Engine.handle)):
            started = time.process_time()
            fuzz(agent.around(lambda: correct_loop.run("Weather in Paris?")), seed=seed)
            seconds.append(time.process_time() - started)
        ratios.append(seconds[-1] / (agent.seconds - engine.seconds))
    return [
        ("fuzz: default run on a correct loop, CPU seconds", median(seconds), "at most 2"),
        ("fuzz: CPU time over that of the agent and its SDK", median(ratios), "at most 1.5"),
    ]


def findings_of(agent, seed):
    try:
        fuzz(agent, seed=seed)
    except AgentBug as failure:
        return failure.findings
    return []


def zoo(seeds):
    found, right, shortest, alone = [], [], [], []
    for bug in BUGS.values():
        for seed in range(seeds):
            findings = findings_of(bug.agent, seed)
            lengths = [len(finding.script.turns) for finding in findings if finding.kind == bug.kind]
            found.append(bool(findings))
            right.append(bool(lengths))
            shortest.append(bool(lengths) and min(lengths) <= bug.turns)
            alone.append(len(findings) == 1)
    alarms = sum(len(findings_of(agent, seed)) for agent in CORRECT.values() for seed in range(seeds))
    bugs = f"fuzz: {len(BUGS)} bugs x {seeds} seeds"
    return [
        (f"{bugs}, % found", 100 * mean(found), "100"),
        (f"{bugs}, % with the right kind", 100 * mean(right), "100"),
        (f"{bugs}, % with the shortest script", 100 * mean(shortest), "100"),
        (f"{bugs}, % reported exactly once", 100 * mean(alone), "100"),
        (f"fuzz: {len(CORRECT)} correct loops x {seeds} seeds, false alarms", alarms, "0"),
    ]


class Found(Exception):
    pass


class FirstSighting(Search):
    """Stops at the first finding of one kind, before any shrinking."""

    kind = ""

    def examine(self, trial, period=1):
        if self.judge.findings(trial, lambda finding: finding.kind == self.kind):
            raise Found
        return False


def at_random(search, seed):
    """Up to five replies of any kind, judged as ours are. One script in ten ends in a reply that repeats for ever."""
    choose, steps = random.Random(seed), list(map(Step, MOVES))
    search.start()
    steps = list(filter(search.possible, steps))
    while search.bench.requests < GIVE_UP:
        tail = (choose.choice(steps),) if choose.random() < 0.1 else ()
        search.attempt(Plan(tuple(choose.choices(steps, k=choose.randint(1, 5))), tail))


def in_order(search, seed):
    search_all(search, Reach(search.bench, ()), seed, None, (0, 1), recall=False)


def requests_to_find(bug, way, seed):
    with open_bench(Function(bug.agent), Limits(), MAX_REQUESTS, ()) as bench, suppress(Found):
        search = FirstSighting(bench, Judge(bench))
        search.kind = bug.kind
        way(search, seed)
    return bench.requests


def efficiency(seeds):
    ours, plain = (
        mean(requests_to_find(bug, way, seed) for bug in BUGS.values() for seed in range(seeds))
        for way in (in_order, at_random)
    )
    return [
        ("fuzz: mean requests to find a bug", ours, ""),
        (f"fuzz: the same with random scripts, given up at {GIVE_UP}", plain, ""),
        ("fuzz: how many times fewer", plain / ours, "more than 1"),
    ]


def measure(seeds=10) -> list[tuple[str, float, str]]:
    return [*speed(), *zoo(seeds), *efficiency(seeds)]


if __name__ == "__main__":
    for row, figure, target in measure(*map(int, sys.argv[1:])):
        print(f"{row:<72}{figure:>10.2f}  {target}")
