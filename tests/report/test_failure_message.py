import copy
import pickle
import re
from dataclasses import replace

import pytest

import stopreason
from stopreason import AgentBug, FakeClaude, Finding, Script, ScriptError, call, refuse, reply, say, truncated
from stopreason.checks import check
from stopreason.checks.reactions import Reaction
from stopreason.report import describe, findings_json
from tests.report.runs import HOSTILE, KEY, Direct, bug, long_history, loop, results, user

TWO_CALLS = reply(call("ping"), call("ping"))


def described(direct):
    return describe(check(direct.transcript)[0])


def marked(text):
    return [" ".join(line.split()) for line in text.splitlines() if "   <- " in line]


def test_the_whole_message():
    failure = bug(lambda: loop(answers=1), TWO_CALLS)
    finding = failure.findings[0]
    first, second = (made.id[:12] for made in finding.transcript.calls)
    assert str(failure).splitlines() == [
        "pairing: the model made 2 tool calls and your loop answered 1.",
        "",
        "  request 1  user         Ping both.",
        f"  reply 1    tool_use     ping {{}}  {first} -> pong",
        f"             tool_use     ping {{}}  {second}   <- never answered",
        f"  request 2  tool_result  ping  {first}",
        "",
        "The API answers request 2 with a 400:",
        f"  {finding.api_error}",
        "",
        f"In your code: {finding.location}",
        f"Fix: {finding.fix}",
        'Reproduce: claude.script(reply(call("ping"), call("ping")))',
    ]


def test_a_finding_with_nothing_but_words():
    assert describe(Finding("runaway", "your loop hung.")) == "runaway: your loop hung."


def test_notes_come_before_the_fix_and_a_test_comes_last():
    finding = Finding("crash", "it died.", "do better.", notes=("It cost $3.",), test="def test_it():\n    run()\n")
    assert describe(finding).endswith(
        "Note: It cost $3.\nFix: do better.\n\nAs a test:\n\n    def test_it():\n        run()"
    )


def test_a_fault_after_many_rounds_is_one_screen():
    direct = Direct([call("ping", {"n": n}) for n in range(300)], TWO_CALLS)
    messages = direct.rounds(301)
    messages[-1]["content"].pop()
    direct.send(messages)
    finding = replace(
        check(direct.transcript)[0], script=Script([each.turn for each in direct.transcript.exchanges[:-1]])
    )
    text = describe(finding)
    assert len(text.splitlines()) < 32
    assert "(295 lines left out, more of the same: reply 3 to reply 297)" in text
    assert "...,  # 293 more turns" in text
    assert len(marked(text)) == 1


def test_a_logged_request_is_shown_around_its_fault():
    messages = long_history(2000)
    messages[2002] = user("Never mind.")
    direct = Direct()
    direct.send(messages)
    text = described(direct)
    assert marked(text) == ['messages.2001 tool_use ping {"n": 1000} toolu_1000 <- never answered']
    assert re.search(r"messages.2002 +user +Never mind", text)
    assert len(text.splitlines()) < 30


@pytest.mark.parametrize(
    ("block", "line"),
    [
        ({"type": "text", "text": 7}, 'user {"text": 7}'),  # its path counts messages as sent
        ({"type": "thinking", "thinking": "Hm.", "signature": "x"}, "thinking Hm."),  # its path names only a message
        ({"type": "text", "text": ""}, "user (empty)"),  # it has no path
    ],
)
def test_the_block_that_is_refused_is_marked(block, line):
    direct = Direct()
    blocks = [{"type": "text", "text": "Fine."}, block]
    direct.send([user("One."), user("Two."), {"role": "assistant", "content": "Yes?"}, user(blocks), *long_history(20)])
    assert re.fullmatch(rf"(messages.3 )?{re.escape(line)} <- refused", *marked(described(direct)))


def test_a_result_whose_call_was_trimmed_away():
    def trim(messages):
        return messages if len(messages) < 7 else messages[:1] + messages[-3:]

    text = str(bug(lambda: loop(history=trim), then=call("ping")))
    assert "(history trimmed by 3 messages)" in text
    assert re.fullmatch(r"messages.1 tool_result ping \w+ pong <- its call is not in this request", *marked(text))


def test_a_call_answered_twice():
    direct = Direct(call("ping", id="toolu_a"))
    messages = direct.rounds(1)
    messages[-1]["content"] *= 2
    direct.send(messages)
    assert [line.partition(" <- ")[2] for line in marked(described(direct))] == ["answered more than once"] * 2


