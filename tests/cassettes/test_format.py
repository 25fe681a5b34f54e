"""Our own format, and the cassettes that we write for vcrpy."""

import subprocess
import sys
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import anthropic
import pytest
import vcr
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason.cassettes import Cassette, CassetteError, CassetteWriter, Exchange, Outcome, load
from tests.cassettes import samples
from tests.cassettes.samples import (
    ANSWER,
    BODIES,
    CALL,
    HEADERS,
    HISTORY,
    KEY,
    REPLIES,
    REQUESTS,
    dumps,
    message,
    request,
)

CACHED = {"cache_control": {"type": "ephemeral"}}


def every_feature():
    """What version-1.jsonl holds. That file is never written again: it stands for users' files."""
    first, second = samples.cassette().exchanges
    first.started, first.response_headers = 1799139600.5, {"request-id": "req_01"}
    second.timing = [(100, 0.25), (len(second.body), 1.5)]
    refusal = b'{"type": "error",\n"error": {"type": "invalid_request_error", "message": "No."}}'
    return Cassette(
        [
            first,
            second,
            Exchange(None, 400, refusal, "https://gateway.example/v1/messages", malformed_request=b"{oops"),
            Exchange(REQUESTS[1], 200, b"event: ping\ndata: \xe2\x98", dropped=True),
            Exchange({"messages": HISTORY[1:]}, exact_request=False, exact_reply=False),
        ],
        notes=["A note."],
        skipped=Counter({"GET example.com/": 2}),
        origin="Made up for the tests.",
        outcome=Outcome("KeyError", "'city'", "Traceback (most recent call last): ..."),
    )


def conversation(turns, name="a", window=None):
    history = []
    for turn in range(turns):
        block = {"type": "text", "text": f"{name} {turn} " + "lorem ipsum " * 20}
        sent = [*history, {"role": "user", "content": [block | CACHED]}][-window if window else 0 :]
        yield Exchange(request(sent, system="Be brief. " * 50), 200, dumps(message([block])).encode())
        history += {"role": "user", "content": [block]}, {"role": "assistant", "content": [block]}


def test_a_version_1_file_opens_whole():
    assert load(Path(__file__).with_name("version-1.jsonl")) == every_feature()


def test_saving_and_loading_loses_nothing_and_gives_the_same_bytes_again(tmp_path):
    every_feature().save(tmp_path / "a")
    assert load(tmp_path / "a") == every_feature()
    load(tmp_path / "a").save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


ITEMS = st.lists(st.sampled_from([*HISTORY, "stray", ["a", 0, 1]]), max_size=14)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.fixed_dictionaries({"messages": ITEMS | st.just("x" * 60)}, optional={"tools": ITEMS}), min_size=1))
def test_any_series_of_requests_reads_back_in_any_order(tmp_path_factory, requests):
    path = tmp_path_factory.getbasetemp() / "series"
    Cassette([Exchange(each) for each in requests]).save(path)
    assert [each.request for each in reversed(load(path).exchanges)] == requests[::-1]


@pytest.mark.parametrize("names", ["a", "abc"])
def test_100_turns_take_at_most_a_tenth_of_vcrpys_bytes(tmp_path, names):
    cassette = Cassette(
        [each for turn in zip(*(conversation(100, name) for name in names), strict=True) for each in turn]
    )
    cassette.save(tmp_path / "ours")
    bodies_alone = sum(len(dumps(each.request)) + len(each.body) for each in cassette.exchanges)
    assert (tmp_path / "ours").stat().st_size < bodies_alone / 10
    assert load(tmp_path / "ours") == cassette


def test_a_sliding_window_stores_no_more_than_a_growing_history(tmp_path):
    for window in (None, 21):
        Cassette(list(conversation(60, window=window))).save(tmp_path / str(window))
    assert (tmp_path / "21").stat().st_size < 1.05 * (tmp_path / "None").stat().st_size


def test_memory_follows_the_files_size(tmp_path):
    Cassette(list(conversation(400))).save(tmp_path / "long")
    tracemalloc.start()
    try:
        assert len(load(tmp_path / "long").exchanges[-1].request["messages"]) == 799
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * (tmp_path / "long").stat().st_size


def test_a_file_cut_anywhere_keeps_its_finished_exchanges_and_takes_more(tmp_path):
    path, (first, second) = tmp_path / "cut", samples.cassette().exchanges
    samples.cassette().save(path)
    whole = path.read_bytes()
    first_end = whole.rindex(b"\n", 0, -1)
    for end in [*range(len(whole), 0, -23), whole.index("ü".encode()) + 1, 5, 0]:
        path.write_bytes(whole[:end])
        kept = [first, second][: (end >= first_end) + (end >= len(whole) - 1)]
        if kept:
            assert load(path).exchanges == kept
            assert bool(load(path).notes) == (first_end + 1 < end < len(whole) - 1)
        with CassetteWriter(path) as writer:
            writer.append(second)
        assert load(path).exchanges == [*kept, second]


RECORD_FOR_EVER = """
import sys
from stopreason.cassettes import CassetteWriter, Exchange
writer = CassetteWriter(sys.argv[1])
for number in range(10**9):
    writer.append(Exchange({"messages": [number]}, 200, b"x" * 100_000))
    print(number, flush=True)
"""


