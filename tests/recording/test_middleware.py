import asyncio
import gc
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anthropic
import pytest

from stopreason import FakeClaude, call, error, say
from stopreason.cassettes import Cassette, Exchange, load
from stopreason.cassettes.recording import Recorder
from stopreason.cassettes.recording.memory import Memory, exchanges
from tests.recording.agents import KEY, MODEL, agent, ask, ask_async, prompts, question, send, texts

LOOK = call("look", {})


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "incidents"


@pytest.fixture
def recorder(folder):
    recorder = Recorder(folder)
    yield recorder
    assert recorder.flush()


def client_of(recorder, max_retries=0):
    return anthropic.Anthropic(middleware=[recorder], max_retries=max_retries)


@pytest.fixture
def client(upstream, recorder):
    with client_of(recorder) as client:
        yield client


def written(recorder, folder):
    assert recorder.flush()
    return sorted(folder.glob("*"))


def ask_either(asynchronous, **options):
    return asyncio.run(ask_async(**options)) if asynchronous else ask(**options)


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("stream", [False, True])
def test_a_good_call_is_unchanged_and_is_written_only_on_demand(upstream, recorder, folder, stream, asynchronous):
    upstream.script(say("Fine."))
    assert ask_either(asynchronous, stream=stream, middleware=[recorder]) == "Fine."
    assert written(recorder, folder) == []
    [exchange] = load(recorder.save()).exchanges
    assert exchange.request == upstream.transcript.requests[0]
    assert (exchange.message["content"][0]["text"], exchange.streamed, exchange.dropped) == ("Fine.", stream, False)


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    ("turn", "stream", "kind", "raised"),
    [
        (error(400), False, "http-400", anthropic.BadRequestError),
        (error(529), True, "http-529", anthropic.APIStatusError),
        (say("Cut off").fail(), True, "stream-error", anthropic.APIStatusError),
        (say("Cut off").cut(), True, "stream-cut", anthropic.APIConnectionError),
        (say("Cut off").cut(), False, "no-reply", anthropic.APIConnectionError),
    ],
)
def test_a_failure_is_written_and_still_raised(upstream, recorder, folder, turn, stream, kind, raised, asynchronous):
    upstream.script(turn)
    with pytest.raises(raised):
        ask_either(asynchronous, stream=stream, middleware=[recorder], max_retries=0)
    [path] = written(recorder, folder)
    assert path.name.startswith(kind)
    assert prompts(load(path)) == ["Hello?"]


def test_a_stream_that_ends_early_without_an_error_is_a_failure(upstream, client, recorder, folder):
    upstream.script(say("Cut off").cut(clean=True))
    with suppress(anthropic.AnthropicError):
        list(client.messages.create(**question(stream=True)))
    assert [path.name[:10] for path in written(recorder, folder)] == ["stream-cut"]


def test_leaving_a_stream_early_is_no_failure(upstream, client, recorder, folder):
    upstream.script(say("Long " * 50).chunks(50).delay(between=0.01))
    with client.messages.stream(**question()) as stream:
        next(stream.text_stream)
    assert written(recorder, folder) == []
    assert load(recorder.save()).exchanges[0].dropped


def test_retries_share_one_file(upstream, recorder, folder):
    upstream.script(then=error(529))
    with pytest.raises(anthropic.APIStatusError):
        ask(middleware=[recorder], max_retries=2)
    [path] = written(recorder, folder)
    assert [exchange.status for exchange in load(path).exchanges] == [529] * 3


@pytest.mark.parametrize("stream", [False, True])
def test_only_the_conversation_that_failed_is_written_and_it_replays(upstream, client, recorder, folder, stream):
    upstream.script(LOOK, LOOK, say("Done."), LOOK, say("Done."), error(500))

    def another_user_with_the_same_prompt():
        return agent(client, stream=stream)

    with pytest.raises(anthropic.InternalServerError):
        agent(client, tool=another_user_with_the_same_prompt, stream=stream)
    [path] = written(recorder, folder)
    assert [len(exchange.request["messages"]) for exchange in load(path).exchanges] == [1, 3, 5]
    with FakeClaude() as fake, anthropic.Anthropic(max_retries=0) as offline:
        fake.replay(path)
        with pytest.raises(anthropic.InternalServerError):
            agent(offline, tool=lambda: "Done.", stream=stream)


