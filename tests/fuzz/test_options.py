"""What `fuzz` sends, what it reports, and when it refuses to pass."""

import os
import sys
from pathlib import Path

import pytest

from stopreason import Script, call, fuzz, pause, reply
from stopreason.strategies import FuzzError
from stopreason.strategies.offer import UNKNOWN_TOOL
from tests.fuzz.support import findings_of, kinds_of, run_pasted
from tests.quality.buggy_loops import BUGS, AnswersFirstCallOnly, IgnoresStopReason, ReadsTextOfFirstBlock
from tests.quality.parts import TOOLS, Chat, Loop, Streaming, assistant, client, request, text_of, tool, user


def sent_to(loop, **options):
    """Every reply of a search."""
    replies = []
    fuzz(
        lambda: loop()(),
        invariants=lambda transcript: replies.extend(transcript.replies),
        **{"seed": 0, "examples": 5} | options,
    )
    return replies


def calls_among(replies):
    return [block for message in replies for block in message["content"] if block["type"] == "tool_use"]


def test_an_agent_that_never_reaches_the_fake_is_an_error():
    with pytest.raises(FuzzError, match=r"never reached the fake.*KeyError: 'API_KEY'"):
        fuzz(lambda: {}["API_KEY"])


def test_an_agent_that_never_answers_a_call_is_an_error():
    with pytest.raises(FuzzError, match="never answered a call"):
        fuzz(lambda: text_of(client().messages.create(**request([user("Hi")]))), seed=0, examples=0)


def test_an_agent_that_keeps_its_history_between_runs_is_an_error():
    with pytest.raises(FuzzError, match="kept its history"):
        fuzz(Chat(), seed=0)


def test_replies_obey_the_request_and_the_users_limits():
    class Strict(Loop):
        options = {  # noqa: RUF012
            "tools": [*TOOLS, tool("purge", table="string") | {"strict": True}],
            "tool_choice": {"type": "auto", "disable_parallel_tool_use": True},
        }

    Strict.options["tools"][-1]["input_schema"]["additionalProperties"] = False
    replies = sent_to(Strict, avoid="add", inputs={"get_weather": {"city": "Paris"}})
    calls = calls_among(replies)
    assert {each["name"] for each in calls} == {"get_weather", "purge"}
    assert all(each["input"] == {"city": "Paris"} for each in calls if each["name"] == "get_weather")
    assert all(
        list(each["input"]) == ["table"]
        for message in replies
        if message["stop_reason"] == "tool_use"
        for each in calls_among([message])
        if each["name"] == "purge"
    )
    assert max(len(calls_among([message])) for message in replies) == 1
    assert {block["type"] for message in replies for block in message["content"]} == {"text", "tool_use"}
    assert "stop_sequence" not in {message["stop_reason"] for message in replies}


def test_only_the_tools_that_are_named_get_called():
    called = {each["name"] for each in calls_among(sent_to(Loop, only_tools=["get_weather"]))}
    assert called == {"get_weather", UNKNOWN_TOOL}


@pytest.mark.slow
def test_a_pause_without_a_server_tool_is_in_the_table_and_no_finding():
    class NeverResumes(Loop):
        def is_paused(self, response):
            return False

    rows = [row for row in fuzz(lambda: NeverResumes()(), seed=0, examples=0).reactions if "pause" in row.reply]
    assert [(row.reply, row.outcome) for row in rows] == [("pause_turn (not judged: no server tool)", "stopped")]


def test_each_distinct_fault_is_reported_once_and_a_retired_model_hides_none():
    class Several(AnswersFirstCallOnly, IgnoresStopReason, ReadsTextOfFirstBlock):
        options = {"model": "claude-3-opus-20240229"}  # noqa: RUF012

    findings = findings_of(lambda: Several()())
    assert sorted(finding.kind for finding in findings) == ["crash", "invalid", "pairing", "truncated-call"]
    for finding in findings:
        with pytest.raises(AssertionError, match=f"^{finding.kind}:"):
            run_pasted(finding, Several=Several)


