"""Requests and replies as applications really log them: wrapped, quoted, run together and mixed with other lines."""

from datetime import UTC, datetime

import pytest
from anthropic.types import Message

from stopreason import lint
from stopreason.cassettes import CassetteError
from tests.cassettes.samples import BODIES, CALL, HISTORY, KEY, REPLIES, dumps, lines, pair, request, stream

FIRST, SECOND = request(HISTORY[:1]), request(HISTORY[:3])
LAST = request([*HISTORY, {"role": "user", "content": "Thanks"}])
CALLS = [(FIRST, REPLIES[0]), (SECOND, REPLIES[1])]

REQUEST_LOGS = {
    "run-together": lambda body: dumps(body),
    "pretty-run-together": lambda body: dumps(body, indent=2),
    "after-a-context": lambda body: f'INFO {{"user": 7}} sending {dumps(body)}\n',
    "bytes": lambda body: f"DEBUG content={dumps(body).encode()!r}\n",
    "repr-of-text": lambda body: f"DEBUG content={dumps(body)!r}\n",
    "logfmt": lambda body: f"level=info body={dumps(dumps(body))} took=3\n",
    "in-a-log-message": lambda body: lines({"level": "INFO", "message": f"Sending {body}"}),
    "under-any-name": lambda body: lines({"jsonPayload": {"extra": {"llmRequest": body}}}),
    "in-an-export": lambda body: dumps({"events": [{"message": dumps(body)}]}, indent=2) + "\n",
    "beside-log-fields": lambda body: lines({"timestamp": 1, "level": "info", "tenant": "acme", **body}),
    "beside-a-date": lambda body: repr({"at": datetime(2027, 1, 5, tzinfo=UTC), "body": body}) + "\n",
    "among-web-requests": lambda body: lines({"scope": "web", "path": "/", "request": {"url": "/"}}, {"body": body}),
    "after-a-setting": lambda body: f"max_tokens: 99\nsent {dumps(body)}\n",
    "after-a-count": lambda body: f"requests: 1\nmessages: 3\nsent {dumps(body)}\n",
}


@pytest.mark.parametrize("name", REQUEST_LOGS)
def test_every_request_is_found_as_it_was_sent(loaded, name):
    cassette = loaded("".join(map(REQUEST_LOGS[name], [FIRST, SECOND, LAST])))
    assert [each.request for each in cassette.exchanges] == [FIRST, SECOND, LAST]


def test_a_curl_command_is_not_taken_for_a_repr(loaded):
    body = request([{"role": "user", "content": "Open C:\\new"}])
    assert loaded(f"curl localhost/v1/messages -d '{dumps(body)}'\n").exchanges[0].request == body


CALL_LOGS = {
    "one-line": lambda sent, reply: f"request={dumps(sent)} response={dumps(reply)}\n",
    "reply-first": lambda sent, reply: lines({"response": reply, "request": sent}),
    "then-the-app-failed": lambda sent, reply: lines({"status": 500, "request": sent, "response": reply}),
    "flat": lambda sent, reply: lines({**sent, "response": reply}),
    "nested": lambda sent, reply: lines({"input": {"inputBodyJson": sent}, "output": {"outputBodyJson": reply}}),
    "sdk-object": lambda sent, reply: f"> {sent}\n< {Message(**reply)!r}\n",
    "proxy": lambda sent, reply: f"POST /v1/messages\n{dumps(sent)}\n\n200 OK\n{stream(reply).decode()}",
    "among-others": lambda sent, reply: lines({"level": "info"}, pair(dumps(sent), dumps(reply))),
}


@pytest.mark.parametrize("name", CALL_LOGS)
def test_logged_replies_go_with_their_requests(loaded, name):
    cassette = loaded("".join(CALL_LOGS[name](*each) for each in CALLS))
    found = [(each.request, each.message["id"], each.message["content"]) for each in cassette.exchanges]
    assert found == [(sent, reply["id"], reply["content"]) for sent, reply in CALLS]


