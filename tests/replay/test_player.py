import asyncio
import types
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import anthropic
import pytest

from stopreason import AgentBug, FakeClaude, say
from stopreason.cassettes import Cassette, Exchange
from stopreason.cassettes.replay import RecordedToolError, script_of
from tests.replay.sessions import (
    MODEL,
    answered,
    assistant,
    body,
    loop,
    refused,
    result,
    text,
    tool_session,
    use,
    user,
)

HI = body(user("Hi"))
ONE_OF_TWO = body(user("Hi"), assistant(use(1), use(2)), user([result(1)]))
TWO_OF_TWO = body(user("Hi"), assistant(use(1), use(2)), user([result(1), result(2)]))
MISSING = "messages.1: `tool_use` ids were found without `tool_result` blocks immediately after: toolu_2."


def failure(cassette, client, *requests, **options):
    with pytest.raises(AgentBug) as raised, FakeClaude() as claude:
        claude.replay(cassette, **options)
        for request in requests:
            client.messages.create(**request)
    [finding] = raised.value.findings
    return finding


def test_a_saved_session_replays(claude, client, tmp_path):
    tool_session().save(tmp_path / "session.jsonl")
    claude.replay(tmp_path / "session.jsonl")
    assert loop(client) == "Done: Look twice"


def test_a_miss_shows_the_path_both_values_and_how_to_record_again(client):
    finding = failure(tool_session(system="Be brief"), client, body(user("Look twice"), system="Be kind"))
    assert finding.kind == "mismatch"
    assert finding.message.splitlines()[1:] == ["  system", '    recorded: "Be brief"', '    sent:     "Be kind"']
    assert "--stopreason-record=rewrite" in finding.fix


def test_a_miss_is_held_against_the_closest_conversation(client):
    cassette = Cassette([answered(body(user(name)), text("Hello")) for name in ("Ann", "Bob")])
    assert "exchange 2" in failure(cassette, client, body(user("Bob"), max_tokens=7)).message


def test_unplayed_exchanges_fail(client):
    finding = failure(tool_session(), client, body(user("Look twice")))
    assert finding.kind == "unused"
    assert "2 of the 3 exchanges" in finding.message


def test_an_exchange_is_played_once(client):
    assert "has been played" in failure(Cassette([answered(HI, text("Hello"))]), client, HI, HI).message


def test_a_conversation_is_played_in_order(client):
    cassette = tool_session()
    assert "after exchange 1" in failure(cassette, client, cassette.exchanges[1].request).message


def test_then_answers_only_after_the_end(client):
    cassette = Cassette([answered(HI, text("Hello"))])
    assert failure(cassette, client, body(user("Other")), then="More").kind == "mismatch"
    with FakeClaude() as claude:
        claude.replay(cassette, then=say("More"))
        assert [client.messages.create(**HI).content[0].text for _ in range(2)] == ["Hello", "More"]


def test_concurrent_conversations_come_in_any_order(claude, client):
    prompts = [f"Job {number}" for number in range(12)]
    claude.replay(
        Cassette([each for n, prompt in enumerate(prompts) for each in tool_session(prompt, 10 * n).exchanges])
    )
    with ThreadPoolExecutor(6) as pool:
        done = list(pool.map(lambda prompt: loop(client, prompt), reversed(prompts)))
    assert done == [f"Done: {prompt}" for prompt in reversed(prompts)]


def test_like_conversations_recorded_side_by_side_replay_one_after_the_other(claude, client):
    pairs = zip(tool_session(first=1).exchanges, tool_session(first=5).exchanges, strict=True)
    claude.replay(Cassette([exchange for pair in pairs for exchange in pair]))
    assert [loop(client), loop(client)] == ["Done: Look twice"] * 2


def test_a_redacted_recording_replays(claude, client, tmp_path):
    tool_session("Mail ann@example.com").save(tmp_path / "clean.jsonl", redact=[r"\w+@example\.com"])
    claude.replay(tmp_path / "clean.jsonl")
    assert loop(client, "Mail ann@example.com") == "Done: Mail [REDACTED]"


