import copy
import json

import anthropic
import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason.cassettes import Exchange
from stopreason.protocol import events, sse
from tests.cassettes.samples import ANSWER, CALL, message, stream
from tests.shared import exchanges, needs_corpus

THINKING = {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}
CITED = {"type": "text", "text": "So.", "citations": [{"type": "char_location", "cited_text": "a"}] * 2}
COMPACTION = {"type": "compaction", "content": "Summary", "encrypted_content": "abc"}
UNFINISHED = {"type": "incomplete_tool_use", "tool_use_id": "toolu_01A", "name": "weather", "partial_json": '{"ci'}
CUT_CALL = b"".join(events.frames(message([CALL], "max_tokens"), 3, '{"days": [1, 2], "city": "Zür'))
STREAMS = {
    "every-delta": stream(message([COMPACTION, THINKING, CITED, CALL, {**CALL, "input": {}}], "tool_use")),
    "empty": stream(message([])),
    "cut-json": CUT_CALL,
    "incomplete": stream({**message([ANSWER], "max_tokens"), "incomplete_content": [UNFINISHED]}),
    "fallback": stream(message([{"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}, ANSWER])),
    "crlf": stream(message([ANSWER])).replace(b"\n", b"\r\n"),
    "comments": b": hello\n\n" + stream(message([ANSWER])),
}


@pytest.fixture(scope="module")
def by_the_sdk():
    served = []
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, content=served.pop()))
    with anthropic.Anthropic(
        api_key="x", base_url="http://127.0.0.1:9", http_client=httpx2.Client(transport=transport)
    ) as client:

        def final_message(raw, beta="none"):
            served.append(raw)
            with client.beta.messages.stream(model="m", max_tokens=1, messages=[], betas=[beta]) as reply:
                return without_nulls(json.loads(reply.get_final_message().to_json(warnings=False)))

        yield final_message


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def by_us(raw, beta="none"):
    return without_nulls(Exchange(status=200, body=raw, request_headers={"anthropic-beta": beta}).message)


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_ended_anywhere_accumulates_as_in_the_sdk(by_the_sdk, name):
    raw = STREAMS[name]
    for end in [*range(raw.index(b"usage") + 120, len(raw), 97), len(raw)]:
        assert by_us(raw[:end]) == by_the_sdk(raw[:end])


def test_fine_grained_streaming_keeps_a_cut_string(by_the_sdk):
    beta = "fine-grained-tool-streaming-2025-05-14"
    assert by_us(CUT_CALL, beta) == by_the_sdk(CUT_CALL, beta) != by_us(CUT_CALL)


def test_a_cut_call_is_reported_with_its_text():
    read = sse.accumulate(sse.events(CUT_CALL))
    assert (read.complete, read.open_blocks, read.cut_json) == (True, {0}, {0: '{"days": [1, 2], "city": "Zür'})


def test_an_error_event_ends_the_stream_and_leaves_what_arrived():
    error = {"type": "overloaded_error", "message": "Overloaded"}
    start = b"".join(events.frames(message([ANSWER]), 1)[:4])
    exchange = Exchange(status=200, body=start + events.frame({"type": "error", "error": error}))
    assert (exchange.message, exchange.error, exchange.stream.message["content"]) == (None, error, [ANSWER])


def test_the_events_are_left_as_they_were():
    read = sse.events(STREAMS["every-delta"])
    before = copy.deepcopy(read)
    sse.accumulate(read)
    assert read == before


@needs_corpus
@pytest.mark.slow
def test_recorded_streams_accumulate_as_in_the_sdk(by_the_sdk):
    bodies = [each["response"].encode() for each in exchanges() if str(each["response"]).startswith("event:")]
    assert len(bodies) > 500
    for raw in bodies:
        assert by_us(raw) == by_the_sdk(raw)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([b"\n", b"\r", b"data: ", b"event: error", b"{}", b"\xff", *sse.frames(CUT_CALL)])))
def test_any_bytes_split_without_loss_and_accumulate(pieces):
    raw = b"".join(pieces)
    assert b"".join(sse.frames(raw)) == raw
    assert isinstance(sse.accumulate(sse.events(raw)), sse.Stream)
