"""Recordings that nobody here wrote, and damaged ones, give a verdict or a clear error."""

from contextlib import suppress
from dataclasses import replace
from pprint import pformat

import pytest

from examples.incidents.desk import client
from stopreason.cassettes import Cassette, CassetteError, Exchange, load
from stopreason.cassettes.replay import Replay, findings_of
from stopreason.cassettes.replay.diagnosis import diagnose
from stopreason.cassettes.replay.editable import editable
from stopreason.incidents import replay
from stopreason.protocol.jsontext import encode
from tests.replay.sessions import assistant, body, message, result, text, use, user
from tests.replay.test_corpus import send
from tests.shared import CORPUS, needs_corpus


@needs_corpus
@pytest.mark.slow
def test_sending_a_recorded_conversation_again_is_followed_or_reproduces_its_refusal():
    verdicts = {}
    for path in sorted(CORPUS.glob("files/*/*")):
        with suppress(CassetteError):
            cassette = load(path)
            diagnosis = diagnose(cassette)

            def agent(prompt, thread=diagnosis.thread):
                names = {name for entry in thread for name in entry.calls.values()}
                tools = [{"name": name, "input_schema": {"type": "object"}} for name in names]
                for entry in thread:
                    exchange = entry.recorded
                    if not (exchange.exact_request and exchange.request):
                        exchange = replace(exchange, request={"tools": tools} | (exchange.request or {}))
                    with suppress(Exception):
                        send(client.with_options(max_retries=0, timeout=60), exchange, exchange.streamed)

            outcome = replay(cassette, agent)
            if outcome.verdict != ("reproduced" if diagnosis.violation else "followed"):
                verdicts[path.name] = outcome.verdict, outcome.message, [each.message for each in outcome.findings]
    assert not verdicts, pformat(verdicts)


JUNK = None, "x", [None], {"type": []}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
BLOCKS = text("Hm"), SEARCH, FOUND, use(1)


def damaged(value):
    """A copy for each place in the value and each piece of junk."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for item in (*JUNK, *damaged(value[key])):
            copy = value.copy()
            copy[key] = item
            yield copy


def test_any_shape_of_request_or_reply_can_be_judged():
    first = body(user("Hi"), thread={"type": "create"})
    second = body(user("Hi"), assistant(*BLOCKS), user([result(1)]))
    for asked, got, unanswered in damaged([first, message(*BLOCKS), second]):
        cassette = Cassette(
            [Exchange.from_http(encode(asked), {}, 200, {}, encode(got)), Exchange.from_http(encode(unanswered), {})]
        )
        assert all(finding.exchange == 2 for finding in findings_of(cassette))
        entries = diagnose(cassette).entries
        assert editable(entries[1]) is None and repr(editable(entries[0]))
        assert set(Replay(cassette).tools) <= set(entries[0].calls.values())
