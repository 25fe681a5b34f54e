import gzip
import http.client
import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anthropic
import pytest
from click.testing import CliRunner

from stopreason import say
from stopreason.cassettes import load
from stopreason.cli import main
from stopreason.protocol.request import MAX_BODY_BYTES
from tests.recording.agents import ask, prompts, question, send, texts
from tests.recording.servers import STOPREASON, proxy_process, raw_call, running_proxy
from tests.recording.test_modes import CHILD


@pytest.fixture
def path(tmp_path):
    return tmp_path / "session.jsonl"


@pytest.fixture
def proxy(upstream, path):
    with running_proxy(path, upstream.url) as url:
        yield url


def exchanges_soon(path, number=1):
    """For an exchange that is written after its client has gone."""
    for _ in range(1000):
        if path.exists() and path.read_bytes().count(b"\n") > number:
            break
        time.sleep(0.01)
    return load(path).exchanges


def record(*arguments):
    return CliRunner().invoke(main, ["record", *map(str, arguments)])


def test_a_stream_is_passed_on_as_it_comes_and_kept_byte_for_byte(upstream, proxy, path):
    upstream.script(say("One two three").chunks(3).stall(0.3, after="content_block_delta"))
    with raw_call(proxy, body=question(stream=True)) as response:
        first = response.read1()
        assert not path.exists()
        received = first + response.read()
    [exchange] = load(path).exchanges
    assert (exchange.body, exchange.dropped) == (received, False)
    assert exchange.timing[-1][0] == len(received)
    assert exchange.timing[-1][1] >= 0.29 and b"message_stop" not in first


@pytest.mark.parametrize("stream", [False, True])
def test_a_compressed_reply_passes_as_it_is_and_is_kept_as_text(upstream, compressed_upstream, path, stream):
    front = compressed_upstream("gzip")
    upstream.script(then=say("Readable."))
    with running_proxy(path, front.url) as url:
        for _ in range(2):
            with raw_call(url, body=question(stream=stream), headers={"accept-encoding": "zstd, gzip"}) as response:
                received = gzip.decompress(response.read())
    assert load(path).exchanges[1].body == received
    assert [(headers["accept-encoding"], headers["cookie"]) for headers in front.seen] == [("gzip", None)] * 2


def test_a_compressed_request_is_kept_as_text(upstream, proxy, path):
    upstream.script(say("Fine."))
    with raw_call(
        proxy, body=gzip.compress(json.dumps(question()).encode()), headers={"content-encoding": "gzip"}
    ) as r:
        r.read()
    assert prompts(load(path)) == ["Hello?"]


@pytest.mark.parametrize(("after", "status"), [(0, None), (3, 200)])
def test_a_connection_that_the_upstream_drops_is_dropped_and_recorded_so(upstream, proxy, path, after, status):
    upstream.script(say("Cut off").cut(after=after))
    with pytest.raises(http.client.HTTPException), raw_call(proxy, body=question(stream=bool(after))) as response:
        response.read()
    [exchange] = load(path).exchanges
    assert exchange.dropped
    assert exchange.status == status or not exchange.body


def test_a_client_that_leaves_ends_the_call(upstream, proxy, path):
    upstream.script(say("Stalled").stall(after="content_block_delta"), say("Fine."))
    with raw_call(proxy, body=question(stream=True)) as response:
        response.read1()
    [exchange] = exchanges_soon(path)
    assert exchange.dropped and b"message_start" in exchange.body
    assert ask(base_url=proxy) == "Fine."


def test_a_client_that_gives_up_before_the_reply_is_recorded_as_unanswered(upstream, proxy, path):
    upstream.script(say("Late").delay(600))
    with pytest.raises(anthropic.APITimeoutError):
        ask(base_url=proxy, timeout=0.2, max_retries=0)
    assert [(exchange.status, exchange.dropped) for exchange in exchanges_soon(path)] == [(None, True)]


def test_concurrent_calls_are_neither_lost_nor_crossed(upstream, proxy, path):
    upstream.script(then=lambda request: say(request.last.upper()).chunks(4).delay(between=0.005))
    words = [f"word {number}" for number in range(40)]
    with anthropic.Anthropic(base_url=proxy) as client, ThreadPoolExecutor(40) as pool:
        replies = list(pool.map(lambda word: send(client, question(word), stream=True).content[0].text, words))
    assert replies == [word.upper() for word in words]
    cassette = load(path)
    assert sorted(zip(prompts(cassette), texts(cassette), strict=True)) == sorted(zip(words, replies, strict=True))


def test_other_endpoints_pass_unrecorded(proxy, path):
    with anthropic.Anthropic(base_url=proxy) as client:
        assert client.models.retrieve("claude-sonnet-4-6").id == "claude-sonnet-4-6"
        assert client.messages.count_tokens(model="claude-sonnet-4-6", messages=question()["messages"]).input_tokens
    assert not path.exists()


@pytest.mark.parametrize(
    "headers",
    [{"origin": "https://example.test"}, {"origin": "null"}, {"host": "rebound.test"}, {"sec-fetch-site": "x"}],
)
def test_a_web_page_is_refused(upstream, proxy, headers):
    with raw_call(proxy, body=question(), headers=headers) as response:
        assert response.status == 403
    assert upstream.transcript.requests == []


