"""A sighting as the finding that the user gets: its script, its notes and a test to paste."""

import ast
import inspect
import linecache
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from stopreason.checks import ON_REQUEST, Finding
from stopreason.scripts.script import Script
from stopreason.strategies.agents import Agent, Command, Function
from stopreason.strategies.moves import family_of
from stopreason.strategies.shrinking import Sighting, runaway_cause
from stopreason.strategies.trials import Bench

_RUNAWAYS = {
    "uncapped": (
        "it has no cap, or its caps allow that many.",
        "Count every request against one cap, resumed and retried ones too; or raise `max_requests` above your cap.",
    ),
    "ending": (
        "it goes on after a reply that ended the turn.",
        "Go on only for `tool_use` and `pause_turn`; stop on any other stop reason, or retry it a few times at most.",
    ),
    "failure": ("it retries a failed request without end.", "Give up after a few attempts, and never retry a 400."),
}
_FAULTS = {
    "raise": "raises",
    "raise blank": "raises an exception that has no message",
    "empty": "returns an empty string",
    "huge": "returns 200 KB",
    "stall": "takes five minutes",
}


def write_up(sighting: Sighting, bench: Bench, options: dict[str, str]) -> Finding:
    """`options` has the source of the arguments to `fuzz` that a reproduction needs too."""
    finding, trial = sighting.finding, sighting.trial
    check = next((name for name in (finding.kind, finding.code) if name in ON_REQUEST), None)
    endless = trial.ran_away and finding.kind == "runaway"
    tail = sighting.script.tail
    if tail == (bench.offers.limits.closing,) and sighting.repeatable and trial.tail_start is not None:
        tail = (trial.played[-1].turn,)  # the closing, as the user's limits had it
    script = Script(
        bench.opening,
        sighting.script.turns,
        then=tail,
        max_requests=bench.max_requests if endless else None,
        checks=[check] if check else (),
        ignore=[rule for rule in bench.ignore if rule != finding.code],  # the search may have waived it since
    )
    notes = list(finding.notes)
    if endless:
        advice = _RUNAWAYS[runaway_cause(trial)]
        finding = replace(finding, message=f"{finding.message.rstrip('.')}: {advice[0]}", fix=advice[1])
        transcript = trial.transcript
        spent = f"{transcript.usage.total:,} tokens, about ${transcript.cost:,.2f}"
        notes.append(f"By then it would have used {spent} at list prices, with replies and results this short.")
    if trial.fault:
        notes.append(f"It happens when the tool `{trial.fault[0]}` {_FAULTS[trial.fault[1]]}.")
        options = options | {"fault": repr(trial.fault)}
    if any(turn.stop == "tool_use" and family_of(turn) == "ending" for turn in (*script.turns, *tail)):
        notes.append("On rare occasions the API stops for `tool_use` without making a call. Stop or retry then.")
    if not sighting.repeatable:
        notes.append("It did not happen again under the same replies, so the script is not shrunk.")
    test = _test(finding, script, bench.agent, options)
    return replace(finding, script=script, transcript=trial.transcript, notes=tuple(notes), test=test)


def _test(finding: Finding, script: Script, agent: Agent, options: dict[str, str]) -> str:
    """It uses `fuzz`, since a plain scripted test cannot tell a loop that stops on purpose from one that is wrong."""
    source = agent_source(agent)
    arguments = "".join(f", {name}={value}" for name, value in options.items())
    body = f"script = {script!r}\n    fuzz({source}, only=script{arguments})"
    names = sorted(
        builders_in(repr(script)) | {"fuzz"} | ({"conversation"} if source.startswith("conversation(") else set())
    )
    imports = f"from stopreason import {', '.join(names)}\n"
    if isinstance(agent, Command):
        imports += "from stopreason.strategies import Command\n"
    return f"{imports}\n\ndef test_{finding.kind.replace('-', '_')}():\n    {body}\n"


def builders_in(source: str) -> set[str]:
    """The names that an expression calls, which a test must import."""
    calls = (node.func for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    return {function.id for function in calls if isinstance(function, ast.Name)} - {"float"}


def agent_source(agent: Agent) -> str:
    if isinstance(agent, Command):
        return f"Command({agent.words!r})"
    return source_of(agent.function) if isinstance(agent, Function) else "agent"


def source_of(function: Callable[..., Any]) -> str:
    """An expression for a function, as its user would write it."""
    if written := getattr(function, "source", None):
        return str(written)
    name = getattr(function, "__name__", "agent")
    if name != "<lambda>":
        return name
    code = function.__code__
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:  # the file has changed since
        return "agent"
    lambdas = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno]
    fitting = [node for node in lambdas if len(node.args.args) == code.co_argcount]
    return ast.unparse(fitting[0]) if fitting else "agent"


def identity(agent: Agent) -> str:
    """The same for one agent from one day to the next."""
    if not isinstance(agent, Function):
        return agent.name
    function = inspect.unwrap(agent.function)
    return f"{getattr(function, '__module__', '')}:{getattr(function, '__qualname__', '')}:{agent_source(agent)}"
