import json

from stopreason.checks import check
from stopreason.engine import Engine, ScriptPlayer
from stopreason.scripts.script import Script
from stopreason.transcript.journal import Journal
from tests.server.serving import HEADERS, UNANSWERED, question


def kept(bodies, **bounds):
    journal = Journal(**bounds)
    engine = Engine(ScriptPlayer(Script(then="a")), transcript=journal)
    for body in bodies:
        engine.handle("POST", "/v1/messages", HEADERS, json.dumps(body).encode())
    return journal.snapshot()


def numbers(transcript):
    return [exchange.number for exchange in transcript.exchanges]


def test_it_keeps_the_latest_and_the_first_with_each_fault():
    faults = [question(messages=UNANSWERED)] * 2 + [question(max_tokens="many")]
    transcript = kept([question(), *faults, *[question()] * 5], most_exchanges=3)
    assert numbers(transcript) == [2, 4, 7, 8, 9]
    assert [finding.kind for finding in check(transcript)] == ["pairing", "invalid"]


def test_it_is_bounded_in_bytes():
    assert numbers(kept([question(f"{n} " * 500) for n in range(9)], most_bytes=3000)) == [7, 8, 9]


def test_a_repeated_history_is_counted_once():
    history = [{"role": "user", "content": "word " * 500}, {"role": "assistant", "content": "a"}]
    bodies = [question(messages=[*history, {"role": "user", "content": f"{n}"}]) for n in range(9)]
    assert len(kept(bodies, most_bytes=4000).exchanges) == 9


def test_a_large_old_fault_loses_its_request_but_not_its_finding():
    transcript = kept([question("a " * 200_000, max_tokens="many"), question()], most_exchanges=1)
    assert (len(transcript.requests), [finding.kind for finding in check(transcript)]) == (1, ["invalid"])
