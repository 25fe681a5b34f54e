import asyncio

import anthropic
import pytest
from anthropic import beta_async_tool, beta_tool

from stopreason import call, error, pause, reply, say, truncated
from tests.sdk import WEATHER, WEB_SEARCH, bug, create, params, results, streamed, user

BETAS = ["message-threads-2026-08-12"]


def start(send=create, **fields):
    return send(betas=BETAS, thread={"type": "create"}, **fields)


def go_on(previous, *messages, **fields):
    thread = {"type": "continue", "previous_message_id": getattr(previous, "id", previous)}
    return anthropic.Anthropic(max_retries=0).beta.messages.create(
        **params(betas=BETAS, thread=thread, **fields) | {"messages": list(messages)}
    )


def code_of(*arguments, **fields):
    with pytest.raises(anthropic.APIStatusError) as caught:
        go_on(*arguments, **fields)
    return caught.value.status_code, caught.value.body["error"].get("details", {}).get("error_code")


def get_weather(city: str) -> str:
    """The weather in a city."""
    return f"18 C in {city}"


async def get_weather_async(city: str) -> str:
    """The weather in a city."""
    return get_weather(city)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_tool_runner_works_with_its_defaults(claude, stream, asynchronous):
    claude.script(reply(call("get_weather", {"city": "Paris"}), call("get_weather", {"city": "Rome"})))
    claude.script(pause(), call("get_weather"), say("Mild.").expect(tool="get_weather", result="18 C"))
    if asynchronous:
        tools = [beta_async_tool(get_weather_async, name="get_weather"), WEB_SEARCH]
        runner = anthropic.AsyncAnthropic().beta.messages.tool_runner(**params(tools=tools, stream=stream))
        final = asyncio.run(runner.until_done())
    else:
        tools = [beta_tool(get_weather), WEB_SEARCH]
        final = anthropic.Anthropic().beta.messages.tool_runner(**params(tools=tools, stream=stream)).until_done()
    assert final.content[0].text == "Mild."
    assert [request["thread"]["type"] for request in claude.transcript.requests] == ["create"] + ["continue"] * 3
    assert [each.result for each in claude.transcript.calls][:2] == ["18 C in Paris", "18 C in Rome"]


def test_the_tool_runner_recovers_from_an_expired_thread_and_that_is_no_fault(claude):
    @beta_tool
    def slow() -> str:
        """Takes hours."""
        claude.advance(7200)
        return "done"

    claude.script(call("slow"), say("At last."))
    anthropic.Anthropic().beta.messages.tool_runner(**params(tools=[slow])).until_done()
    assert [exchange.status for exchange in claude.transcript.exchanges] == [200, 404, 200]


def test_pairing_is_judged_on_the_whole_thread(claude):
    claude.script(reply(call("get_weather"), call("get_weather")))
    first = start(tools=[WEATHER])
    with pytest.raises(anthropic.BadRequestError, match=first.content[1].id):
        go_on(first, user(results(first)["content"][:1]))
    assert bug(claude).findings[0].kind == "pairing"


def test_a_reply_is_continued_once_and_a_failure_does_not_use_it_up(claude):
    claude.script(say("a"), error(529), say("b"))
    first = start()
    assert code_of(first, user()) == (529, None)
    go_on(first, user())
    assert code_of(first, user()) == (400, "thread_already_continued")


def test_what_cannot_be_continued(claude):
    claude.script(say("unstored"), truncated(call("a", {"b": "cd"})), say("cut off").cut(clean=True))
    for previous in ("msg_unknown", create(), start(), start(streamed)):
        assert code_of(previous, user()) == (404, "thread_not_found")


def test_a_stream_is_not_stored_until_it_ends(claude):
    claude.script(say("a"), say("slowly").delay(between=1), say("c"))
    first = start()
    with go_on(first, user(), stream=True) as stream:
        second = next(stream).message
        assert code_of(first, user()) == (400, "thread_continue_in_flight")
        assert code_of(second, user()) == (404, "thread_not_found")
        list(stream)
    assert go_on(second, user()).content[0].text == "c"


def test_fixed_fields_are_fixed_and_others_free(claude):
    claude.script(then=say("a"))
    second = go_on(start(), user(), max_tokens=99)
    assert code_of(second, user(), model="claude-opus-4-6") == (400, "thread_fingerprint_mismatch")
    assert code_of(second, user(), system="Be brief.") == (400, None)
    assert [finding.code for finding in bug(claude).findings] == [
        "thread-fingerprint-mismatch",
        "thread-create-only-field",
    ]


def test_a_paused_thread_takes_no_user_message(claude):
    claude.script(pause())
    assert code_of(start(tools=[WEB_SEARCH]), user()) == (400, None)
    assert bug(claude).findings[0].code == "thread-bad-continuation"
