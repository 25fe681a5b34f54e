import asyncio
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anthropic
import httpx
import pytest
import requests

import examples
from examples import correct_loop
from stopreason import AgentBug, FakeClaude, call, error, say
from stopreason.cassettes import CassetteError, load
from stopreason.cassettes.recording import use_cassette
from tests.recording.agents import KEY, agent, ask, ask_async, prompts, question, send, texts

HEADERS = {"x-api-key": KEY, "anthropic-version": "2023-06-01"}
CHILD = f"""
import json, os, urllib.request
url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
headers = {{**{HEADERS!r}, "content-type": "application/json"}}
with urllib.request.urlopen(urllib.request.Request(url, json.dumps({question()!r}).encode(), headers)) as reply:
    print(json.load(reply)["content"][0]["text"], end="")
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cassettes" / "one.jsonl"


@pytest.fixture
def existing(upstream, path):
    upstream.script(say("Old."))
    with use_cassette(path, mode="once"):
        ask()
    return path


def in_a_child():
    return subprocess.run([sys.executable, "-Sc", CHILD], capture_output=True, text=True, check=True).stdout


def with_library(library, base=None):
    url = f"{base or os.environ['ANTHROPIC_BASE_URL']}/v1/messages"
    return library.post(url, json=question(), headers=HEADERS).json()["content"][0]["text"]


CLIENTS = {
    "sync": lambda url: ask(),
    "streamed": lambda url: ask(stream=True),
    "async": lambda url: asyncio.run(ask_async()),
    "async streamed": lambda url: asyncio.run(ask_async(stream=True)),
    "own base URL": lambda url: ask(base_url=url),
    "httpx": lambda url: with_library(httpx),
    "requests": lambda url: with_library(requests),
    "requests with its own URL": lambda url: with_library(requests, url),
    "child process": lambda url: in_a_child(),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_once_records_and_then_replays_without_the_upstream(upstream, path, client):
    upstream.script(say("Recorded."))
    environment, url = dict(os.environ), upstream.url
    for _ in range(2):
        with use_cassette(path, mode="once") as claude:
            assert CLIENTS[client](url) == "Recorded."
            assert len(claude.transcript.requests) == 1
    assert len(upstream.transcript.requests) == 1
    assert [exchange.url for exchange in load(path).exchanges] == [f"{url}/v1/messages"]
    assert list(path.parent.iterdir()) == [path]
    assert dict(os.environ) == environment


def test_by_default_nothing_is_recorded_and_a_swallowed_error_still_fails(upstream, path):
    missing = pytest.raises(AgentBug, match=r"(?s)no cassette at.*mode='once'")
    with missing, use_cassette(path), pytest.raises(anthropic.BadRequestError):
        ask()
    assert (upstream.transcript.requests, path.parent.exists()) == ([], False)


@pytest.mark.parametrize("mode", ["none", "once"])
def test_a_changed_request_fails_and_names_the_way_to_record_again(upstream, existing, mode):
    with pytest.raises(AgentBug, match="mode='rewrite'"), use_cassette(existing, mode=mode):
        ask("Changed?")
    assert len(upstream.transcript.requests) == 1


@pytest.mark.parametrize("mode", ["all", "rewrite"])
def test_recording_again_replaces_the_cassette(upstream, existing, mode):
    upstream.script(say("New."))
    with use_cassette(existing, mode=mode):
        assert ask() == "New."
    assert texts(load(existing)) == ["New."]


@pytest.mark.parametrize("client", ["sync", "async", "child process"])
def test_new_episodes_plays_what_it_has_and_adds_the_rest(upstream, existing, client):
    upstream.script(say("New."))
    before = existing.read_bytes()
    for mode in ("new_episodes", "none"):
        with use_cassette(existing, mode=mode) as claude:
            assert (CLIENTS[client](None), ask("More?")) == ("Old.", "New.")
            assert len(claude.transcript.replies) == 2
    assert existing.read_bytes().startswith(before)
    assert len(upstream.transcript.requests) == 2


def test_new_episodes_keeps_what_was_not_asked_for_and_says_so(upstream, existing):
    upstream.script(say("New."))
    with pytest.warns(match="1 exchange that this run did not ask for"), use_cassette(existing, mode="new_episodes"):
        ask("Changed?")
    assert prompts(load(existing)) == ["Hello?", "Changed?"]


def test_new_episodes_goes_on_from_a_thread_that_the_api_has_forgotten(upstream, path):
    @anthropic.beta_tool
    def look() -> str:
        """Looks."""
        return "seen"

    def run(turns):
        with anthropic.Anthropic() as client:
            runner = client.beta.messages.tool_runner(**question(tools=[look]), max_iterations=turns)
            return [message.stop_reason for message in runner]

    upstream.script(call("look", {}), say("Done."))
    with use_cassette(path, mode="once"):
        assert run(1) == ["tool_use"]
    upstream.advance(7200)
    for mode in ("new_episodes", "none"):
        with use_cassette(path, mode=mode):
            assert run(5) == ["tool_use", "end_turn"]


@pytest.mark.parametrize("mode", ["rewrite", "new_episodes"])
def test_a_failed_run_leaves_the_old_cassette_and_keeps_what_it_paid_for(upstream, existing, mode):
    upstream.script(error(401))
    before, failed = existing.read_bytes(), existing.with_name("one.failed.jsonl")
    with pytest.raises(anthropic.AuthenticationError), use_cassette(existing, mode=mode):
        ask("Changed?")
    assert existing.read_bytes() == before
    assert load(failed).exchanges[-1].status == 401
    assert set(existing.parent.iterdir()) == {existing, failed}


def test_a_run_without_calls_leaves_the_old_cassette(existing):
    with pytest.warns(match="made no call"), use_cassette(existing, mode="rewrite"):
        pass
    assert texts(load(existing)) == ["Old."]


def test_a_client_from_a_replayed_test_records_with_the_real_key_and_replays_again(compressed_upstream, upstream, path):
    front = compressed_upstream("gzip")
    with FakeClaude():
        client = anthropic.Anthropic()
    upstream.script(say("Fine."))
    with client:
        for mode in ("once", "none"):
            with use_cassette(path, mode=mode):
                assert agent(client) == "Fine."
    assert [headers["authorization"] for headers in front.seen] == [f"Bearer {KEY}"]


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "br"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_compressed_reply_is_kept_as_text(compressed_upstream, upstream, path, encoding, stream):
    compressed_upstream(encoding)
    upstream.script(say("Readable."))
    with use_cassette(path, mode="once"):
        assert ask(stream=stream) == "Readable."
    assert texts(load(path)) == ["Readable."]


@pytest.mark.parametrize("replay_mode", ["none", "new_episodes"])
@pytest.mark.parametrize("turn", [error(529), say("Lost").cut(after=0)])
def test_a_failure_and_its_retry_are_both_played(upstream, path, turn, replay_mode, monkeypatch):
    monkeypatch.setattr("anthropic._base_client.INITIAL_RETRY_DELAY", 0.001)
    upstream.script(turn, say("Second time."))
    for mode in ("once", replay_mode):
        with use_cassette(path, mode=mode) as claude:
            assert ask() == "Second time."
            assert len(claude.transcript.requests) == 2
    assert len(upstream.transcript.requests) == 2


def test_concurrent_conversations_record_and_replay(upstream, path):
    upstream.script(then=lambda request: say(request.last.upper()))
    words = [f"word {number}" for number in range(16)]
    for mode in ("once", "none"):
        with use_cassette(path, mode=mode), anthropic.Anthropic() as client, ThreadPoolExecutor(8) as pool:
            replies = pool.map(lambda word: send(client, question(word), stream=True).content[0].text, words)
            assert list(replies) == [word.upper() for word in words]
        words.reverse()


def test_the_fakes_own_url_is_recorded_too(upstream, path):
    upstream.script(say("Fine."))
    with use_cassette(path, mode="once") as claude:
        assert ask(base_url=claude.url) == "Fine."
    assert texts(load(path)) == ["Fine."]


def test_a_cassette_that_cannot_be_written_fails_the_run(upstream, path):
    path.parent.write_text("a file is in the way")
    upstream.script(say("Fine."))
    with pytest.raises(CassetteError), use_cassette(path, mode="once"):
        ask()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"mode": "always"}, "record mode"), ({"mode": "once", "ignore_path": []}, "ignore_path")],
)
def test_wrong_options_are_refused_before_any_call(upstream, path, options, message):
    with pytest.raises((ValueError, TypeError), match=message), use_cassette(path, **options):
        ask()
    assert upstream.transcript.requests == []


def test_recording_inside_a_fake_is_refused(upstream, path):
    with FakeClaude(), pytest.raises(RuntimeError, match="another FakeClaude"), use_cassette(path, mode="once"):
        pass


def test_a_decorated_coroutine_runs_inside_the_cassette_each_time(upstream, existing):
    decorated = use_cassette(existing)(ask_async)
    assert [asyncio.run(decorated()) for _ in range(2)] == ["Old.", "Old."]
    assert len(upstream.transcript.requests) == 1
    with pytest.raises(TypeError, match="only a function"):
        use_cassette(existing)(type("Case", (), {}))


@pytest.mark.parametrize("closed", [False, True])
def test_a_stream_that_is_left_early_replays_as_far(upstream, path, closed):
    upstream.script(say("One two three").chunks(3).stall(after="content_block_delta"))
    for mode in ("once", "none"):
        with anthropic.Anthropic() as client:
            with use_cassette(path, mode=mode):
                stream = client.messages.create(**question(stream=True))
                assert next(event for event in stream if event.type == "content_block_delta").delta.text
                if closed:
                    stream.close()
            stream.close()


def test_a_refusal_that_the_test_waives_records_and_replays(upstream, path):
    for mode in ("once", "none"):
        with use_cassette(path, mode=mode, ignore={"user-content-empty"}), pytest.raises(anthropic.BadRequestError):
            ask("")


def test_behind_a_company_proxy_calls_still_go_through_that(upstream, compressed_upstream, path, monkeypatch):
    upstream.script(say("Fine."))
    company = compressed_upstream("gzip")
    monkeypatch.setenv("HTTP_PROXY", company.url)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        behind = f"http://localhost:{closed.getsockname()[1]}"
        with use_cassette(path, mode="once", upstream=behind):
            assert ask() == "Fine."
    assert (len(company.seen), texts(load(path))) == (1, ["Fine."])


def test_the_example_cassette_replays_and_says_how_it_was_made():
    path = Path(examples.__file__).parent / "cassettes" / "weather.jsonl"
    with use_cassette(path):
        assert correct_loop.run("Weather in Paris?") == "It is 18 C."
    assert "not the real API" in load(path).origin


@pytest.mark.slow
def test_a_bedrock_stream_is_signed_and_kept_as_events(upstream, path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    upstream.script(say("From sk-ant-api03-planted0123456789."))
    options = {"aws_access_key": "a", "aws_secret_key": "b", "aws_region": "us-east-1", "base_url": upstream.url}
    replies = []
    for mode in ("once", "none"):
        with use_cassette(path, mode=mode), anthropic.AnthropicBedrock(**options) as client:
            replies.append(send(client, question(model="anthropic.claude-sonnet-4-6"), stream=True).content[0].text)
    assert replies == ["From sk-ant-api03-planted0123456789.", "From [REDACTED]."]
