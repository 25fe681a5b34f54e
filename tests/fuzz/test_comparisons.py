"""Comparing a loop with itself, where chance or a cap could pass for a fault."""

from itertools import repeat

import pytest

from stopreason import Script, answer, call, fuzz, reply, server_tool, truncated
from stopreason.strategies.likeness import is_among
from tests.fuzz.support import findings_of
from tests.quality.buggy_loops import BUGS
from tests.quality.correct_loops import CORRECT


@pytest.mark.parametrize(
    ("text", "repeats", "expected"),
    [
        ("done in 0.31 s", ["done in 0.25 s", "done in 1e-05 s"], True),
        ("rain in Oslo", ["sun in Oslo", "fog in Oslo", "rain in Oslo"], True),
        ("status 1", repeat("status 0"), False),
        ("status 1 at 17", ["status 0 at 18", "status 0 at 19"], False),
        ("Truncated", ["17", "18"], False),
        ("", [], False),
    ],
)
def test_only_what_changes_between_runs_may_differ(text, repeats, expected):
    assert is_among(text, repeats) is expected


@pytest.mark.parametrize(
    ("name", "turns"),
    [
        ("CapsItsSearches", [reply(*[server_tool()] * 2, call("add")), reply(server_tool(), call("get_weather"))]),
        ("DeclinesBadAndCutCallsAlike", [truncated(call("get_weather"))]),
        ("falls_back_after_a_cut_stream", [answer().cut("message_start", clean=True)]),
    ],
)
def test_no_false_alarm(name, turns):
    assert fuzz(CORRECT[name], only=Script(turns, then=answer())).faults == 0


def test_a_script_that_was_given_is_not_offered_back_as_a_test():
    [finding] = findings_of(BUGS["SendsEmptyResults"].agent, only=Script(reply(stop="tool_use"), then=answer()))
    assert finding.test is None
    assert "without making a call" in finding.notes[0]
