"""Fuzzing from where a recording went wrong, to see whether a fix holds for the replies that might have come."""

from stopreason.incidents.verdicts import Result
from stopreason.strategies import Report, fuzz

LONGEST_OPENING = 20  # every run plays it, and it must leave room under the loop's own cap


def fuzz_outward(result: Result, *, seed: int | None = None, examples: int | None = None) -> Report:
    """Every run replays the turns before the reply at fault, and then goes its own way. Raises as `fuzz` does."""
    __tracebackhide__ = True
    result.require_stand_ins()
    run, incident = result.run, result.run.incident
    diagnosis, follower = incident.diagnosis, run.follower
    point = diagnosis.point or diagnosis.thread[-1]
    trigger = point.parent if diagnosis.violation else point
    opening = follower.played[: follower.turns_until.get(trigger, 0)] if trigger else []
    # The user's earlier turns are left out with the replies to them.
    dropped, opening = opening[:-LONGEST_OPENING], opening[-LONGEST_OPENING:]
    ended = sum(turn.stop == "end_turn" and not (turn.error or turn.faults) for turn in dropped)
    agent = incident.subject.agent(run.prompts[ended:] or run.prompts[-1:], incident.tools)
    budget = incident.max_requests or len(opening) + 100
    # A branch that the replay never took may offer more tools, and those have no stand-ins.
    only_tools = None if incident.subject.holders is None else list(incident.tools())
    return fuzz(
        agent,
        after=opening,
        seed=seed,
        examples=examples,
        max_requests=budget,
        ignore=diagnosis.waived,
        only_tools=only_tools,
    )