def test_a_killed_writer_loses_no_finished_exchange(tmp_path):
    with subprocess.Popen([sys.executable, "-c", RECORD_FOR_EVER, tmp_path / "log"], stdout=subprocess.PIPE) as child:
        finished = [int(child.stdout.readline()) for _ in range(20)]
        child.kill()
    assert [each.request["messages"][0] for each in load(tmp_path / "log").exchanges[:20]] == finished


def test_threads_and_other_writers_share_a_file(tmp_path):
    with (
        CassetteWriter(tmp_path / "log") as one,
        CassetteWriter(tmp_path / "log") as two,
        ThreadPoolExecutor(4) as pool,
    ):
        list(
            pool.map(
                lambda writer, name: [writer.append(each) for each in conversation(20, name)], [one, two] * 2, "abcd"
            )
        )
        one.end(Outcome("KeyError"))
    cassette = load(tmp_path / "log")
    for name in "abcd":
        assert [each for each in cassette.exchanges if f'"{name} '.encode() in each.body] == list(
            conversation(20, name)
        )
    assert cassette.outcome == Outcome("KeyError")


def test_nothing_is_appended_to_another_kind_of_file(tmp_path):
    (tmp_path / "theirs").write_text(samples.RECORDINGS["vcrpy"])
    with pytest.raises(CassetteError, match="not a stopreason cassette"):
        CassetteWriter(tmp_path / "theirs")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "old").write_text("old")
    with pytest.raises(TypeError):
        Cassette([Exchange({"messages": [object()]})]).save(tmp_path / "old")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old", "old")]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda rows: [rows[0].replace('"version":1', '"version":2'), *rows[1:]], "line 1: .*version 2; upgrade"),
        (lambda rows: [*rows[:2], rows[2][:-1] + ",}\n"], r"line 3, column \d+: not valid JSON"),
        (lambda rows: [rows[0], rows[2]], "line 2: reuses .* was one deleted"),
        (lambda rows: [rows[0], rows[1][:-9], rows[2]], r"line 2, column \d+: not valid JSON"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, loaded, edit, expected):
    samples.cassette().save(tmp_path / "ours")
    with pytest.raises(CassetteError, match=expected):
        loaded("\n".join(edit((tmp_path / "ours").read_text(encoding="utf-8").splitlines())))


def leaky():
    said = message(
        [{"type": "text", "text": f"It is {KEY}, ticket T-42"}, {**CALL, "input": {"token": "mcp-secret-1"}}]
    )
    sent = request([{"role": "user", "content": KEY}], mcp_servers=[{"authorization_token": "mcp-secret-1"}])
    exchange = Exchange.from_http(
        sent, HEADERS, 200, {"request-id": KEY}, samples.stream(said, (4,)), url=f"/v1/messages?k={KEY}"
    )
    others = [
        replace(exchange, body=dumps(said).encode()),
        replace(exchange, request=None, malformed_request=KEY.encode()),
    ]
    return Cassette([exchange, *others], [KEY], Counter({KEY: 1}), KEY, Outcome("Error", KEY, KEY))


@pytest.mark.parametrize("way", ["stopreason", "vcrpy", "append"])
def test_a_planted_key_is_in_no_file(tmp_path, way):
    path, cassette = tmp_path / "out", leaky()
    if way == "append":
        with CassetteWriter(path, origin=KEY, redact=[r"T-\d+"]) as writer:
            for exchange in cassette.exchanges:
                writer.append(exchange)
            writer.end(cassette.outcome)
    else:
        cassette.save(path, format=way, redact=[r"T-\d+"])
    everything = path.read_text(encoding="utf-8") + repr(
        [(each.request, each.message) for each in load(path).exchanges]
    )
    assert [secret for secret in (KEY, "mcp-secret", "T-42") if secret in everything] == []


@pytest.mark.parametrize("serializer", ["yaml", "json"])
@pytest.mark.parametrize(
    "source", [samples.RECORDINGS["httpmock"], samples.LOGS["bodies"]], ids=["recorded", "rebuilt"]
)
def test_stock_vcrpy_plays_what_we_write(tmp_path, loaded, serializer, source):
    cassette, path = loaded(source), tmp_path / f"out.{serializer}"
    for exchange in cassette.exchanges:
        exchange.url = "http://127.0.0.1:9/v1/messages"
    cassette.save(path, format="vcrpy")
    with (
        vcr.use_cassette(path, serializer=serializer, record_mode="none", match_on=["method", "uri", "body"]) as played,
        anthropic.Anthropic(api_key="x", base_url="http://127.0.0.1:9", max_retries=0) as client,
    ):
        assert client.messages.create(**REQUESTS[0]).content[0].input == CALL["input"]
        with client.messages.stream(**request(HISTORY[:3])) as stream:
            assert stream.get_final_text() == ANSWER["text"]
        assert played.all_played


def test_what_we_write_for_vcrpy_loads_again(tmp_path):
    samples.cassette().save(tmp_path / "out.yaml", format="vcrpy")
    exchanges = load(tmp_path / "out.yaml").exchanges
    assert [(each.request, each.body.decode()) for each in exchanges] == list(zip(REQUESTS, BODIES, strict=True))
    assert [each.message for each in exchanges] == REPLIES


def test_a_history_too_long_to_copy_on_loading_comes_back_in_any_order(tmp_path):
    history = [{"role": "user", "content": f"Message number {number}"} for number in range(150)]
    requests = [{"messages": history[:end]} for end in range(2, 150, 2)]
    Cassette([Exchange(request) for request in requests]).save(tmp_path / "long")
    assert [each.request for each in reversed(load(tmp_path / "long").exchanges)] == requests[::-1]