def test_a_recorded_stream_is_sent_byte_for_byte(claude, client):
    exchange = answered(HI, text("Hello there"), streamed=True)
    exchange.body = b": a comment\n\n" + exchange.body
    claude.replay(Cassette([exchange]))
    with client.messages.with_streaming_response.create(**HI, stream=True) as response:
        assert response.read() == exchange.body


@pytest.mark.parametrize(("timing", "times_out"), [(False, False), (True, True)])
def test_timing_is_kept_on_request(claude, client, timing, times_out):
    exchange = answered(HI, text("Hello there"), streamed=True)
    exchange.timing = [(300, 0.5), (len(exchange.body), 90)]
    claude.replay(Cassette([exchange]), timing=timing)
    try:
        list(client.messages.create(**HI, stream=True))
    except Exception as error:
        assert times_out and "time" in f"{error!r}".lower()
    else:
        assert not times_out


def test_a_stream_that_was_cut_is_cut_again_for_either_client(client):
    whole = answered(HI, text("Hello there"), streamed=True)
    cassette = Cassette([replace(whole, body=whole.body.partition(b"event: content_block_stop")[0])])
    with FakeClaude() as claude:
        claude.replay(cassette)
        with client.messages.stream(**HI) as stream:
            assert stream.get_final_message().stop_reason is None
        assert claude.transcript.exchanges[0].fault == "close"
    with FakeClaude() as claude, pytest.raises(anthropic.APIConnectionError):
        claude.replay(cassette)
        client.messages.create(**HI)


@pytest.mark.parametrize("stream", [False, True])
def test_recorded_failures_are_retried_at_once(claude, client, stream):
    limited = refused(HI, 429, headers={"retry-after": "3000"})
    claude.replay(Cassette([Exchange(HI, dropped=True), limited, answered(HI, text("Hello"))]))
    started = claude.engine.clock.now()
    reply = client.with_options(max_retries=2).messages.create(**HI, stream=stream)
    assert list(reply)
    assert claude.engine.clock.now() - started < 60
    assert [each.retry for each in claude.transcript.exchanges] == [0, 1, 2]


def test_a_client_that_retries_more_gets_the_recorded_error_again(claude, client):
    claude.replay(Cassette([refused(HI, 529, "Very busy")]))
    with pytest.raises(anthropic.APIStatusError, match="Very busy"):
        client.with_options(max_retries=2).messages.create(**HI)


@pytest.mark.parametrize("change", [{"model": "anthropic/claude-x"}, {"max_tokens": 9000, "stop_sequences": [" "]}])
def test_what_the_api_accepted_is_accepted_whatever_the_rules_say(claude, client, change):
    claude.replay(Cassette([answered(HI | change, text("Hello"))]))
    assert client.messages.create(**HI | change).content[0].text == "Hello"


def test_an_ignored_path_does_not_hide_a_broken_request(client):
    cassette = Cassette([answered(TWO_OF_TWO, text("Done"))])
    assert failure(cassette, client, ONE_OF_TWO, ignore_paths=["messages"]).kind == "pairing"


def test_a_rebuilt_request_is_matched_by_its_messages_and_its_settings_are_still_judged(client):
    cassette = Cassette([replace(answered({"messages": HI["messages"]}, text("Hello")), exact_request=False)])
    assert failure(cassette, client, HI | {"stop_sequences": [" "]}).kind == "invalid"
    with FakeClaude() as claude:
        claude.replay(cassette)
        assert client.messages.create(**HI, system="Anything").content[0].text == "Hello"


def test_a_recorded_refusal_is_replayed_in_its_own_words(claude, client):
    request = HI | {"stop_sequences": [" "]}
    claude.replay(Cassette([refused(request, 400, "An older wording")]))
    with pytest.raises(anthropic.BadRequestError, match="An older wording"):
        client.messages.create(**request)