@pytest.mark.parametrize("target", ["http://{}/v1/messages", "//{}/v1/messages", "/@{}/v1/messages"])
def test_no_request_leads_anywhere_but_to_the_upstream(upstream, proxy, target):
    upstream.script(then=say("Fine."))
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        with raw_call(proxy, target.format(address), question(), headers={"host": address}) as response:
            assert "request-id" in response.headers
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


@pytest.mark.parametrize("target", ["/../v1/messages", "/v1/%2e%2e/%2E%2E/admin"])
def test_no_request_climbs_out_of_the_base_url(proxy, target):
    with raw_call(proxy, target, question()) as response:
        assert (response.status, b"not below" in response.read()) == (400, True)


def test_an_upstream_that_is_down_is_named(path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with running_proxy(path, f"http://{address}") as url, raw_call(url, body=question()) as response:
            assert (response.status, f"cannot reach {address}".encode() in response.read()) == (502, True)


def test_a_command_is_run_against_the_proxy_and_a_second_run_appends(upstream, path):
    upstream.script(say("One."), say("Two."))
    assert record(path, "--upstream", upstream.url, "--", sys.executable, "-Sc", CHILD).exit_code == 0
    command = [*STOPREASON, "record", path, "--upstream", upstream.url, "--json", "--", sys.executable, "-Sc"]
    result = subprocess.run([*command, CHILD + "raise SystemExit(3)"], capture_output=True, check=True)
    assert json.loads(result.stdout) == {"file": str(path), "exchanges": 1, "command_status": 3}
    assert texts(load(path)) == ["One.", "Two."]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_and_keeps_the_call_under_way(upstream, path, number):
    upstream.script(say("Stalled").stall(after="content_block_delta"))
    with proxy_process(path, upstream.url) as process, raw_call(process.url, body=question(stream=True)) as response:
        response.read1()
        process.send_signal(number)
        assert process.wait(20) == 0
        assert "Traceback" not in process.stderr.read()
    assert load(path).exchanges[0].dropped


def test_a_signal_stops_the_command_too(upstream, path):
    sleeper = [sys.executable, "-Suc", "import time, sys; print('up', file=sys.stderr); time.sleep(600)"]
    with proxy_process(path, upstream.url, "--json", "--", *sleeper) as process:
        assert process.stderr.readline() == "up\n"
        process.terminate()
        assert json.loads(process.stdout.read())["command_status"] == -signal.SIGTERM


def test_sigkill_in_mid_write_loses_no_finished_exchange(upstream, path):
    upstream.script(then=say("Fine."))
    with proxy_process(path, upstream.url) as process, ThreadPoolExecutor(1) as pool:

        def post(prompt):
            with suppress(OSError, http.client.HTTPException), raw_call(process.url, body=question(prompt)) as response:
                return response.read()

        assert all(post(f"Question {number}") for number in range(3))
        finished = path.stat().st_size
        large = pool.submit(post, "x " * 4_000_000)
        while path.stat().st_size == finished and not large.done():
            pass
        process.kill()
    # The kill may come just after the write, so the cut that it aimed at is made certain too.
    killed = path.read_bytes()
    for content in (killed, killed[: (finished + len(killed)) // 2]):
        path.write_bytes(content)
        assert prompts(load(path))[:3] == ["Question 0", "Question 1", "Question 2"]
    with running_proxy(path, upstream.url) as url:
        ask("After", base_url=url)
    assert prompts(load(path))[3:] == ["After"]


def test_wrong_use_is_refused_before_anything_runs(upstream, path, tmp_path):
    def refusal(file, *arguments, upstream_url=upstream.url):
        result = record(file, "--upstream", upstream_url, *arguments)
        assert result.exit_code == 2, result.output
        return result.output

    path.write_text("my notes")
    new = tmp_path / "new.jsonl"
    assert "not a stopreason cassette" in refusal(path)
    assert "below.jsonl" in refusal(path / "below.jsonl")
    assert "http:// or https://" in refusal(new, upstream_url="127.0.0.1:1")
    assert "regular expression" in refusal(new, "--redact", "(")
    assert "cannot run" in refusal(new, "--", tmp_path / "no-such-program")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "cannot listen" in refusal(new, "--port", port)
    assert "this proxy itself" in refusal(new, "--port", port, upstream_url=f"http://localhost:{port}")
    assert (path.read_text(), new.exists()) == ("my notes", False)


def test_a_request_past_the_apis_limit_is_refused(upstream, proxy, path):
    with raw_call(proxy, body=b" " * (MAX_BODY_BYTES + 1)) as response:
        assert response.status == 413
    assert not path.exists()


def test_a_file_that_stops_being_writable_stops_the_recorder(upstream, path):
    upstream.script(say("Fine."))
    program = f"import os; os.mkdir({str(path)!r})\n{CHILD}"
    result = record(path, "--upstream", upstream.url, "--", sys.executable, "-Sc", program)
    assert (result.exit_code, "after 0 exchanges" in result.output) == (2, True)