def test_other_conversations_are_left_out():
    direct = Direct(then=TWO_CALLS)
    mine, theirs = direct.rounds(1, [user("Mine.")]), direct.rounds(2, [user("Theirs.")])
    direct.rounds(1, mine)
    direct.rounds(1, theirs)
    mine[-1]["content"].pop()
    direct.send(mine)
    text = described(direct)
    assert "Theirs" not in text
    assert re.findall(r"^  (\w+ \d)", text, re.MULTILINE) == ["request 1", "reply 1", "reply 4", "request 6"]
    assert "(3 requests of other conversations left out)" in text


def test_a_runaway_shows_its_round_and_not_the_forced_ending():
    text = str(bug(loop, then=refuse("No."), max_requests=12))
    assert "more of the same" in text
    assert "reply 13" not in text
    assert marked(text) == ["request 13 user Go on. <- still going"]


def test_a_cut_call_is_shown_as_far_as_it_got():
    direct = Direct(truncated(call("ping", {"host": "example"}, id="toolu_a"), at=12))
    direct.rounds(1)
    finding = Finding("truncated-call", "it ran.", transcript=direct.transcript, exchange=1, ids=("toolu_a",))
    assert marked(describe(finding)) == ['reply 1 tool_use ping {"host": "ex toolu_a <- ran, though the reply was cut']


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b'{"messages": 3}', b'{"messages": [3, {"content": [3, {"type": []}]}]}']
)
def test_requests_of_any_shape(body):
    direct = Direct()
    direct.engine.handle("POST", "/v1/messages", {"x-api-key": "key", "anthropic-version": "2023-06-01"}, body)
    assert len(marked(described(direct))) == 1


@pytest.mark.parametrize(
    "script",
    [
        Script([call("ping")] * 2000, say("Done.")),
        Script([call("ping"), refuse()] * 40, call("ping"), then=[say("a"), say("b")], max_requests=9),
        Script([say(f'{n} "{HOSTILE}"') for n in range(8)], checks=["abandoned"]),
        Script(),
    ],
    ids=range(4),
)
def test_the_line_to_paste_makes_the_same_script(script):
    source = describe(Finding("crash", "it died.", script=script)).partition("Reproduce: ")[2]
    assert len(source.splitlines()) < 12
    assert eval(source.replace("claude.script", "Script"), vars(stopreason).copy()) == script


def test_no_secret_is_shown_even_where_a_line_is_cut():
    token = "an-mcp-token-of-no-known-shape"
    direct = Direct(call("ping", {"api_key": "hunter-two"}))
    server = {"type": "url", "url": "https://example.com", "name": "x", "authorization_token": token}
    messages = direct.rounds(1, [user(f"{'x' * 50} {KEY}")])
    direct.send([*messages[:-1], user([*results(messages[1]["content"], token), {}])], mcp_servers=[server])
    finding = replace(check(direct.transcript)[0], script=Script(direct.transcript.exchanges[0].turn), notes=(KEY,))
    for shown in (describe(finding), str(findings_json([finding]))):
        assert "[REDACTED]" in shown
        assert not re.search("sk-ant|hunter|an-mcp", shown)


def test_escape_sequences_are_made_visible():
    text = str(bug(lambda: loop("\x1b[2J\u202e", answers=1, result="\x9b0m\r"), reply("\x07", TWO_CALLS)))
    assert text.replace("\n", "").isprintable()
    assert r"\x1b[2J\u202e" in text


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda failure: pickle.loads(pickle.dumps(failure))])
def test_failures_survive_copying(clone):
    findings = bug(lambda: loop(answers=1), TWO_CALLS).findings
    failure = AgentBug(findings, "Seed 3.", [Reaction("a call", "answered", 2)])
    failure.add_note("A note.")
    twin = clone(failure)
    assert (type(twin), str(twin), twin.__notes__) == (AgentBug, str(failure), ["A note."])
    assert (twin.findings, twin.reactions) == (findings, failure.reactions)


def test_a_script_with_a_lambda_does_not_stop_pickling():
    failure = ScriptError([Finding("script", "it raised.", script=Script(lambda request: "Hi."))])
    twin = pickle.loads(pickle.dumps(failure))
    assert (type(twin), str(twin), twin.findings[0].kind) == (ScriptError, str(failure), "script")


def test_unused_turns_show_what_did_happen():
    with pytest.raises(AgentBug, match=r"reply 1 +text +First\."), FakeClaude() as claude:
        claude.script("First.", "Second.")
        loop()