@pytest.mark.parametrize("last", [refused(ONE_OF_TWO, 400, MISSING), Exchange(ONE_OF_TWO)])
def test_a_recorded_pairing_fault_fails_until_it_is_repaired(client, last):
    cassette = Cassette([answered(HI, use(1), use(2)), last])
    assert failure(cassette, client, HI, ONE_OF_TWO).kind == "pairing"
    assert failure(cassette, client, HI).kind == "unused"
    assert failure(cassette, client, HI, body(user("Something else"))).kind == "mismatch"
    with FakeClaude() as claude:
        claude.replay(cassette)
        assert [client.messages.create(**each).stop_reason for each in (HI, TWO_OF_TWO)] == ["tool_use", "end_turn"]


def run_on_a_thread(client):
    @anthropic.beta_tool
    def look(n: int) -> str:
        """Looks."""
        return f"saw {n}"

    runner = client.beta.messages.tool_runner(model=MODEL, max_tokens=100, tools=[look], messages=[user("Look twice")])
    return runner.until_done().content[0].text


def test_threads_are_the_same_conversation_on_either_side(client):
    plain = tool_session()
    with FakeClaude() as claude:
        claude.replay(plain, ignore_paths=["tools"])
        assert run_on_a_thread(client) == "Done: Look twice"
    sent = claude.transcript.requests
    assert [request["thread"]["type"] for request in sent] == ["create", "continue", "continue"]
    threaded = [replace(exchange, request=request) for exchange, request in zip(plain.exchanges, sent, strict=True)]
    expired = refused(sent[1], 404, details={"error_code": "thread_not_found"})
    for exchanges, agent in (
        (threaded, run_on_a_thread),
        (threaded, loop),
        ([threaded[0], expired, *plain.exchanges[1:]], loop),
    ):
        with FakeClaude() as claude:
            claude.replay(Cassette(exchanges), ignore_paths=["tools", "cache_control"])
            assert agent(client) == "Done: Look twice"


def test_a_thread_that_began_before_the_recording_replays(claude, client):
    def resumed(number):
        thread = {"type": "continue", "previous_message_id": f"msg_{number}"}
        return {"model": MODEL, "max_tokens": 100, "messages": [user([result(number)])], "thread": thread}

    claude.replay(Cassette([answered(resumed(1), use(2), id="msg_2"), answered(resumed(2), text("Done"), id="msg_3")]))
    betas = ["message-threads-2026-08-12"]
    assert [client.beta.messages.create(**resumed(n), betas=betas).id for n in (1, 2)] == ["msg_2", "msg_3"]


def test_a_cassette_is_also_a_script(claude, client):
    claude.script(script_of(tool_session()))
    assert loop(client, "Any prompt") == "Done: Look twice"


def test_recorded_results_stand_in_for_tools(claude, client):
    tools = claude.replay(tool_session()).tools
    assert loop(client, look=tools["look"]) == "Done: Look twice"


def test_stand_ins_replace_functions_and_put_them_back(claude, client):
    async def look(n):
        raise AssertionError("the real tool ran")

    module = types.SimpleNamespace(look=look, TOOLS={"look": look})
    history = [
        user("Hi"),
        assistant(use(1, n=1), use(2, n=2)),
        user([result(1, "one"), result(2, "no", is_error=True)]),
    ]
    cassette = Cassette([answered(HI, use(1, n=1), use(2, n=2)), Exchange(body(*history))])
    tools = claude.replay(cassette).tools
    client.messages.create(**HI)
    with tools.replacing(module):
        with pytest.raises(RecordedToolError, match=r"^no$"):
            asyncio.run(module.look(n=2))
        assert asyncio.run(module.TOOLS["look"](n=1)) == "one"
    assert module.look is module.TOOLS["look"] is look
    with pytest.raises(LookupError, match="look"), tools.replacing({}):
        pass