@pytest.mark.parametrize(
    "logged",
    [
        lambda line: f"\x1b[32m{line}\x1b[0m\n",
        lambda line: f"DEBUG {line.encode()!r}\n",
        lambda line: lines({"log": f"{line}\n", "stream": "stdout"}),
    ],
    ids=["coloured", "bytes", "docker"],
)
def test_a_stream_that_went_through_a_logger(loaded, logged):
    [exchange] = loaded("".join(map(logged, BODIES[1].split("\n")))).exchanges
    assert exchange.message == REPLIES[1]


def test_a_proxys_log_keeps_the_request_that_was_refused(loaded):
    refusal = {"type": "error", "error": {"type": "invalid_request_error", "message": "No."}}
    log = f"{dumps(SECOND)}\n{BODIES[1]}{dumps(LAST)}\n{dumps(refusal)}\n"
    assert [(each.request, each.status) for each in loaded(log).exchanges[-2:]] == [(SECOND, 200), (LAST, 400)]


def test_overlapping_calls_are_paired_by_the_logs_own_id(loaded):
    asked = [request([{"role": "user", "content": text}]) for text in "ab"]
    sent = [{"request_id": number, "body": body} for number, body in enumerate(asked)]
    received = [{"request_id": number, "body": reply} for number, reply in enumerate(REPLIES)]
    found = [(each.request, each.message) for each in loaded(lines(*sent, *received)).exchanges]
    assert found == list(zip(asked, REPLIES, strict=True))
    assert any("overlap" in note for note in loaded(lines(*asked, *REPLIES)).notes)


@pytest.mark.parametrize(
    "log",
    [
        f"messages: {HISTORY}\n",
        f"max_tokens: 99\nmessages: {HISTORY}\n",
        f"messages: {dumps(HISTORY[:1])}\nmessages: {dumps(HISTORY)}\n",
        dumps({"session": "s1", "history": HISTORY}),
        dumps({"session": "s1", "model": "claude-sonnet-4-6", "messages": HISTORY}),
        dumps([HISTORY]),
        lines({"started": 1}, HISTORY[0], REPLIES[0], HISTORY[2], REPLIES[1]),
    ],
    ids=range(7),
)
def test_a_history_is_found_wherever_it_is_kept(loaded, log):
    exchanges = loaded(log).exchanges
    assert [each.message["content"] for each in exchanges] == [reply["content"] for reply in REPLIES]
    assert exchanges[1].request["messages"][2] == HISTORY[2]
    assert not any(each.exact_request or "session" in each.request for each in exchanges)


def test_the_sdks_own_arguments_are_not_taken_for_fields_of_the_body(loaded):
    arguments = {"betas": ["a", "b"], "timeout": 5, "extra_headers": {"X-Key": KEY}, "extra_body": {"top_k": 3}}
    [exchange] = loaded(repr(FIRST | arguments)).exchanges
    assert (exchange.request, exchange.request_headers) == (FIRST | {"top_k": 3}, {"anthropic-beta": "a,b"})
    assert KEY in exchange.secrets


def test_a_field_that_the_api_would_refuse_stays(loaded):
    [exchange] = loaded(dumps(FIRST | {"max_output": 5})).exchanges
    assert [each.path for each in lint(exchange.request)] == ["max_output"]


def test_a_body_that_the_logger_shortened_is_not_passed_over(loaded):
    cut = {"message": f"Sending {dumps(SECOND)[:-30]}..."}
    assert any("cut short" in note for note in loaded(lines({"body": FIRST}, cut)).notes)
    with pytest.raises(CassetteError, match=r"record 1: .*cut short"):
        loaded(lines(cut))


def test_another_apis_messages_are_not_misread(loaded):
    theirs = [HISTORY[0], {"role": "assistant", "content": None, "tool_calls": [{"id": CALL["id"]}]}]
    with pytest.raises(CassetteError, match="OpenAI"):
        loaded(dumps(theirs))
    cassette = loaded(lines({"model": "gpt-5", "messages": theirs}, FIRST))
    assert ([each.request for each in cassette.exchanges], cassette.skipped.total()) == ([FIRST], 1)