def test_a_chat_is_followed_through_trimming_and_moving_cache_marks(upstream, client, recorder, folder):
    upstream.script(*(say(f"Answer {number}") for number in range(4)), error(400))
    history = []
    with pytest.raises(anthropic.BadRequestError):
        for number in range(5):
            marked = [{"type": "text", "text": f"Question {number}", "cache_control": {"type": "ephemeral"}}]
            reply = send(client, question() | {"messages": [*history[-2:], {"role": "user", "content": marked}]})
            history.append({"role": "user", "content": f"Question {number}"})
            history.append({"role": "assistant", "content": reply.content})
    [path] = written(recorder, folder)
    assert [exchange.request for exchange in load(path).exchanges] == upstream.transcript.requests


def test_a_server_side_thread_is_one_conversation(upstream, client, recorder, folder):
    @anthropic.beta_tool
    def look() -> str:
        """Looks."""
        return "seen"

    upstream.script(LOOK, LOOK, error(500))
    with pytest.raises(anthropic.InternalServerError):
        client.beta.messages.tool_runner(**question(tools=[look])).until_done()
    [path] = written(recorder, folder)
    threads = [exchange.request["thread"]["type"] for exchange in load(path).exchanges]
    assert threads == ["create", "continue", "continue"]


def test_an_exception_in_a_block_is_written_with_the_calls_of_that_block(upstream, client, recorder, folder):
    upstream.script(say("Elsewhere."), LOOK)
    agent(client, "Before")
    with pytest.raises(KeyError), recorder.watch():
        agent(client, "Inside", tool=lambda: {}["city"])
    [path] = written(recorder, folder)
    cassette = load(path)
    assert (prompts(cassette), cassette.outcome.type) == (["Inside"], "KeyError")
    assert '{}["city"]' in cassette.outcome.traceback


def test_an_api_error_that_leaves_a_block_makes_one_file(upstream, client, recorder, folder):
    upstream.script(error(400))
    with pytest.raises(anthropic.BadRequestError), recorder.watch():
        agent(client)
    [path] = written(recorder, folder)
    assert load(path).outcome.type == "BadRequestError"


def test_a_crash_in_mid_stream_keeps_what_had_arrived(upstream, client, recorder, folder):
    upstream.script(say("Long " * 50).chunks(50).delay(between=0.01))
    with pytest.raises(ZeroDivisionError), recorder.watch():
        stream = client.messages.create(**question(stream=True))
        next(event for event in stream if event.type == "content_block_delta")
        raise ZeroDivisionError
    stream.close()
    [path] = written(recorder, folder)
    assert texts(load(path))[0].startswith("Long")


def test_a_block_finds_the_calls_of_its_worker_thread(upstream, client, recorder, folder):
    upstream.script(then=say("Fine."))
    agent(client, "Before")
    with pytest.raises(ValueError), recorder.watch(), ThreadPoolExecutor() as pool:
        int(pool.submit(agent, client, "In a thread").result())
    assert [prompts(load(path)) for path in written(recorder, folder)] == [["In a thread"]]


def test_concurrent_blocks_keep_their_conversations_apart(upstream, client, recorder, folder):
    upstream.script(then=say("Fine."))
    together = threading.Barrier(8)

    def handle(number):
        with suppress(ValueError), recorder.watch():
            agent(client, f"User {number}", stream=number % 2)
            together.wait()
            raise ValueError(number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(handle, range(8)))
    found = {load(path).outcome.message: prompts(load(path)) for path in written(recorder, folder)}
    assert found == {str(number): [f"User {number}"] for number in range(8)}


