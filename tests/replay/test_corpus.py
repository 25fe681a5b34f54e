"""Other projects' recordings of the real API, sent again through the SDK."""

import warnings
from contextlib import nullcontext

import anthropic
import pytest

from stopreason import AgentBug, FakeClaude
from stopreason.cassettes import Cassette, CassetteError, Exchange, load
from stopreason.cassettes.replay import findings_of
from stopreason.protocol.jsontext import encode
from tests.shared import CORPUS, exchanges, needs_corpus

pytestmark = needs_corpus


@pytest.fixture(scope="module")
def cassettes():
    loaded = []
    for path in sorted(CORPUS.glob("files/*/*")):
        try:
            loaded.append(load(path))
        except CassetteError:
            continue
    assert len(loaded) > 100
    return loaded


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def essence(message):
    return without_nulls({key: message.get(key) for key in ("id", "model", "content", "stop_reason")})


def send(client, exchange, stream):
    fields = {"model": "claude-sonnet-4-6", "max_tokens": 1024, "messages": [{"role": "user", "content": "Hi"}]}
    fields |= {name: value for name, value in (exchange.api_request or {}).items() if name != "stream"}
    named = {name: fields.pop(name) for name in ("model", "max_tokens", "messages")}
    named["extra_headers"] = {name: value for name, value in exchange.request_headers.items() if "beta" in name}
    with warnings.catch_warnings(action="ignore"):  # of retired models
        if not stream:
            return client.beta.messages.create(**named, extra_body=fields).to_dict(mode="json", warnings=False)
        with client.beta.messages.stream(**named, extra_body=fields) as events:
            return events.get_final_message().to_dict(mode="json", warnings=False)


def replay_whole(cassette, client, stream):
    unpaired = any("`tool_result` blocks" in each.error["message"] for each in cassette.exchanges if each.error)
    with pytest.raises(AgentBug, match=r"^pairing") if unpaired else nullcontext(), FakeClaude() as claude:
        claude.replay(cassette)
        for exchange in cassette.exchanges:
            if exchange.error:
                with pytest.raises(anthropic.APIStatusError) as raised:
                    send(client, exchange, stream)
                assert raised.value.status_code == exchange.status
                assert raised.value.body["error"]["message"] == exchange.error["message"]
            elif exchange.message:
                assert essence(send(client, exchange, stream)) == essence(exchange.message)


@pytest.mark.parametrize("stream", [False, True])
def test_every_file_replays_to_its_recorded_messages(cassettes, client, stream):
    failures = {}
    for cassette in cassettes:
        try:
            replay_whole(cassette, client, stream)
        except Exception as error:
            failures[cassette.path] = f"{error!r:.600}"
    assert failures == {}


def cassettes_of_records():
    by_file = {}
    for record in exchanges():
        if record["method"] == "POST" and record["path"].partition("?")[0] == "/v1/messages" and record["request"]:
            reply = record["response"]
            body = reply.encode() if isinstance(reply, str) else encode(reply)
            exchange = Exchange.from_http(record["request"], record["request_headers"], record["status"], {}, body)
            by_file.setdefault(f"{record['source']}/{record['file']}", []).append(exchange)
    return [Cassette(recorded, path=path) for path, recorded in by_file.items()]


@pytest.mark.slow
@pytest.mark.parametrize("stream", [False, True])
def test_every_exchange_replays_to_its_recorded_message(client, stream):
    failures = {}
    for cassette in cassettes_of_records():
        try:
            replay_whole(cassette, client, stream)
        except Exception as error:
            failures[cassette.path] = f"{error!r:.600}"
    assert failures == {}


def test_lint_names_only_the_requests_that_the_api_refused(cassettes):
    for cassette in (*cassettes, *cassettes_of_records()):
        refused = [number for number, each in enumerate(cassette.exchanges, 1) if each.status in (400, 404, 413)]
        named = [finding.exchange for finding in findings_of(cassette)]
        assert set(named) <= set(refused), cassette.path
        assert named[:1] == refused[:1], cassette.path
