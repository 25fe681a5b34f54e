"""One script for each conversation, pacing, and many clients at once."""

import asyncio
import signal
import time
from pathlib import Path

import pytest

from stopreason import call, error, save_script, say, truncated
from stopreason.engine.pacing import Pace
from stopreason.protocol import sse
from stopreason.scripts.script import Script
from tests.server.serving import (
    WEATHER,
    ask,
    command,
    connect,
    fetch,
    in_thread,
    needs_linux,
    question,
    read_all,
    results_for,
    session,
    stopped,
    text_from,
    wire,
)


class Chat:
    def __init__(self, url, keep=100):
        self.url, self.keep, self.messages = url, keep, []

    def next(self, **headers):
        """The next reply's text or tool name, or the status of an error."""
        last = self.messages[-1]["content"] if self.messages else []
        called = any(block["type"] == "tool_use" for block in last)
        asked = [*self.messages, results_for(last) if called else {"role": "user", "content": "Go on"}]
        response = ask(self.url, question(messages=asked[-self.keep :], tools=[WEATHER]), **headers)
        if response.status != 200:
            return response.status
        content = response.json["content"]
        if response.json["stop_reason"] == "max_tokens":
            return "cut"
        self.messages = [*asked, {"role": "assistant", "content": content}]
        return content[0].get("text") or content[0]["name"]


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["ok", "ok", "ok", "bye"], ["ok", "ok", "ok", "bye"]),
        (["a", call("f"), "a", call("g"), "b"], ["a", "f", "a", "g", "b"]),
        ([call("f", id="toolu_1"), "a", "b"], ["f", "a", "b"]),
        ([call("f"), error(529), truncated(call("g")), call("g"), "a"], ["f", 529, "cut", "g", "a"]),
    ],
)
def test_conversations_with_the_same_prompt_each_get_the_whole_script(turns, expected):
    with in_thread(Script(turns), per_conversation=True) as server:
        chats, heard = [Chat(server.url) for _ in range(3)], [[], [], []]
        for step in range(len(turns) + 2):  # each is one turn behind the one before
            for index, chat in enumerate(chats):
                if 0 <= step - index < len(turns):
                    heard[index].append(chat.next())
        assert heard == [expected] * 3
        assert (chats[0].next(), [each.data["kind"] for each in server.close_all()]) == (400, ["exhausted"])


def test_a_conversation_that_drops_old_messages_keeps_its_place():
    with in_thread(Script("a", "b", "c", "d"), per_conversation=True) as server:
        chat = Chat(server.url, keep=3)
        assert [chat.next() for _ in range(4)] == ["a", "b", "c", "d"]


def test_a_first_request_that_failed_is_retried_past_the_error():
    with in_thread(Script(error(529), error(500), "a"), per_conversation=True) as server:
        own_retries = Chat(server.url)
        assert [own_retries.next() for _ in range(3)] == [529, 500, "a"]
        first, second = Chat(server.url), Chat(server.url)
        order = [(first, 0), (first, 1), (second, 0), (second, 1), (first, 2), (second, 2)]
        heard = [chat.next(**{"x-stainless-retry-count": str(retry)}) for chat, retry in order]
        assert heard == [529, 500, 529, 500, "a", "a"]


async def streamed_conversation(url, everyone):
    reader, writer = await asyncio.open_connection("127.0.0.1", url.rpartition(":")[2])
    body, replies = question(stream=True, tools=[WEATHER]), []
    await everyone.wait()
    while not replies or replies[-1]["stop_reason"] == "tool_use":
        writer.write(wire(url, body))
        assert b" 200 " in await reader.readuntil(b"\r\n\r\n")
        raw = b""
        while chunk := (await reader.readexactly(int(await reader.readline(), 16) + 2))[:-2]:
            raw += chunk
        replies.append(sse.accumulate(sse.events(raw)).message)
        content = replies[-1]["content"]
        body["messages"] += [{"role": "assistant", "content": content}, results_for(content)]
    writer.close()
    await writer.wait_closed()
    return replies


def test_500_concurrent_streaming_conversations(tmp_path):
    turns = [call("get_weather", {"city": "A"}), call("get_weather", {"city": "B"}), say("Sunny.")]
    save_script(Script([turn.chunks(2).delay(between=0.002) for turn in turns]), tmp_path / "script.json")

    async def run(url):
        everyone = asyncio.Barrier(500)
        return await asyncio.gather(*(streamed_conversation(url, everyone) for _ in range(500)))

    with command(tmp_path / "script.json", "--per-conversation", "--quiet") as server:
        conversations = asyncio.run(run(server.url))
        assert stopped(server, signal.SIGTERM)[:2] == (0, "Served 1,500 requests: no findings.\n")
    for replies in conversations:
        blocks = [reply["content"][0] for reply in replies]
        assert [block.get("text") or block["input"]["city"] for block in blocks] == ["A", "B", "Sunny."]
    assert len({reply["id"] for replies in conversations for reply in replies}) == 1500


def resident_megabytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 2**20


@pytest.mark.slow
@pytest.mark.timeout(900)
@needs_linux
@pytest.mark.parametrize("options", [(), ("--per-conversation",)])
def test_memory_is_flat_over_200_000_requests(tmp_path, options):
    save_script(Script(then=[say("Hello")]), tmp_path / "script.json")
    sizes = []
    # Nobody reads the log, so its pipe fills up too.
    with command(tmp_path / "script.json", *options) as server:
        for batch in range(2000):
            bodies = [question(f"Question {batch}.{n}", stream=n % 2 == 0) for n in range(90)]
            bodies += [question(f"Question {batch}.{n}", max_tokens="many") for n in range(9)]
            with connect(server.url) as connection:
                connection.sendall(b"".join(wire(server.url, body) for body in bodies))
                connection.sendall(wire(server.url, connection="close"))
                replies = read_all(connection)
            assert (replies.count(b"HTTP/1.1 200"), replies.count(b"HTTP/1.1 400")) == (91, 9)
            if batch in (500, 1999):
                sizes.append(resident_megabytes(server))
    assert sizes[1] < sizes[0] + 5, sizes


def test_a_rate_limit_uses_no_turn_and_refills():
    with in_thread(Script("a", "b", "c"), pace=Pace(requests_per_minute=2)) as server:
        replies = [ask(server.url) for _ in range(3)]
        assert [reply.getheader("anthropic-ratelimit-requests-remaining") for reply in replies] == ["1", "0", None]
        assert (replies[2].status, replies[2].json["error"]["type"]) == (429, "rate_limit_error")
        fetch("POST", f"{server.url}/sessions/default/clock", {"advance": int(replies[2].getheader("retry-after"))})
        assert text_from(server.url) == "c"


@pytest.mark.parametrize("limit", ["input_tokens_per_minute", "output_tokens_per_minute"])
def test_token_limits(server, limit):
    url = session(server.url, script={"then": "word " * 200}, **{limit: 100})
    assert [ask(url, question("word " * 200)).status for _ in range(2)] == [200, 429]


@pytest.mark.parametrize("stream", [False, True])
def test_a_paced_reply_is_the_same_but_takes_its_time(server, stream):
    script = {"then": {"text": "word " * 100, "chunks": 50, "usage": {"output_tokens": 100}}}
    paced = session(server.url, script=script, latency=0.05, tokens_per_second=1000)
    started = time.monotonic()
    reply = ask(paced, question(stream=stream))
    assert time.monotonic() - started > 0.13
    assert reply.text == ask(session(server.url, script=script), question(stream=stream)).text