def test_an_outage_neither_floods_the_disk_nor_hides_another_failure(upstream, folder):
    recorder = Recorder(folder, writes_per_minute=5, files_per_kind=3)
    folder.mkdir()
    (folder / "http-529-my-notes.jsonl").touch()
    upstream.script(*[error(529)] * 40, error(400))
    with client_of(recorder) as client:
        for number in range(41):
            with suppress(anthropic.APIStatusError):
                agent(client, f"User {number}")
            recorder.flush()
    paths = written(recorder, folder)
    assert [path.name[:9] for path in paths] == ["http-400-"] + ["http-529-"] * 4
    assert {prompts(load(path))[0] for path in paths[1:4]} <= {f"User {number}" for number in range(5)}


def test_a_disk_that_hangs_does_not_hold_up_the_application(upstream, client, recorder, folder, monkeypatch):
    disk, save = threading.Event(), Cassette.save
    monkeypatch.setattr(Cassette, "save", lambda *arguments, **options: disk.wait() and save(*arguments, **options))
    upstream.script(*[error(529)] * 10, error(400), say("Fine."))
    for number in range(11):
        with suppress(anthropic.APIStatusError):
            agent(client, f"User {number}")
    assert agent(client) == "Fine."
    assert not recorder.flush(timeout=0.01)
    disk.set()
    assert written(recorder, folder)[0].name.startswith("http-400")


def test_a_directory_that_cannot_be_written_is_logged(upstream, client, recorder, folder, caplog):
    folder.write_text("a file is in the way")
    upstream.script(error(400))
    with pytest.raises(anthropic.BadRequestError):
        agent(client)
    assert recorder.flush()
    assert recorder.save() is None
    assert caplog.text.count("Could not write a recording") == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.slow
def test_a_full_disk_leaves_no_partial_file_and_the_application_goes_on(upstream, folder):
    upstream.script(error(400), say("Fine."))
    program = f"""
import contextlib, resource
from stopreason.cassettes.recording import Recorder
from tests.recording.agents import ask
resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
recorder = Recorder({str(folder)!r})
with contextlib.suppress(Exception):
    ask(middleware=[recorder])
print(ask(middleware=[recorder]))
"""
    result = subprocess.run([sys.executable, "-Bc", program], capture_output=True, text=True, check=True)
    assert (result.stdout, list(folder.iterdir())) == ("Fine.\n", [])
    assert "Could not write a recording" in result.stderr


