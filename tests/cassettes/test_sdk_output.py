"""What the real SDK logs and traces."""

import logging
import os
import shutil
import subprocess

import pytest

from stopreason import lint
from tests.cassettes import sdk_session
from tests.cassettes.samples import dumps, lines
from tests.cassettes.sdk_session import ANSWER, CALL, REFUSAL, THINKING


@pytest.fixture
def debug_log(caplog):
    with caplog.at_level(logging.DEBUG, logger="anthropic"):
        sdk_session.run()
    return caplog.text


def check_debug_log(cassette):
    overloaded, first, second, refused, dropped = cassette.exchanges
    assert [each.status for each in cassette.exchanges] == [529, 200, 200, 400, None]
    assert overloaded.error["type"] == "overloaded_error"
    assert (first.message["content"], second.message["content"]) == ([THINKING, CALL], [ANSWER])
    assert (first.request["tools"], first.response_headers["request-id"]) == (sdk_session.TOOLS, "req_01")
    assert (refused.request["top_k"], refused.request_headers["anthropic-beta"]) == (3, "some-beta")
    assert dropped.dropped


def test_debug_log(loaded, debug_log):
    check_debug_log(loaded(debug_log))


def test_debug_log_through_a_json_logger(loaded, debug_log):
    check_debug_log(loaded(lines(*({"message": line} for line in debug_log.splitlines()))))


def test_debug_log_takes_an_errors_text_from_a_traceback(loaded, debug_log):
    traceback = f"anthropic.BadRequestError: Error code: 400 - {dict(type='error', error=REFUSAL)}\n"  # noqa: C408
    assert loaded(debug_log + traceback).exchanges[3].error == REFUSAL


def test_debug_log_cut_by_a_crash(loaded, debug_log):
    cassette = loaded(debug_log[: debug_log.rindex("'messages'")])
    assert len(cassette.exchanges) == 4
    assert "cut short" in cassette.notes[-1]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
@pytest.mark.parametrize("sdk", ["anthropic==0.72.1", "anthropic<1", "anthropic<2"])
def test_debug_log_of_older_sdks(loaded, sdk):
    command = [
        "uv",
        "run",
        "--quiet",
        "--isolated",
        "--no-project",
        "--with",
        sdk,
        "python",
        "-P",
        sdk_session.__file__,
    ]
    done = subprocess.run(command, env=os.environ | {"ANTHROPIC_LOG": "debug"}, capture_output=True, check=True)
    check_debug_log(loaded(done.stderr))


def console(spans):
    return "".join(span.to_json() + "\n" for span in spans)


def otlp_value(value):
    if isinstance(value, tuple):
        return {"arrayValue": {"values": [otlp_value(item) for item in value]}}
    tag = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}[type(value)]
    return {tag: str(value) if tag == "intValue" else value}


def otlp(spans):
    def encoded(span):
        attributes = [{"key": key, "value": otlp_value(value)} for key, value in span.attributes.items()]
        trace = f"{span.context.trace_id:x}"
        return {
            "name": span.name,
            "traceId": trace,
            "startTimeUnixNano": str(span.start_time),
            "attributes": attributes,
        }

    return dumps({"resourceSpans": [{"scopeSpans": [{"spans": [encoded(span) for span in reversed(spans)]}]}]})


@pytest.mark.parametrize("export", [console, otlp])
def test_spans(loaded, export):
    first, second, refused, dropped = loaded(export(sdk_session.spans())).exchanges
    thinking, call = first.message["content"]
    assert (thinking["thinking"], call, first.message["id"]) == (THINKING["thinking"], CALL, "msg_01")
    assert second.message == sdk_session.message(2, [ANSWER], "end_turn")
    assert second.request["system"] == [{"type": "text", "text": "Be brief."}]
    assert lint(second.request) == []
    assert (refused.status, refused.error["type"]) == (400, "invalid_request_error")
    assert (dropped.status, dropped.dropped) == (None, True)


def test_spans_of_a_thread_get_their_history_back(loaded):
    _, second = loaded(console(sdk_session.spans(session=sdk_session.run_tools))).exchanges
    assert [message["role"] for message in second.request["messages"]] == ["user", "assistant", "user"]
    assert lint(second.request) == []


def test_spans_without_content_keep_the_calls_and_say_how_to_get_more(loaded):
    cassette = loaded(console(sdk_session.spans("metadata_only", sdk_session.run_tools)))
    assert [each.request for each in cassette.exchanges] == [None, None]
    assert cassette.exchanges[0].message["content"] == [{**CALL, "input": {}}]
    assert "CONTENT_MODE=content" in cassette.notes[1]


@pytest.mark.parametrize("limit", [60, 200, 300, 400, 500])
def test_spans_cut_to_a_size_never_give_a_history_with_holes(loaded, limit):
    cassette = loaded(console(sdk_session.spans(max_content_bytes=limit)))
    assert any("max_content_bytes" in note for note in cassette.notes)
    assert [lint(each.request) for each in cassette.exchanges if each.request and lint(each.request)] == []
    assert all(each.message["content"] for each in cassette.exchanges if each.message)
