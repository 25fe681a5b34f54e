"""A long request is parsed with the help of the one before, which must never change the result."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason.protocol.jsontext import BadJSON, decode
from stopreason.protocol.request import TooManyMessages, parse

HISTORY = [{"role": "user", "content": f"{number % 7} " * 600} for number in range(30)]
CHANGED = {"role": "assistant", "content": "changed"}
LAYOUTS = st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1}])
positions = st.integers(0, len(HISTORY))
histories = st.builds(
    lambda start, stop, added: HISTORY[:start] + [CHANGED] * added + HISTORY[stop:], positions, positions, st.booleans()
)
places = st.sampled_from(
    [
        lambda messages: {"messages": messages},
        lambda messages: {"system": messages, "messages": HISTORY},
        lambda messages: {"messages": [{"role": "user", "content": messages}, *HISTORY]},
        lambda messages: {"messages": [messages]},
        lambda messages: {"messages": {"inner": messages}},
    ]
)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(histories | st.just([*HISTORY, CHANGED]), places, LAYOUTS, st.booleans())
def test_the_request_before_makes_no_difference(messages, place, layout, same_layout):
    parse(json.dumps({"messages": HISTORY}, **(layout if same_layout else {})).encode())
    assert parse(json.dumps(place(messages), **layout).encode()).body == place(messages)


def test_an_error_after_a_known_history_has_its_true_place():
    parse(body := json.dumps({"messages": HISTORY}).encode())
    with pytest.raises(BadJSON) as expected:
        decode(body + b"}")
    with pytest.raises(BadJSON) as raised:
        parse(body + b"}")
    assert str(raised.value) == str(expected.value)


def test_known_messages_count_towards_the_limit():
    parse(body := json.dumps({"messages": HISTORY}).encode())
    with pytest.raises(TooManyMessages):
        parse(body, max_messages=len(HISTORY) - 1)
