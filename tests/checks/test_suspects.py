"""The checks that a script can ask for, on transcripts of the real SDK."""

from contextlib import suppress

import pytest

from stopreason import FakeClaude, answer, call, pause, refuse, reply, say, truncated
from stopreason.checks import ON_REQUEST, check
from tests.quality import buggy_loops as buggy
from tests.quality.parts import Incomplete, Loop, Searching, Streaming

WEATHER, ADD = call("get_weather", {"city": "Paris"}), call("add", {"a": 1, "b": 2})


def kinds(loop, *turns):
    fake = FakeClaude().script(*turns, then=answer()).open()
    returned = False
    try:
        with suppress(Incomplete):
            loop()()
            returned = True
    finally:
        fake.close()
    return [finding.kind for finding in check(fake.transcript, ON_REQUEST, returned)]


@pytest.mark.parametrize(
    ("faulty", "fixed", "turn", "kind"),
    [
        (buggy.StopsAtPause, Searching, pause(), "abandoned"),
        (buggy.LooksAtFirstBlockOnly, Loop, reply("Checking.", WEATHER), "abandoned"),
        (buggy.IgnoresStopReason, Loop, reply(WEATHER, stop="max_tokens"), "truncated-call"),
        (buggy.IgnoresStopReason, Loop, refuse(WEATHER), "truncated-call"),
        (buggy.RunsCallsOfUnfinishedStream, Streaming, WEATHER.cut(-2, clean=True), "truncated-call"),
        (buggy.TrustsEndOfStream, Streaming, say("It is").cut(clean=True), "cut-stream"),
        (buggy.SortsCallsButNotIds, Loop, reply(WEATHER, ADD), "pairing"),
    ],
)
def test_a_check_tells_a_faulty_loop_from_its_fix(faulty, fixed, turn, kind):
    assert kinds(faulty, turn) == [kind]
    assert kinds(fixed, turn) == []


def test_a_cut_call_may_be_answered_with_an_error():
    assert kinds(buggy.IgnoresStopReason, truncated(WEATHER)) == []


def test_a_stream_that_lost_only_message_stop_is_whole():
    assert kinds(buggy.TrustsEndOfStream, say("It is.").cut(-1, clean=True)) == []


def test_a_stream_that_lost_only_message_stop_may_be_given_up():
    class GivesUp(Streaming):
        def wants_tools(self, response):
            return False

    assert kinds(GivesUp, WEATHER.cut(-1, clean=True)) == []


def test_an_unknown_check_is_named():
    with pytest.raises(ValueError, match="'abandonned' is not a check"):
        check(FakeClaude().transcript, ["abandonned"])
