import gzip
import json

import anthropic
import httpx
import pytest
from anthropic.types import ModelInfo
from anthropic.types.messages import MessageBatch, MessageBatchIndividualResponse
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason import Script, ScriptError, answer, call, error, pause, reply, say, thinking
from stopreason.engine import Engine, ScriptPlayer
from stopreason.rules import RULES
from tests.script.turns import values
from tests.sdk import MODEL, WEATHER, bug, create, once, params, user

HEADERS = {"x-api-key": "key", "anthropic-version": "2023-06-01"}


def test_count_tokens_agrees_with_usage_and_takes_no_turn(claude):
    claude.script(say("a"))
    counted = anthropic.Anthropic().messages.count_tokens(model=MODEL, messages=[user()], tools=[WEATHER])
    assert counted.input_tokens == create(tools=[WEATHER]).usage.input_tokens > 400
    assert len(claude.transcript.requests) == 1


def test_count_tokens_refuses_too(claude):
    with pytest.raises(anthropic.BadRequestError, match="non-empty"):
        anthropic.Anthropic().messages.count_tokens(model=MODEL, messages=[user("")])
    assert bug(claude).findings[0].kind == "invalid"


def test_models(claude):
    models = anthropic.Anthropic().models
    listed = [ModelInfo.model_validate(model.to_dict()).id for model in models.list(limit=3)]
    assert len(listed) == len(set(listed)) > 10
    haiku = models.retrieve("claude-haiku-4-5")
    assert (haiku.id, haiku.display_name, haiku.max_tokens) == ("claude-haiku-4-5-20251001", "Claude Haiku 4.5", 64000)
    with pytest.raises(anthropic.NotFoundError):
        models.retrieve("claude-2.0")


def test_a_batch_is_answered_from_the_script(claude):
    claude.script(say("one"), error(529))
    batches = anthropic.Anthropic().messages.batches
    batch = batches.create(requests=[{"custom_id": name, "params": params()} for name in "ab"])
    assert (batch.processing_status, batch.request_counts.processing) == ("in_progress", 2)
    ended = MessageBatch.model_validate(batches.retrieve(batch.id).to_dict())
    assert (ended.processing_status, ended.request_counts.succeeded, ended.request_counts.errored) == ("ended", 1, 1)
    lines = [MessageBatchIndividualResponse.model_validate(line.to_dict()) for line in batches.results(batch.id)]
    outcomes = {line.custom_id: line.result for line in lines}
    assert (outcomes["a"].message.content[0].text, outcomes["a"].message.usage.service_tier) == ("one", "batch")
    assert outcomes["b"].error.error.type == "overloaded_error"
    assert [each.id for each in batches.list()] == [batch.id]
    batches.delete(batch.id)
    with pytest.raises(anthropic.NotFoundError):
        batches.retrieve(batch.id)


def test_a_batch_can_be_canceled_and_its_faults_are_found(claude):
    batches = anthropic.Anthropic().messages.batches
    batch = batches.create(requests=[{"custom_id": "a", "params": params(user(""))}])
    assert batches.cancel(batch.id).processing_status == "canceling"
    assert batches.retrieve(batch.id).request_counts.canceled == 1
    with pytest.raises(anthropic.BadRequestError, match="must be unique"):
        batches.create(requests=[{"custom_id": "a", "params": params()}] * 2)
    assert [finding.kind for finding in bug(claude).findings] == ["invalid", "invalid"]


@pytest.mark.parametrize("path", ["/v1/files", "/v1/chat/completions"])
def test_other_endpoints_are_not_simulated(claude, path):
    response = httpx.post(f"https://api.anthropic.com{path}", headers=HEADERS, json=params())
    assert response.status_code == 404
    assert f"POST {path} is not simulated" in response.json()["error"]["message"]


@pytest.mark.parametrize("path", ["/v1/v1/messages", "/v1/message", "/v1/messages/", "/messages"])
def test_a_slip_in_the_path_fails_the_test(claude, path):
    response = httpx.post(f"https://api.anthropic.com{path}", headers=HEADERS, json=params())
    assert (response.status_code, response.json()["error"]["message"]) == (404, "Not found")
    assert bug(claude).findings[0].code == "path-unknown"


def handle(body, headers=HEADERS):
    return Engine(ScriptPlayer(Script(then=say("a")))).handle("POST", "/v1/messages?beta=true", headers, body)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "not valid JSON"),
        (b"[]", 400, "got list"),
        (b'{"messages": ["\xff"]}', 400, "not valid JSON"),
        (b'{"messages": [' + b"[" * 300 + b"]" * 301 + b"}", 400, "200 levels"),
        (b'{"a": ' * 100_000, 400, "200 levels"),
        (b" " * (32 * 1024 * 1024 + 1), 413, "32 MB"),
    ],
    ids=range(6),
)
def test_bodies_that_cannot_be_read(body, status, words):
    response = handle(body)
    assert (response.status, words in json.loads(response.body)["error"]["message"]) == (status, True)


def test_a_compressed_body_is_limited_by_its_expanded_size():
    headers = HEADERS | {"content-encoding": "gzip"}
    assert handle(gzip.compress(json.dumps(params()).encode()), headers).status == 200
    assert handle(gzip.compress(b" " * 40_000_000, 1), headers).status == 413


def test_too_many_messages_are_refused_before_any_is_read():
    response = handle(json.dumps(params(*[{}] * 100_001)).encode())
    assert json.loads(response.body)["error"]["message"] == "messages: there are over 100,000 messages"


NAMES = ["model", "max_tokens", "messages", "tools", "tool_choice", "thinking", "thread", "stop_sequences", "stream"]
NAMES += ["container", "resumption", "mcp_servers", "output_config", "system", "diagnostics", "cache_control"]
WORDS = ["type", "name", "role", "content", "id", "tool_use_id", "previous_message_id", "input_schema", "user"]
WORDS += ["assistant", "any", "tool", "continue", "create", "enabled", "tool_use", "server_tool_use", "tool_result"]
junk = st.recursive(
    values | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS[:8]), inner, max_size=4),
    max_leaves=8,
)
PATHS = ["/v1/messages", "/v1/messages/count_tokens", "/v1/messages/batches", "/model/anthropic.claude-opus-5/invoke"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(NAMES), junk, max_size=3), st.sampled_from(PATHS), st.booleans())
def test_no_request_breaks_the_engine_even_with_every_rule_waived(fields, path, waived):
    script = Script(then=[pause(), answer(), reply(thinking(), call("tool"))])
    engine = Engine(ScriptPlayer(script), ignore=RULES if waived else ())
    body = params(**fields)
    body = {"requests": [{"custom_id": "a", "params": body}]} if path.endswith("batches") else body
    for _ in range(3):
        assert engine.handle("POST", path, HEADERS, json.dumps(body).encode()).status in (200, 400, 404)
    assert not any("cannot be made" in str(exchange.verdicts) for exchange in engine.transcript.exchanges)


def test_a_raw_block_that_makes_no_sense_is_the_scripts_fault():
    with pytest.raises(ScriptError, match="cannot be made into a reply"):
        once(reply({"type": "fallback"}))
