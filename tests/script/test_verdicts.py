import contextlib
import json

import anthropic
import pytest

from stopreason import AgentBug, FakeClaude, Script, ScriptError, call, error, lint, refuse, reply, say, structured
from stopreason.engine import budget
from tests.sdk import WEATHER, assistant, bug, create, once, params, results, user

STRICT = {**WEATHER, "strict": True, "input_schema": {**WEATHER["input_schema"], "additionalProperties": False}}
FORMAT = {"format": {"type": "json_schema", "schema": STRICT["input_schema"]}}


def answers_first_call_only():
    first = create(tools=[WEATHER])
    history = [user(), assistant(first), user(results(first)["content"][:1])]
    with pytest.raises(anthropic.BadRequestError) as caught:
        create(*history, tools=[WEATHER])
    return history, caught.value


def test_a_swallowed_violation_fails_the_test():
    with pytest.raises(AgentBug) as caught, FakeClaude() as claude:
        claude.script(reply(call("get_weather"), call("get_weather")), say("Sunny."))
        history, refusal = answers_first_call_only()
    (finding,) = caught.value.findings
    assert (finding.kind, finding.script) == ("pairing", Script(reply(call("get_weather"), call("get_weather"))))
    assert "tests/sdk.py:" in finding.location
    assert refusal.body["error"]["message"] == lint(history)[0].message == finding.api_error
    assert refusal.body["request_id"] == refusal.response.headers["request-id"]
    assert 'Reproduce: claude.script(reply(call("get_weather"), call("get_weather")))' in str(caught.value)


def test_a_waived_rule_lets_the_request_through():
    with FakeClaude(ignore={"model-retired"}) as claude:
        claude.script(say("a"))
        assert create(model="claude-3-opus-latest").content[0].text == "a"


def test_a_script_can_carry_its_waivers(claude):
    script = Script(say("a"), ignore="model-retired")
    claude.script(script)
    assert create(model="claude-3-opus-latest").content[0].text == "a"
    assert repr(script) == 'Script(say("a"), ignore=["model-retired"])'


def test_running_past_the_script_fails(claude):
    claude.script(say("a"))
    create()
    with pytest.raises(anthropic.BadRequestError, match="the script has 1 turn"):
        create()
    assert [finding.kind for finding in bug(claude).findings] == ["exhausted"]


def test_unused_turns_fail(claude):
    claude.script(say("a"), say("b"), then=say("c"))
    create()
    assert 'say("b")' in bug(claude).findings[0].message


def test_the_tests_own_failure_is_not_hidden_by_unused_turns():
    with pytest.raises(ZeroDivisionError), FakeClaude() as claude:
        claude.script(say("a"))
        raise ZeroDivisionError


def test_an_unhandled_refusal_is_the_cause_of_the_failure():
    with pytest.raises(AgentBug) as caught, FakeClaude():
        create(user(""))
    assert isinstance(caught.value.__cause__, anthropic.BadRequestError)


def never_gives_up():
    client = anthropic.Anthropic()
    while True:
        with contextlib.suppress(Exception):
            create(client=client)


def test_a_runaway_gets_an_ending_then_errors_and_is_then_stopped():
    with pytest.raises(AgentBug) as caught, FakeClaude() as claude:
        claude.script(Script(then=refuse(), max_requests=5))
        never_gives_up()
    seen = [exchange.stop_reason or exchange.status for exchange in claude.transcript.exchanges]
    assert seen == ["refusal"] * 5 + ["end_turn"] + [400] * 4
    assert [(finding.kind, finding.script.max_requests) for finding in caught.value.findings] == [("runaway", 5)]


@pytest.mark.parametrize("script", [Script(), Script(then=refuse())])
def test_an_endless_loop_is_stopped_without_a_budget(monkeypatch, script):
    monkeypatch.setattr(budget, "ENDLESS_REPLIES", 20)
    monkeypatch.setattr(budget, "ENDLESS_REFUSALS", 20)
    with pytest.raises(AgentBug, match="still asking after 20 requests"), FakeClaude() as claude:
        claude.script(script)
        never_gives_up()


def test_a_spent_script_stops_a_loop_whose_requests_differ(monkeypatch):
    monkeypatch.setattr(budget, "ENDLESS_REFUSALS", 20)
    with pytest.raises(AgentBug, match="still asking after 20 requests"), FakeClaude():
        for number in range(100):
            with contextlib.suppress(Exception):
                create(system=f"It is {number} o'clock.")


def test_a_cache_that_is_written_and_never_read_is_not_kept(claude):
    claude.script(then="a")
    for number in range(2):
        text = f"Request {number}. " + "Some rules. " * 2000
        create(user(f"q{number}"), system=[{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}])
    with pytest.raises(AssertionError, match="cache"):
        claude.transcript.assert_cached()