def test_invariants_are_searched_and_shrunk():
    def adds_only_after_the_weather(transcript):
        names = [each.name for each in transcript.calls if each.answered_in and not each.is_error]
        assert names[:1] != ["add"], "add came first"

    def short(transcript):
        transcript.assert_within(requests=6)

    order, budget = findings_of(lambda: Loop()(), invariants=[adds_only_after_the_weather, short])
    assert order.message.startswith("`adds_only_after_the_weather` does not hold: add came first")
    assert order.script.turns == (call("add"),)
    assert budget.script.turns == (call("get_weather"),) * 6


@pytest.mark.slow
def test_gateway_shapes_are_off_by_default():
    class KeepsEveryEnding(Loop):
        def finish(self, response):
            if response.stop_reason == "end_turn" and response.content and len(self.messages) == 1:
                self.messages.append(assistant(response.content))
                return self("Sure?")
            return text_of(response)

    assert fuzz(lambda: KeepsEveryEnding()(), seed=0).faults == 0
    assert "pairing" in kinds_of(lambda: KeepsEveryEnding()(), gateway=True)


@pytest.mark.slow
def test_after_starts_every_run_with_the_given_turns():
    opening = call("add", {"a": 1, "b": 2})
    [finding] = findings_of(BUGS["AnswersFirstCallOnly"].agent, after=[opening])
    assert finding.script.turns == (opening, reply(call("get_weather"), call("get_weather")))


def test_a_kind_can_be_accepted_for_one_tool():
    def kinds(tool_name, ignore):
        script = Script(reply(call(tool_name), stop="max_tokens"))
        return kinds_of(BUGS["IgnoresStopReason"].agent, only=script, ignore=ignore)

    assert kinds("get_weather", ["truncated-call:add"]) == ["truncated-call"]
    for accepted in ("truncated-call:add", "truncated-call"):
        with pytest.raises(pytest.fail.Exception, match="DID NOT RAISE"):
            kinds("add", [accepted])


def test_only_judges_a_script_that_the_search_would_not():
    class NeverResumes(Loop):
        def is_paused(self, response):
            return False

    assert kinds_of(lambda: NeverResumes()(), only=Script(then=pause())) == ["abandoned"]


@pytest.mark.slow
def test_a_seed_repeats_a_search():
    first, second, other = (sent_to(Streaming, seed=seed, examples=20) for seed in (1, 1, 2))
    assert first == second != other


@pytest.mark.slow
def test_failures_are_kept_tried_first_and_forgotten_once_fixed(profile):
    database, loops, runs = profile(max_examples=2).database, [ReadsTextOfFirstBlock], []

    def search():
        runs.clear()
        fuzz(lambda: loops[0]()(), invariants=lambda transcript: runs.append(transcript.replies))

    def first_empty_reply():
        with pytest.raises(AssertionError):
            search()
        return next(index for index, replies in enumerate(runs) if replies and not replies[0]["content"])

    assert first_empty_reply() > 10
    assert first_empty_reply() <= 3
    loops[0] = Loop
    search()
    assert not any(database.data.values())


@pytest.mark.slow
def test_the_profile_sets_the_number_of_examples(profile):
    def runs(max_examples):
        profile(max_examples=max_examples)
        return fuzz(lambda: Loop()(), seed=0).runs

    assert runs(60) - runs(20) >= 20


@pytest.mark.slow
def test_shards_share_a_search_under_xdist(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parents[2]), *sys.path]))
    pytester.makepyfile("""
        import pytest
        from stopreason import fuzz
        from tests.quality.buggy_loops import BUGS
        from tests.quality.parts import Loop

        @pytest.mark.parametrize("shard", range(2))
        def test_sound(shard):
            assert fuzz(lambda: Loop()(), shard=(shard, 2), seed=0).runs < fuzz(lambda: Loop()(), seed=0).runs

        @pytest.mark.parametrize("shard", range(2))
        def test_endless(shard):
            fuzz(BUGS["ResumesPausesOutsideItsCap"].agent, shard=(shard, 2), examples=0)
    """)
    outcome = pytester.runpytest_subprocess("-n", "2", "-p", "no:asyncio")
    assert outcome.parseoutcomes()["passed"] >= 2
    outcome.stdout.fnmatch_lines(["*runaway: *it has no cap*"])
