import base64
import random

import pytest

from stopreason.protocol import seals
from tests.rules.build import (
    HI,
    MARK,
    OPUS,
    SEARCH,
    ask,
    assistant,
    result,
    search_results,
    text,
    thought,
    tool,
    use,
    user,
)
from tests.rules.cases import PAUSED

OURS = thought()["signature"]


def accepted(signature):
    return seals.is_genuine(signature, seals.SIGNATURE)


def test_ours_is_repeatable_and_looks_real():
    assert thought()["signature"] == OURS != thought(index=1)["signature"]
    assert accepted(OURS)
    assert seals.has_real_shape(OURS)


def test_ours_is_refused_when_altered_cut_or_extended_anywhere():
    spoiled = {OURS.lower(), OURS.upper(), OURS[::-1], OURS * 2, OURS + "AAAA", OURS + "é"}
    for at in range(len(OURS)):
        head, tail = OURS[:at], OURS[at:]
        spoiled |= {head, tail, tail[:132], head + "A" + tail[1:], head + "B" + tail[1:], head + "AAAA" + tail}
    assert list(filter(accepted, spoiled - {OURS})) == []


def test_a_foreign_signature_is_judged_by_its_shape():
    foreign = b"\x12\xac\x02\x0a" + random.Random(0).randbytes(299) + b"\x18\x01"
    verdicts = [accepted(base64.b64encode(raw).decode()) for raw in (foreign, foreign[:240], bytes(300), b"short")]
    assert verdicts == [True, False, False, False]


SETTINGS = {"model": OPUS, "system": "Be brief.", "tools": [tool(), tool("other")]}
BEFORE = [HI, assistant(use(input={"n": 2.0, "m": 1})), user(result())]
REPLY = assistant(thought(ask(*BEFORE, **SETTINGS)), "Done.")


def later(before=BEFORE, **changes):
    return ask(*before, REPLY, HI, **SETTINGS | changes)


@pytest.mark.parametrize(
    "request_",
    [
        later(),
        later(system=[text("Be brief.", cache_control=MARK)], max_tokens=5),
        later(tools=[tool("other"), tool(type="custom", cache_control=MARK), tool("new", defer_loading=True)]),
        later([user(text("Hi", citations=None)), *BEFORE[1:]]),
        later([HI, assistant(use(input={"m": 1, "n": 2}, caller={"type": "direct"})), BEFORE[2]]),
        later([*BEFORE[:2], user(result(content=[text("pong")], is_error=False, cache_control=MARK))]),
        later([user(""), *BEFORE]),
        later(
            system="Other.",
            thinking={"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}},
            beta="thinking-binding-controls-2026-08-01",
        ),
    ],
)
def test_another_spelling_is_no_change_of_prefix(request_):
    assert request_.judge() == []


@pytest.mark.parametrize(
    ("request_", "what"),
    [
        (later(system="Other."), "`system`"),
        (later(tools=[tool()]), "`tools`"),
        (later([*BEFORE[:2], user(result(content="cut"))]), "the history"),
        (later([HI]), "the history"),
    ],
)
def test_a_change_of_prefix_is_named(request_, what):
    (found,) = request_.judge()
    assert found.rule == "thinking-prefix-changed"
    assert found.cause.startswith(what)


def test_a_continuation_may_be_merged_with_the_paused_reply_or_follow_it():
    paused = PAUSED.body["messages"][1]["content"]
    rest = [search_results(), thought(PAUSED, "msg_2", 1), text()]
    for turn in ([assistant(*paused, *rest)], [assistant(*paused), assistant(*rest)]):
        assert ask(HI, *turn, HI, model=OPUS, tools=[SEARCH]).judge() == []


def test_a_repeated_block_is_refused():
    assert ask(HI, assistant(thought(), thought(), "x"), HI).broken() == ["thinking-blocks-modified"]
