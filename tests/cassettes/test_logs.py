"""Logs that hold less than a recording, so that something has to be rebuilt."""

import pytest
from anthropic.types import TextBlock, ToolUseBlock
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason import lint
from stopreason.cassettes import CassetteError
from stopreason.cassettes.importers.python_repr import parse_repr
from tests.cassettes.samples import ANSWER, CALL, HISTORY, LOGS, REPLIES, dumps, lines, request, stream
from tests.cassettes.samples import transcript_line as line


def replies(cassette):
    return [(each.message["content"], each.message["stop_reason"]) for each in cassette.exchanges if each.message]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def text(words):
    return {"type": "text", "text": words}


def result(call_id):
    return {"type": "tool_result", "tool_use_id": call_id, "content": "ok"}


@pytest.mark.parametrize("name", LOGS)
def test_each_kind_of_log_gives_the_replies_and_says_what_it_lacks(loaded, name):
    cassette = loaded(LOGS[name])
    assert replies(cassette) == [([CALL], "tool_use"), ([ANSWER], "end_turn")]
    assert cassette.notes
    if cassette.exchanges[0].request:
        assert [each.request["messages"] for each in cassette.exchanges[:2]] == [HISTORY[:1], HISTORY[:3]]


def test_a_logged_body_is_the_last_request_and_has_no_reply(loaded):
    body = request(HISTORY[:3])
    earlier, last = loaded(dumps(body)).exchanges
    assert (earlier.request, earlier.exact_request, earlier.exact_reply) == (request(HISTORY[:1]), False, False)
    assert (last.request, last.exact_request, last.answered, last.status) == (body, True, False, None)


def test_a_history_with_sdk_objects_in_it(loaded):
    history = [HISTORY[0], assistant([ToolUseBlock(**CALL)]), HISTORY[2], assistant([TextBlock(**ANSWER)])]
    assert replies(loaded(repr(history))) == [([CALL], "tool_use"), ([ANSWER], "end_turn")]


def test_a_paused_turn_is_a_reply_of_its_own_and_other_assistant_messages_join(loaded):
    search = {"type": "server_tool_use", "id": "srvtoolu_01", "name": "web_search", "input": {}}
    cassette = loaded(dumps([user("Go"), assistant([search]), assistant("a"), assistant("b")]))
    assert replies(cassette) == [([search], "pause_turn"), ([text("a"), text("b")], "end_turn")]


def test_interleaved_requests_get_their_own_replies_despite_retries_and_cache_marks(loaded):
    marked = user([{**text("A"), "cache_control": {"type": "ephemeral"}}])
    second_of_b = request([user("B"), assistant("to B"), user("more")])
    log = lines(request([marked]), request([user("B")]), request([user("B")]), second_of_b, second_of_b)
    cassette = loaded(log + lines(request([user("A"), assistant("to A"), user("more")])))
    said = [each.message and each.message["content"][0]["text"] for each in cassette.exchanges]
    assert said == ["to A", None, "to B", None, None, None]


def test_a_trimmed_history_still_gives_each_reply_once(loaded):
    history = [turn for n in range(5) for turn in (user(f"q{n}"), assistant(f"a{n}"))]
    cassette = loaded(lines(*(request(history[max(end - 5, 0) : end]) for end in range(1, 10, 2))))
    assert [content[0]["text"] for content, _ in replies(cassette)] == ["a0", "a1", "a2", "a3"]


def test_turns_between_logged_requests_are_not_lost(loaded):
    history = [turn for n in range(6) for turn in (user(f"q{n}"), assistant(f"a{n}"))]
    same_opening = [user("q0"), assistant("b0"), user("more")]
    cassette = loaded(lines(*map(request, [history[:3], history[:9], history[:9], same_opening])))
    assert [content[0]["text"] for content, _ in replies(cassette)] == ["a0", "a1", "a2", "a3", "b0"]


def test_a_logged_reply_is_not_rebuilt_too_when_the_client_edits_its_prompt(loaded):
    first = {"request": request([user("Context. Weather?")]), "response": REPLIES[1]}
    cassette = loaded(lines(first, request([user("Weather?"), assistant([ANSWER]), user("Thanks")])))
    assert [each.exact_request for each in cassette.exchanges] == [True, True]


@pytest.mark.parametrize("name", ["bodies", "messages-lines", "claude-code", "event-lines", "sse"])
def test_a_last_line_cut_by_a_crash_gives_the_rest_and_says_so(loaded, name):
    cassette = loaded(LOGS[name].rstrip()[:-12])
    assert replies(cassette)[0] == ([CALL], "tool_use")
    assert any("cut short" in note for note in cassette.notes)


