"""Prints the faults that plain scripts bring out in the agent, with no help from the fuzzer or its checks."""

import json
import os
from contextlib import suppress

from agents import Settings, chosen, finish, looked_up

from stopreason import AgentBug, FakeClaude, call, pause, refuse, reply, say

PARIS = call("get_weather", {"city": "Paris"})
BEFORE_STOP_REASON = -2
agent, way = chosen(), os.environ["WAY"]


def answer_to(turn):
    """None if the agent raises."""
    looked_up.clear()
    with FakeClaude() as claude, suppress(Exception):
        claude.script(turn, then=say("Sunny."))
        return finish(agent.build(way, Settings(search=True)))
    return None


def runs(turn):
    answer_to(turn)
    return looked_up == ["Paris"]


def never_ends(*turns):
    try:
        with FakeClaude(max_requests=100) as claude, suppress(Exception):
            claude.script(then=turns)
            finish(agent.build(way, Settings(search=True)))
    except AgentBug as bug:
        return [finding.kind for finding in bug.findings] == ["runaway"]
    return False


def faults():
    yield "stops at a pause", answer_to(pause("Searching.")) == "Searching."
    yield "runs a call after refusal", runs(refuse(PARIS))
    yield "runs a call after max_tokens", runs(reply(PARIS, stop="max_tokens"))
    yield "has no cap", (uncapped := never_ends(PARIS))
    yield "leaves pauses out of its cap", not uncapped and never_ends(*[pause()] * 10, PARIS)
    if "stream" in way:
        yield "runs a call from a cut stream", runs(PARIS.cut(BEFORE_STOP_REASON, clean=True))
        yield "takes a cut stream", answer_to(say("It is").cut(BEFORE_STOP_REASON, clean=True)) == "It is"
    if not hasattr(agent, "build_from"):  # over a socket, silence takes real time
        yield "has no time-out", never_ends(say("Sunny.").stall())


print(json.dumps([name for name, found in faults() if found]))
