import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason.cassettes.replay import ABSENT, Comparison, first_difference
from stopreason.protocol.request import request_of
from tests.replay.sessions import TOOLS, assistant, body, result, text, use, user

HI = user("Hi")
MARK = {"cache_control": {"type": "ephemeral"}}
CALLS = assistant(use(1), use(2))
FORMAT = {"type": "json_schema", "schema": {"type": "object"}}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (body(HI), dict(reversed(body(HI).items()))),
        (body(HI), body(user([text("Hi")]))),
        (body(HI, system="Be brief"), body(HI, system=[text("Be brief")])),
        (body(HI), body(HI, stream=True, system="", metadata=None, stop_sequences=[], temperature=1.0)),
        (body(HI), body(HI, tool_choice={"type": "auto", "disable_parallel_tool_use": False})),
        (body(HI), body(HI, thinking={"type": "disabled"}, thread={"type": "create"})),
        (body(HI), body(HI, tools=[TOOLS[0] | {"type": "custom", "strict": False}])),
        (body(HI, model="claude-haiku-4-5"), body(HI, model="claude-haiku-4-5-20251001")),
        (body(HI, output_format=FORMAT), body(HI, output_config={"format": FORMAT})),
        (body(HI, assistant(text("A"))), body(HI, assistant(text("A") | {"citations": None}))),
        (body(HI, assistant(use(1, n=2))), body(HI, assistant(use(1, n=2.0) | {"caller": {"type": "direct"}}))),
        (body(HI, CALLS, user([result(1, "x")])), body(HI, CALLS, user([result(1, [text("x")], is_error=False)]))),
        (body(HI, CALLS, user([result(1), result(2)])), body(HI, CALLS, user([result(2), result(1)]))),
        (body(HI, CALLS, user([result(1), result(2)])), body(HI, CALLS, user([result(1)]), user([result(2)]))),
    ],
)
def test_spellings_of_one_request_are_equal(one, other):
    assert first_difference(one, other) is None
    assert first_difference(other, one) is None


@pytest.mark.parametrize(
    ("recorded", "actual", "expected"),
    [
        (body(HI), body(user("Ho")), ("messages.0.content", "Hi", "Ho")),
        (body(HI), body(user([text("Ho")])), ("messages.0.content.0.text", "Hi", "Ho")),
        (body(HI), body(HI, max_tokens=5), ("max_tokens", 100, 5)),
        (body(HI, system="A"), body(HI), ("system", "A", ABSENT)),
        (body(HI, temperature=0), body(HI), ("temperature", 0, ABSENT)),
        (body(HI), body(HI, user("More")), ("messages.0.content.1", ABSENT, text("More"))),
        (body(HI, assistant(text("A"))), body(HI), ("messages.1", assistant(text("A")), ABSENT)),
        (
            body(HI),
            body(user([text("Hi") | MARK])),
            ("messages.0.content.0.cache_control", ABSENT, MARK["cache_control"]),
        ),
        (body(assistant(use(1, n=1))), body(assistant(use(1, n=True))), ("messages.0.content.0.input.n", 1, True)),
        (body(assistant(use(1, n=None))), body(assistant(use(1))), ("messages.0.content.0.input.n", None, ABSENT)),
        (
            body(user([result(1)])),
            body(user([text("A")])),
            ("messages.0.content.0", result(1, [text("ok")]), text("A")),
        ),
        (
            body(user([result(1)])),
            body(user([result(1, is_error=True)])),
            ("messages.0.content.0.is_error", ABSENT, True),
        ),
    ],
)
def test_a_difference_has_its_path_and_both_values(recorded, actual, expected):
    found = first_difference(recorded, actual)
    assert (found.path, found.recorded, found.actual) == expected


def test_thinking_switched_off_matters_where_it_is_on_by_default():
    recorded = body(HI, model="claude-sonnet-5-5")
    assert first_difference(recorded, recorded | {"thinking": {"type": "disabled"}}).path == "thinking"


def test_sampling_is_not_expected_of_a_client_that_cannot_send_it():
    recorded = request_of(body(HI, temperature=0))
    assert Comparison().difference(recorded, request_of(body(HI), {"anthropic-version": "2026-10-21"})) is None
    assert Comparison().difference(recorded, request_of(body(HI), {"anthropic-version": "2023-06-01"}))


@pytest.mark.parametrize(
    ("sent", "fits"),
    [("key a.b, then c.", True), ("key \n, then , then x.", True), ("key a, than c.", False), ("key a, then c", False)],
)
def test_a_placeholder_stands_for_any_text(sent, fits):
    assert (first_difference(body(user("key [REDACTED], then [REDACTED].")), body(user(sent))) is None) == fits


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ({}, "system"),
        ({"ignore_paths": ["system"]}, "metadata.user_id"),
        ({"ignore_paths": ["sys", "metadata"]}, "system"),
        ({"ignore_paths": ["system", "*.user_id"]}, None),
        ({"ignore_patterns": [r"\d{4}-\d\d-\d\d"], "ignore_paths": "metadata"}, None),
        ({"ignore_patterns": [r"\d{4}"], "ignore_paths": "metadata"}, "system"),
    ],
)
def test_paths_and_patterns_can_be_ignored(options, path):
    one, other = (body(HI, system=f"It is {day}.", metadata={"user_id": day}) for day in ("2026-03-01", "2027-01-05"))
    found = first_difference(one, other, **options)
    assert (found and found.path) == path


def test_long_values_are_shown_where_they_part_and_without_keys():
    key = "sk-ant-api03-" + "Zq9" * 30
    shown = first_difference(
        body(user("x" * 900 + "old")), body(user("x" * 900 + f"new {key}" + "y " * 900))
    ).describe()
    assert "xold" in shown and "xnew [REDACTED]" in shown
    assert "Zq9" not in shown and len(shown) < 500


histories = st.lists(
    st.tuples(
        st.sampled_from(["user", "assistant"]), st.lists(st.sampled_from("ab"), min_size=1, max_size=2), st.booleans()
    ),
    max_size=4,
)


@settings(derandomize=True, max_examples=150, database=None, deadline=None)
@given(st.lists(st.tuples(histories, histories, histories), max_size=4))
def test_what_a_comparison_remembers_never_changes_its_answer(cases):
    def request(history):
        spelled = [
            {"role": role, "content": words[0] if short and not words[1:] else list(map(text, words))}
            for role, words, short in history
        ]
        return request_of(body(*copy.deepcopy(spelled)))

    def meaning(history):
        return [(role, word) for role, words, _ in history for word in words]

    comparison = Comparison()
    for start, one, other in cases:
        respelled = [(role, words, not short) for role, words, short in start]
        for left, right in ((start, respelled), (start + one, respelled + other), (start + one, respelled + one)):
            assert (comparison.difference(request(left), request(right)) is None) == (meaning(left) == meaning(right))
