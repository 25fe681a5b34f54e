"""The faults that only spies on the tools can see."""

from collections.abc import Iterator
from itertools import permutations

from stopreason.checks import Finding
from stopreason.checks.replies import client_calls, why_unfinished
from stopreason.checks.results import swapped_result, truncated_call, values_in
from stopreason.protocol.jsontext import JSON
from stopreason.strategies.spies import ToolRun
from stopreason.strategies.trials import Trial
from stopreason.transcript import Exchange


def spied_faults(trial: Trial) -> Iterator[Finding]:
    """Each run of a tool is put down to a call. A call from a whole reply is tried first, and accounts for one run."""
    calls = [(exchange, call) for exchange in trial.exchanges for call in client_calls(exchange)]
    run_of: dict[str, ToolRun] = {}
    for run in trial.tool_runs:
        causes = [(exchange, call) for exchange, call in reversed(calls) if _could_cause(exchange, call, run)]
        causes.sort(key=lambda cause: (cause[1]["id"] in run_of, bool(why_unfinished(cause[0]))))
        if not causes:
            continue  # the agent called it for reasons of its own
        exchange, call = causes[0]
        if why_unfinished(exchange):
            yield truncated_call(trial.transcript, exchange, call["id"], run.name)
        elif call["id"] in run_of:
            yield Finding(
                "repeated-call",
                f"your loop ran `{run.name}` twice for one call.",
                "Keep a tool's result, and send that again when a request is retried.",
                transcript=trial.transcript,
                exchange=run.after,
                ids=(call["id"],),
            )
        elif run.finished:
            run_of[call["id"]] = run
    yield from _swaps(trial, run_of)


def _could_cause(exchange: Exchange, call: JSON, run: ToolRun) -> bool:
    if call["name"] != run.name or exchange.number > run.after:
        return False
    values = list(values_in(call.get("input")))
    return any(value in run.arguments for value in values) or (not values and exchange.number == run.after)


def _swaps(trial: Trial, run_of: dict[str, ToolRun]) -> Iterator[Finding]:
    calls = [call for call in trial.transcript.calls if call.id in run_of and call.answered_in and not call.is_error]
    for call, other in permutations(calls, 2):
        own, others = run_of[call.id], run_of[other.id]
        # Runs can be told apart only by an argument that one call has and the other lacks.
        told_apart = call.name != other.name or any(
            value in own.arguments and value not in others.arguments
            for value in set(values_in(call.input)) - set(values_in(other.input))
        )
        if call.asked_in == other.asked_in and told_apart and call.result == str(others.result) != str(own.result):
            yield swapped_result(trial.transcript, call, other)
