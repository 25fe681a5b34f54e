"""Recordings that nobody here wrote, and damaged ones, give a verdict or a clear error."""

from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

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
                for entry in thread:
                    with suppress(Exception):
                        send(client.with_options(max_retries=0, timeout=60), entry.recorded, entry.recorded.streamed)

            outcome = replay(cassette, agent)
            if outcome.verdict != ("reproduced" if diagnosis.violation else "followed"):
                verdicts[path.name] = outcome.verdict, outcome.message, [each.message for each in outcome.findings]
    assert verdicts == {}


junk = st.sampled_from([None, True, 0, 1.5, "", "x", [], [None], ["x"], [[]], [{}], {}, {"type": []}, {"type": "text"}])


def damaged(value, data):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 7)):
        key = data.draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
        copy = value.copy()
        copy[key] = damaged(value[key], data)
        return copy
    return data.draw(junk)


SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
BLOCKS = text("Hm"), SEARCH, FOUND, use(1)


@settings(derandomize=True, max_examples=150, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data(), st.sampled_from([200, 400, None]), st.sampled_from(["tool_use", "max_tokens"]))
def test_any_shape_of_request_or_reply_can_be_judged(data, status, stop):
    first = [body(user("Hi"), thread={"type": "create"}), message(*BLOCKS, stop=stop)]
    second = [body(user("Hi"), assistant(*BLOCKS), user([result(1)])), message(text("Done"))]
    pairs = damaged([first, second], data)
    if not (isinstance(pairs, list) and pairs and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs)):
        return
    statuses = 200, status
    cassette = Cassette(
        [
            Exchange.from_http(encode(asked), {}, each, {}, encode(got))
            for (asked, got), each in zip(pairs, statuses, strict=True)
        ]
    )
    assert all(finding.exchange == 2 for finding in findings_of(cassette))
    entries = diagnose(cassette).entries
    assert all(repr(editable(entry)) for entry in entries)
    player = Replay(cassette)
    assert set(player.tools) <= {name for entry in entries for name in entry.calls.values()}
