import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stopreason
from stopreason import Script, answer, call, error, pause, recorded, refuse, reply, say, thinking, truncated, web_search
from tests.script.turns import chunkings, turns


def rebuilt(value):
    return eval(repr(value), {**vars(stopreason), "re": re})


@pytest.mark.parametrize(
    ("turn", "stop"),
    [
        (say("hi"), "end_turn"),
        (reply("Looking.", call("a"), call("b")), "tool_use"),
        (reply({"type": "tool_use", "name": "a"}), "tool_use"),
        (reply("a", truncated(call("a"))), "max_tokens"),
        (reply("a", refuse("b")), "refusal"),
        (reply("a", stop_sequence="END"), "stop_sequence"),
        (pause("Searching."), "pause_turn"),
        (reply("a", stop="a_stop_reason_of_the_future"), "a_stop_reason_of_the_future"),
    ],
)
def test_the_stop_reason_is_inferred(turn, stop):
    assert turn.stop == stop


@pytest.mark.parametrize(
    "source",
    [
        'say("Sunny.")',
        'reply(call("ping"), call("ping", {"n": 1}))',
        'reply(thinking("Hm."), "Yes.", stop="model_context_window_exceeded")',
        'truncated(call("write", {"text": "abc"}), at=4)',
        'refuse("I can", category="cyber")',
        "pause()",
        'error(429, retry_after=2).with_headers({"x-a": "b"})',
        'say("a").chunks([1, 2]).packets(3).delay(1, between=2).stall(after=2).cut(clean=True).fail(529)',
        'answer().when(system=re.compile(\'a+\'), tool="t").expect(result="ok").always().anyway()',
        'recorded({"content": []}).with_usage(input_tokens=5)',
        'Script(say("a"), then=[pause(), call("b")], max_requests=9)',
    ],
)
def test_the_repr_is_what_one_would_write(source):
    assert repr(eval(source, {**vars(stopreason), "re": re})) == source


@settings(max_examples=300, derandomize=True, deadline=None)
@given(turns, chunkings, st.none() | turns)
def test_the_repr_of_any_script_rebuilds_it(turn, chunking, tail):
    script = Script(turn, turn.chunks(chunking), then=tail)
    assert rebuilt(script) == script


def test_field_names_stay_text_in_a_repr():
    turn = say("a").with_fields(**{"x=__import__('os').abort(),y": 1})
    assert rebuilt(turn) == turn


def test_a_turn_does_not_change_with_its_arguments():
    arguments = {"city": "Paris"}
    turn = call("get_weather", arguments)
    arguments["city"] = "Rome"
    assert turn == call("get_weather", {"city": "Paris"})
    assert turn in {call("get_weather", {"city": "Paris"})}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: reply("a", stop="end_trun"), "did you mean 'end_turn'"),
        (lambda: reply(say("a").chunks(2), "b"), "on the whole turn"),
        (lambda: reply(error(500)), "cannot be part of a reply"),
        (lambda: reply(truncated("abc"), "d"), "only the last part"),
        (lambda: reply(3), "a string, a turn or a block"),
        (lambda: say({"a": 1}), "use structured()"),
        (lambda: call("a", json.dumps({})), "a dict of its arguments"),
        (lambda: say("a").chunks(0), "positive number"),
        (lambda: say("a").cut(after="delta"), "message_start"),
        (lambda: say("a").fail(200), "error statuses"),
        (lambda: say("a").delay(-1), "number of seconds"),
        (lambda: say("a").with_headers({"a": "b\r\nc: d"}), "cannot be an HTTP header"),
        (lambda: say("a").unknown_event("a\ndata: b"), "name of an event"),
        (lambda: error(200), "400 to 599"),
        (lambda: truncated(recorded({"content": []})), "no parts"),
        (lambda: Script(None), "is not a turn"),
        (lambda: Script(then=answer().when(model="x")), ".always()"),
    ],
)
def test_a_mistake_is_named_where_it_is_made(mistake, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        mistake()


def test_a_pause_leaves_its_last_server_tool_running():
    assert [part.waiting for part in pause(web_search("a"), web_search("b")).parts] == [False, True]
    assert pause(thinking()).parts[-1].waiting
