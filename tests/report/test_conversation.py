import os
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason import Finding, call, error, pause, reply, say, thinking
from stopreason.checks import check
from stopreason.checks.reactions import Reaction
from stopreason.report import conversation, describe, print_findings, reactions_table, safe, show
from stopreason.report.page import page_html
from stopreason.report.page.content import page_content
from stopreason.report.publishing import Result
from tests.report.runs import HOSTILE, Direct, user


def shown(direct):
    return [" ".join(line.split()) for line in conversation(direct.transcript).splitlines()]


def test_errors_retries_and_cut_streams():
    direct = Direct(error(529), say("Half a reply.").chunks([10]).cut(after=3), reply(), say("Whole."))
    for _ in range(3):
        direct.send([user("Hi.")], stream=True)
    assert shown(direct) == [
        "request 1 user Hi.",
        "reply 1 529 overloaded_error: Overloaded",
        "request 2 (same messages as request 1)",
        "reply 2 text Half a rep",
        "cut off the connection drops",
        "request 3 (same messages as request 2)",
        "reply 3 stop end_turn, no content",
    ]


def test_a_moving_cache_mark_is_no_change_to_the_history():
    def marking(messages):
        blocks = messages[-1]["content"]
        blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
        return [*messages[:-1], user([{**blocks[0], "cache_control": {"type": "ephemeral"}}])]

    direct = Direct(call("ping", id="toolu_a"), call("ping", id="toolu_b"), "Done.")
    direct.rounds(3, history=marking)
    assert shown(direct) == [
        "request 1 user Ping.",
        "reply 1 tool_use ping {} toolu_a -> pong",
        "reply 2 tool_use ping {} toolu_b -> pong",
        "reply 3 text Done.",
    ]


def test_rounds_that_are_all_alike_are_each_shown_once():
    direct = Direct(then="OK.")
    direct.rounds(5)
    assert shown(direct)[2:] == [
        line for n in range(2, 6) for line in (f"request {n} user Go on.", f"reply {n} text OK.")
    ]


def test_a_sliding_window_is_not_repeated():
    direct = Direct(then=call("ping"))
    direct.rounds(20, history=lambda messages: messages[:1] + messages[1:][-6:])
    lines = shown(direct)
    assert sum("tool_use" in line for line in lines) == 20
    assert lines[-2] == "request 20 (history trimmed by 2 messages)"


def test_a_summary_that_replaces_the_history_is_shown_once():
    direct = Direct(then=call("ping"))
    messages = direct.rounds(3)
    direct.rounds(2, [user("So far: three pings."), *messages[-2:]])
    lines = [line for line in shown(direct) if not line.startswith("reply")]
    assert lines[1:] == ["request 4 (history trimmed by 4 messages)", "messages.0 user So far: three pings."]


def test_a_reply_that_comes_back_without_its_thinking():
    direct = Direct(reply(thinking("Hm."), call("ping")).anyway(), "Done.")
    messages = direct.rounds(1)
    messages[1]["content"] = messages[1]["content"][1:]
    direct.send(messages)
    assert "request 2 (reply 1 is sent back with thinking missing or changed)" in shown(direct)


def test_a_paused_server_call_is_beside_its_later_result():
    direct = Direct(pause(), "Found it.")
    content = direct.send([user("Search.")])
    direct.send([user("Search."), {"role": "assistant", "content": content}])
    assert re.fullmatch(r"reply 1 server_tool_use web_search .* -> .+", shown(direct)[1])
    assert shown(direct)[2:] == ["stop pause_turn", "reply 2 text Found it."]


def test_interleaved_conversations_say_what_each_request_follows():
    direct = Direct(then="OK.")
    first = direct.rounds(1, [user("A.")])
    direct.rounds(1, [user("B.")])
    direct.send(first)
    assert shown(direct)[3:8] == [
        "request 2 (a new conversation)",
        "user B.",
        "reply 2 text OK.",
        "request 3 (after reply 1)",
        "user Go on.",
    ]


_KEYS = st.sampled_from(["type", "id", "tool_use_id", "content", "text", "name", "input", "source", "status"])
_WORDS = st.sampled_from(["text", "tool_use", "tool_result", "thinking", "base64", "a", "", "\x1b", "\u202e"])
_VALUES = st.recursive(
    _WORDS | st.none() | st.integers(0, 2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=4,
)
_MESSAGES = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "assistant", "system", 3]),
        "content": _VALUES | st.lists(st.dictionaries(_KEYS, _VALUES)),
    }
)


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(st.lists(_MESSAGES, max_size=3), min_size=1, max_size=3))
def test_any_requests_can_be_shown(additions):
    direct, messages = Direct(then=call("ping", id="a")), []
    for added in additions:
        messages += added
        direct.send(messages)
    findings = check(direct.transcript)
    page = page_html(page_content(Result("Odd", tuple(findings), transcript=direct.transcript)))
    for text in (conversation(direct.transcript, findings), *map(describe, findings), page):
        assert safe(text) == text


def test_safe_keeps_ordinary_text():
    text = "Zürich\t東京 👩‍👩‍👧 שלום\n[bold]"
    assert safe(text) == text
    assert safe("a\rb\x1b\x9b\u2066\ud800") == r"a\rb\x1b\x9b\u2066\ud800"


def test_reactions_are_grouped_by_reply():
    reactions = [
        Reaction("a call", "answered", 1200),
        Reaction("refusal", "stopped", 3),
        Reaction("a call", "raised X", 1),
    ]
    assert reactions_table(reactions).splitlines() == [
        "  When the reply was  your loop   runs",
        "  a call              answered   1,200",
        "                      raised X       1",
        "  refusal             stopped        3",
    ]
    assert reactions_table([]) == ""


@pytest.mark.parametrize("coloured", [True, False])
def test_colour_is_ours_alone(coloured, monkeypatch, capsys):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: coloured)
    print_findings([Finding("crash", HOSTILE)])
    show(HOSTILE)
    out = capsys.readouterr().out
    assert out.startswith("\x1b[1;31mcrash:") == coloured
    assert re.sub("\x1b\\[[0-9;]+m", "", out) == f"crash: {safe(HOSTILE)}.\n{safe(HOSTILE)}\n"


def test_importing_is_light_and_a_narrow_encoding_is_no_error():
    program = "import sys, stopreason.report as r; r.show('\\u6771');"
    program += "print({'rich', 'stopreason.report.page'} & {*sys.modules})"
    environment = {name: value for name, value in os.environ.items() if name != "FORCE_COLOR"}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert done.stdout.split() == [b"\\u6771", b"set()"]