def test_a_file_cut_inside_a_character_still_opens(loaded):
    raw = LOGS["claude-code"].encode()
    assert replies(loaded(raw[: raw.index("☀".encode()) + 1])) == [([CALL], "tool_use")]


@pytest.mark.parametrize("name", ["messages-lines", "event-lines", "sse", "claude-code"])
def test_a_hole_that_would_change_the_meaning_is_an_error(loaded, name):
    with pytest.raises(CassetteError, match=r"line \d+"):
        loaded(LOGS[name].replace('"toolu_01A"', '"toolu_01A', 1))


def test_a_stream_dump_cut_anywhere_gives_a_start_of_the_reply(loaded):
    raw = stream(REPLIES[1])
    for end in range(raw.index(b"\n\n"), raw.index(b"event: message_delta"), 7):
        [exchange] = loaded(raw[:end]).exchanges
        assert exchange.message["stop_reason"] is None
        assert ANSWER["text"].startswith("".join(block["text"] for block in exchange.message["content"]))


def test_a_clean_stream_dump_is_kept_byte_for_byte(loaded):
    assert [each.body for each in loaded(LOGS["sse"]).exchanges] == [stream(reply) for reply in REPLIES]


def test_a_transcript_joins_split_replies_and_the_results_of_parallel_calls(loaded):
    other = {**CALL, "id": "toolu_01B"}
    cassette = loaded(
        lines(
            line("a", None, "Go"),
            line("b", "a", [text("On it")], reply=1),
            line("c", "b", [CALL], reply=1),
            line("d", "c", [result("toolu_01A")]),
            line("e", "c", [other], reply=1),
            {"type": "progress", "uuid": "p", "parentUuid": "e"},
            line("f", "p", [result("toolu_01B")]),
            line("f", "p", [result("toolu_01B")]),
            line("g", "f", [ANSWER], reply=2),
        )
    )
    history = cassette.exchanges[1].request["messages"]
    assert history[1:] == [assistant([text("On it"), CALL, other]), user([result("toolu_01A"), result("toolu_01B")])]
    assert lint(history) == []


def test_branches_sidechains_and_compaction_have_histories_of_their_own(loaded):
    cassette = loaded(
        lines(
            line("a", None, "first"),
            line("b", "a", [text("1")], reply=1),
            line("c", "b", "second"),
            line("s", None, "subtask", isSidechain=True),
            line("t", "s", [text("2")], reply=2, isSidechain=True),
            line("d", "c", [text("3")], reply=3),
            line("e", "b", "second, edited"),
            line("f", "e", [text("4")], reply=4),
            {"type": "system", "subtype": "compact_boundary", "uuid": "k", "parentUuid": None},
            line("g", "k", "summary"),
            line("h", "g", [text("5")], reply=5),
        )
    )
    prompts = [[turn["content"] for turn in each.request["messages"][::2]] for each in cassette.exchanges]
    assert prompts == [["first"], ["subtask"], ["first", "second"], ["first", "second, edited"], ["summary"]]


def test_a_transcripts_error_line_is_an_error_and_no_part_of_the_history(loaded):
    error = {"type": "invalid_request_error", "message": "messages.0: no"}
    failure = line("b", "a", [text(f"API Error: 400 {dumps({'error': error})}")], reply=1, isApiErrorMessage=True)
    first, second = loaded(
        lines(line("a", None, "Go"), failure, line("c", "b", "Again"), line("d", "c", [ANSWER], 2))
    ).exchanges
    assert (first.status, first.error) == (400, error)
    assert second.request["messages"] == [user([text("Go"), text("Again")])]


def test_a_transcript_that_ends_in_results_has_a_last_request_only_if_they_are_all_there(loaded):
    start = [
        line("a", None, "Go"),
        line("b", "a", [CALL, {**CALL, "id": "toolu_01B"}], 1),
        line("c", "b", [result("toolu_01A")]),
    ]
    assert len(loaded(lines(*start)).exchanges) == 1
    assert [each.status for each in loaded(lines(*start, line("d", "c", [result("toolu_01B")]))).exchanges] == [
        200,
        None,
    ]


def test_half_an_emoji_does_not_lose_the_line(loaded):
    assert replies(loaded(LOGS["claude-code"].replace("☀", "\\ud83d")))[1][0][0]["text"].count("\ufffd") == 1


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@settings(derandomize=True, deadline=None, database=None)
@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10))
def test_a_repr_reads_back_as_its_value(value):
    assert parse_repr(repr(value)) == value