def test_a_crash_that_ends_the_process_is_written_and_no_test_tool_is_imported(upstream, folder):
    upstream.script(say("Fine."))
    program = f"""
import sys
from stopreason.cassettes.recording import Recorder
from tests.recording.agents import ask
recorder = Recorder({str(folder)!r})
print([name for name in ("pytest", "hypothesis", "uvicorn", "stopreason.engine") if name in sys.modules])
with recorder.watch():
    int(ask(middleware=[recorder]))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "[]\n")
    assert [load(path).outcome.type for path in folder.iterdir()] == ["ValueError"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_fault_in_the_recorder_is_contained(upstream, client, monkeypatch, caplog, stream):
    monkeypatch.setattr(Memory, "add", lambda *arguments: 1 / 0)
    upstream.script(say("Fine."))
    assert agent(client, stream=stream) == "Fine."
    assert "The recorder failed with ZeroDivisionError" in caplog.text


def test_other_endpoints_are_left_alone(upstream, client, recorder):
    assert client.messages.count_tokens(model=MODEL, messages=question()["messages"]).input_tokens > 0
    assert recorder.save() is None


def test_a_streamed_response_keeps_its_attributes(upstream, client):
    upstream.script(say("Fine."))
    with client.messages.with_streaming_response.create(**question()) as response:
        assert response.parse().content[0].text == "Fine."
    assert response.elapsed.total_seconds() > 0


def test_the_conversation_that_was_idle_longest_is_forgotten(upstream, folder):
    recorder = Recorder(folder, max_conversations=2)
    upstream.script(LOOK, say("Fine."), LOOK, say("Fine."), say("Done."))
    names = iter(["First", "Second"])
    with client_of(recorder) as client:
        agent(client, "Long", tool=lambda: agent(client, next(names)))
    assert prompts(load(recorder.save())) == ["Long", "Long", "Second", "Long"]


def test_a_conversation_that_outgrows_the_memory_keeps_its_last_exchanges_whole(upstream, folder):
    recorder = Recorder(folder, max_bytes=60_000)
    upstream.script(*[LOOK] * 30, say("Done."))
    with client_of(recorder) as client:
        agent(client)
    cassette = load(recorder.save())
    kept = len(cassette.exchanges)
    assert 1 < kept < 31
    assert [exchange.request for exchange in cassette.exchanges] == upstream.transcript.requests[-kept:]
    assert cassette.notes == [f"Earlier exchanges that no longer fitted in memory: {31 - kept}."]


def bytes_held_by(make_recorder, work):
    tracemalloc.start()
    try:
        recorder = make_recorder()
        with client_of(recorder) as client:
            work(client)
        del client
        gc.collect()
        before = tracemalloc.get_traced_memory()[0]
        del recorder
        gc.collect()
        return before - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_a_growing_history_is_held_once(upstream, folder):
    upstream.script(*[LOOK] * 20, say("Done."))
    history = 20 * 50_000
    held = bytes_held_by(lambda: Recorder(folder), lambda client: agent(client, tool=lambda: "x" * 50_000))
    assert history < held < 1.3 * history


@pytest.mark.parametrize("size", [10, pytest.param(20_000, marks=pytest.mark.slow)])
def test_memory_stays_within_max_bytes(upstream, folder, size):
    upstream.script(then=say("Fine. " * 10).chunks(10))

    def work(client):
        for number in range(40):
            agent(client, f"{number} {'x' * size}", stream=number % 2)

    assert 40_000 < bytes_held_by(lambda: Recorder(folder, max_bytes=100_000), work) < 100_000


def test_a_bad_pattern_is_refused_at_start_up(folder):
    with pytest.raises(Exception, match="unterminated"):
        Recorder(folder, redact=["(unclosed"])


def test_a_decorated_coroutine_that_times_out_keeps_the_request_that_it_waited_for(upstream, recorder, folder):
    @recorder.watch()
    async def handle():
        async with anthropic.AsyncAnthropic(middleware=[recorder]) as client, asyncio.timeout(0.2):
            await client.messages.create(**question(KEY))

    upstream.script(say("Late").delay(600))
    with pytest.raises(TimeoutError):
        asyncio.run(handle())
    [path] = written(recorder, folder)
    assert (prompts(load(path)), load(path).outcome.type) == (["[REDACTED]"], "TimeoutError")


def test_a_request_that_is_not_valid_json_is_kept_as_text():
    body = rb'{"model":"m","messages":[{"role":"user","content":"half \ud83d"}]}'
    conversation = Memory(10**6, 1).add(body, Exchange(status=400))
    assert [exchange.malformed_request for exchange in exchanges(conversation.kept)] == [body]


@pytest.mark.parametrize("encoding", ["gzip", "br"])
def test_a_compressed_stream_is_followed(upstream, compressed_upstream, recorder, folder, encoding):
    compressed_upstream(encoding)
    upstream.script(LOOK, say("Cut off").fail())
    with pytest.raises(anthropic.APIStatusError), client_of(recorder) as client:
        agent(client, stream=True)
    assert [len(load(path).exchanges) for path in written(recorder, folder)] == [2]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_forked_worker_writes_its_own_incidents(upstream, folder):
    upstream.script(then=error(400))
    program = f"""
import contextlib, os
from stopreason.cassettes.recording import Recorder
from tests.recording.agents import ask
recorder = Recorder({str(folder)!r})
def fail(prompt):
    with contextlib.suppress(Exception):
        ask(prompt, middleware=[recorder])
fail("Parent")
os.wait() if os.fork() else fail("Child")
"""
    subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert sorted(prompts(load(path)) for path in folder.iterdir()) == [["Child"], ["Parent"]]
