import asyncio
import json
import re
from typing import get_args

import anthropic
import httpx
import pytest
from anthropic.types import ContentBlock, Message, StopReason
from anthropic.types.beta import BetaContentBlock, BetaMessage, BetaRawMessageStreamEvent, BetaStopReason
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

import stopreason as s
from stopreason import FakeClaude, call, reply, say, thinking, truncated
from stopreason.scripts.turn import STOP_REASONS
from tests.script.turns import chunkings, turns
from tests.sdk import WEATHER, create, once, params, plain, streamed

HEADERS = {"x-api-key": "key", "anthropic-version": "2023-06-01"}
EVENT = TypeAdapter(BetaRawMessageStreamEvent)


def raw(**fields):
    return httpx.post("https://api.anthropic.com/v1/messages", headers=HEADERS, json=params(**fields))


def events_of(turn, **fields):
    text = once(turn, raw, stream=True, **fields).text
    return [json.loads(data) for data in re.findall(r"^data: ([^\n]*)", text, re.MULTILINE)]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(turns, chunkings, st.none() | st.integers(1, 200), st.sampled_from([7, 4096]))
def test_the_accumulated_stream_equals_the_unstreamed_reply(turn, chunking, packet, max_tokens):
    delivered = turn.chunks(chunking).packets(packet) if packet else turn.chunks(chunking)
    fields = {"tools": [WEATHER], "betas": [], "max_tokens": max_tokens}
    assert plain(once(delivered, streamed, **fields)) == plain(once(turn, create, **fields))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(turns)
def test_everything_validates_against_the_sdks_types(turn):
    BetaMessage.model_validate_json(once(turn, raw, tools=[WEATHER]).content, strict=True)
    for event in events_of(turn, tools=[WEATHER]):
        if event["type"] != "ping":
            EVENT.validate_python(event)


def test_we_have_every_stop_reason_of_the_sdk():
    assert set(STOP_REASONS) == {*get_args(BetaStopReason), *get_args(StopReason)}
    for stop in STOP_REASONS:
        assert once(reply("a", stop=stop), streamed).stop_reason == stop


def test_we_have_every_block_type_of_the_sdk():
    names = ("advisor", "bash_code_execution", "text_editor_code_execution")
    everything = reply(
        *(thinking("a"), s.redacted_thinking(), "b", s.web_search("c"), s.web_fetch("https://example.invalid")),
        *(s.code_execution("1"), s.tool_search("d"), s.mcp_call("e", "f"), *map(s.server_tool, names)),
        *(s.compaction(), s.fallback("claude-opus-4-8"), call("g")),
        {"type": "container_upload", "file_id": "file_1"},
        {"type": "mcp_tool_listing", "mcp_server_name": "e", "tools": []},
    )
    sent = BetaMessage.model_validate_json(once(everything, raw).content, strict=True)
    classes = [member for union in (BetaContentBlock, ContentBlock) for member in get_args(get_args(union)[0])]
    assert {block.type for block in sent.content} == {get_args(c.model_fields["type"].annotation)[0] for c in classes}
    assert plain(once(everything, streamed, betas=[]))["content"] == plain(sent)["content"]


@pytest.mark.parametrize("namespace", ["stable", "beta"])
def test_one_turn_serves_every_way_of_asking(claude, namespace):
    claude.script(then=reply(thinking("Hm."), "Héllo 😀", call("get_weather", {"city": "Paris"})))

    def messages(client):
        return (client.beta if namespace == "beta" else client).messages

    def text_of(events):
        return "".join(e.delta.text for e in events if e.type == "content_block_delta" and e.delta.type == "text_delta")

    async def asynchronously():
        async with anthropic.AsyncAnthropic() as client:
            async with messages(client).stream(**params()) as stream:
                final = await stream.get_final_message()
            events = [event async for event in await messages(client).create(**params(stream=True))]
            return [await messages(client).create(**params()), final], text_of(events)

    replies, text = asyncio.run(asynchronously())
    client = anthropic.Anthropic()
    with messages(client).stream(**params()) as stream:
        replies += [stream.get_final_message(), messages(client).create(**params())]
    assert text == text_of(messages(client).create(**params(stream=True))) == "Héllo 😀"
    for message in replies:
        thought, said, called = message.content
        assert (thought.thinking, said.text, called.input) == ("Hm.", "Héllo 😀", {"city": "Paris"})


def test_the_framing_is_the_apis():
    response = once(reply("Hi there", call("a", {"k": 1})).chunks(2), raw, stream=True)
    assert response.headers["content-type"] == "text/event-stream; charset=utf-8"
    assert re.fullmatch(r"req_01[1-9A-HJ-NP-Za-km-z]{22}", response.headers["request-id"])
    frames = re.findall(r"event: (\w+)\ndata: ([^\n]*)\n\n", response.text)
    assert "".join(f"event: {name}\ndata: {data}\n\n" for name, data in frames) == response.text
    assert all(name == json.loads(data)["type"] for name, data in frames)
    assert [name.removeprefix("content_block_") for name, _ in frames] == [
        *("message_start", "start", "ping", "delta", "delta", "stop"),
        *("start", "delta", "delta", "delta", "stop", "message_delta", "message_stop"),
    ]
    assert len({len(data) - len(data[:-1].rstrip()) for _, data in frames}) > 3  # uneven padding
    assert [json.loads(data)["delta"]["partial_json"] for _, data in frames[7:10]] == ["", '{"k"', ": 1}"]


def test_a_call_without_arguments_streams_one_empty_fragment():
    assert [e["delta"]["partial_json"] for e in events_of(call("a", {})) if e["type"] == "content_block_delta"] == [""]


def test_a_cut_call_leaves_invalid_json_and_an_open_block():
    turn = truncated(call("write", {"path": "notes.txt", "text": "long"}))
    events = events_of(turn)
    assert "".join(e["delta"]["partial_json"] for e in events if e["type"] == "content_block_delta") == '{"path": "note'
    assert "content_block_stop" not in [event["type"] for event in events]
    message = once(turn, max_tokens=99)
    assert (message.stop_reason, message.content[0].input, message.usage.output_tokens) == ("max_tokens", {}, 99)


def test_a_cut_call_can_look_whole():
    assert once(truncated(call("write", {"path": "a", "text": "long"}), at=25)).content[0].input == {"path": "a"}


def test_an_empty_reply_has_no_block_events():
    assert [event["type"] for event in events_of(say(""))] == ["message_start", "message_delta", "message_stop"]


def test_the_stable_type_accepts_a_plain_reply():
    message = Message.model_validate_json(once(say("a"), raw, model="claude-haiku-4-5").content, strict=True)
    assert message.model == "claude-haiku-4-5-20251001"


def test_the_same_script_gives_the_same_bytes():
    def run():
        with FakeClaude() as claude:
            claude.script(then=reply(thinking("a"), call("b"), call("b")))
            return [raw(stream=True).content, raw().content]

    first = run()
    assert first == run()
    assert len(set(re.findall(rb"toolu_\w+", b"".join(first)))) == 4