def test_separate_conversations_are_no_runaway(claude, monkeypatch):
    monkeypatch.setattr(budget, "ENDLESS_REPLIES", 3)
    claude.script(then=call("a"))
    assert {create(user(f"task {n}")).stop_reason for n in range(9)} == {"tool_use"}


def test_the_sdks_retries_are_free():
    with FakeClaude(max_requests=2) as claude:
        claude.script(*[error(529), error(500), say("a")] * 2)
        assert [create(client=anthropic.Anthropic()).content[0].text for _ in range(2)] == ["a", "a"]


IMPOSSIBLE = [
    (call("a", id="functions.a:0"), {}, "cannot be the id"),
    (reply(call("a", id="x"), call("a", id="x")), {}, "the same id"),
    (call("get_weather"), {"tools": [WEATHER], "tool_choice": {"type": "none"}}, "tool_choice is `none`"),
    (say("a"), {"tools": [WEATHER], "tool_choice": {"type": "any"}}, "it has text"),
    (reply(), {"tools": [WEATHER], "tool_choice": {"type": "any"}}, "it has no call"),
    (call("b"), {"tools": [WEATHER], "tool_choice": {"type": "tool", "name": "get_weather"}}, "it calls 'b'"),
    (
        reply(call("get_weather"), call("get_weather")),
        {"tools": [WEATHER], "tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
        "parallel tool use is off",
    ),
    (call("get_weather", {"city": 3}), {"tools": [STRICT]}, "breaks the schema"),
    (say("Sunny."), {"output_config": FORMAT}, "it is not JSON"),
    (structured({"town": "a"}), {"output_config": FORMAT}, "output format"),
]


@pytest.mark.parametrize(("turn", "fields", "reason"), IMPOSSIBLE)
def test_a_turn_that_the_api_could_not_send_is_the_authors_mistake(turn, fields, reason):
    with pytest.raises(ScriptError, match=reason):
        once(turn, **fields)
    assert once(turn.anyway(), **fields).stop_reason == turn.stop


@pytest.mark.parametrize(
    ("turn", "fields"),
    [
        (call("get_weather"), {"tools": [STRICT], "tool_choice": {"type": "any"}}),
        (call("get_weather", {"city": 3}), {"tools": [WEATHER]}),
        (refuse(), {"tools": [WEATHER], "tool_choice": {"type": "any"}}),
        (structured(), {"output_config": FORMAT}),
        (reply('{"city":', '"a"}'), {"output_config": FORMAT}),
        (refuse("No."), {"output_config": FORMAT}),
    ],
)
def test_a_turn_that_it_could_send_is_not(turn, fields):
    assert once(turn, **fields).stop_reason == turn.stop


def test_the_transcript_has_requests_as_sent_and_calls_with_their_results(claude):
    claude.script(reply(call("get_weather", {"city": "Paris"}), call("get_weather")), call("get_weather"))
    first = create(tools=[WEATHER])
    answered = results(first)
    answered["content"][1] |= {"is_error": True, "content": [{"type": "text", "text": "No such city"}]}
    create(user(), assistant(first), answered, tools=[WEATHER])
    transcript = claude.transcript
    assert json.loads(json.dumps(transcript.requests))[0] == params(tools=[WEATHER])
    assert [(c.result, c.is_error) for c in transcript.calls] == [
        ("18 C", False),
        ("No such city", True),
        (None, False),
    ]
    transcript.assert_calls(("get_weather", {"city": "Paris"}, "18 C"), "get_weather", call("get_weather"))
    transcript.assert_results("18 C", "No such city", None)
    with pytest.raises(AssertionError, match=r"(?s)- .*Rome.*\+ .*Paris"):
        transcript.assert_calls(("get_weather", {"city": "Rome"}), "get_weather", "get_weather")
    with pytest.raises(AssertionError, match="results differ"):
        transcript.assert_results("18 C")


def test_a_result_is_seen_behind_a_prefill(claude):
    claude.script(call("get_weather"), say(" mild"))
    first = create()
    create(
        user(), assistant(first), results(first), {"role": "assistant", "content": "It is"}, model="claude-haiku-4-5"
    )
    claude.transcript.assert_results("18 C")


def test_a_test_cannot_corrupt_later_requests_through_the_transcript(claude):
    claude.script(then=lambda request: request.last)
    create()
    claude.transcript.requests[0]["messages"][0]["content"] = "changed"
    assert create().content[0].text == "hi"


def test_a_history_is_stored_once(claude):
    claude.script(then=say("a"))
    history = [user()]
    for number in range(3):
        history += [assistant(create(*history)), user(f"and {number}")]
    assert len({id(message) for exchange in claude.transcript.exchanges for message in exchange.sent.messages}) == 4
