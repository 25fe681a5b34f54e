"""How long a replay and a lint take: beside vcrpy matching on the body, and at ten times the usual size."""

import json
import tempfile
from pathlib import Path

import httpx
import vcr

from benchmarks.loading import REQUEST_HEADERS, best_times, conversations
from stopreason import FakeClaude
from stopreason.cassettes import Cassette, load
from stopreason.cassettes.replay import findings_of

URL = "https://api.anthropic.com/v1/messages"
HEADERS = REQUEST_HEADERS | {"x-api-key": "test"}


def session(turns, skip=0):
    """One tool loop, less its first `skip` exchanges, and a function that yields each request's bytes."""
    exchanges = list(conversations(turns, turns))[skip:]
    last = exchanges[-1].request
    head, tail = json.dumps(last | {"messages": None}).encode().split(b"null")
    messages = [json.dumps(message).encode() for message in last["messages"]]

    def bodies():
        for exchange in exchanges:
            yield b"%b[%b]%b" % (head, b", ".join(messages[: len(exchange.request["messages"])]), tail)

    return Cassette(exchanges), bodies


def send_all(bodies):
    # Both sides intercept this transport, so nothing leaves the process.
    with httpx.Client(transport=httpx.HTTPTransport(verify=False), trust_env=False) as client:
        for body in bodies():
            client.post(URL, content=body, headers=HEADERS).raise_for_status()


def replay(recording, bodies):
    with FakeClaude() as claude:
        claude.replay(recording)
        send_all(bodies)


def beside_vcrpy(folder):
    """20 requests with a history of 200 KB. Each side opens its own file."""
    cassette, bodies = session(280, skip=260)
    assert 190_000 < len(next(bodies())) < 220_000
    cassette.save(ours := folder / "ours.jsonl")
    cassette.save(theirs := folder / "vcrpy.yaml", format="vcrpy")

    def with_vcrpy():
        with vcr.use_cassette(str(theirs), record_mode="none", match_on=["method", "uri", "body"]):
            send_all(bodies)

    times = best_times({"ours": lambda: replay(ours, bodies), "vcrpy": with_vcrpy}, rounds=3)
    return times["ours"] / times["vcrpy"]


def growth(folder):
    """Time for each byte at 2,000 turns, over that at 200."""
    jobs, sizes = {}, {}
    for turns in (200, 2000):
        cassette, bodies = session(turns)
        cassette.save(recording := folder / f"{turns}.jsonl")
        (body := folder / f"{turns}.json").write_text(json.dumps(cassette.exchanges[-1].request))
        jobs["replay", turns] = lambda recording=recording, bodies=bodies: replay(recording, bodies)
        jobs["lint", turns] = lambda body=body: findings_of(load(body))
        sizes["replay", turns], sizes["lint", turns] = sum(map(len, bodies())), body.stat().st_size
    per_byte = {job: seconds / sizes[job] for job, seconds in best_times(jobs, rounds=2).items()}
    return [per_byte[work, 2000] / per_byte[work, 200] for work in ("replay", "lint")]


def lint_beside_load(folder):
    Cassette(list(conversations(1000))).save(path := folder / "many.jsonl")

    def read():
        return [(each.request, each.message) for each in load(path).exchanges]

    times = best_times({"lint": lambda: findings_of(load(path)), "read": read}, rounds=3)
    return times["lint"] / times["read"]


def measure() -> list[tuple[str, float, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        replaying, linting = growth(folder)
        return [
            ("replay with a 200 KB history / vcrpy matching on the body", beside_vcrpy(folder), "at most 0.1"),
            ("replay, time per byte sent: 2,000 turns / 200 turns", replaying, "at most 1"),
            ("lint of a logged body, time per byte: 2,000 turns / 200 turns", linting, "about 1"),
            ("lint of 1,000 exchanges / loading and parsing them", lint_beside_load(folder), "none"),
        ]
