"""SDK calls against the fake and against a bare MockTransport, the fixture, and pytest's start-up."""

import itertools
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import entry_points
from pathlib import Path

import anthropic
import httpx2

from benchmarks.timing import child_cpu_time, cpu_ratio, cpu_time
from stopreason import FakeClaude, call, say

_numbers = itertools.count()
READ = {"name": "read", "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}}}


def history(rounds, lines=40):
    messages = []
    for n in itertools.islice(_numbers, rounds):
        use = {"type": "tool_use", "id": f"toolu_{n:024d}", "name": "read", "input": {"path": f"docs/page{n}.md"}}
        page = "".join(f'Line {line} of page {n} says "hello" and goes on.\n' for line in range(lines))
        messages.append({"role": "assistant", "content": [{"type": "text", "text": "Reading."}, use]})
        messages.append(
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": use["id"], "content": page}]}
        )
    return messages


def asker(client, rest=(), fresh=False, **fields):
    """No two requests are equal. With `fresh`, no two share a message either."""

    def ask():
        number = next(_numbers)
        later = [{**each, "content": f"{number} {each['content']}"} for each in rest] if fresh else rest
        messages = [{"role": "user", "content": f"Task {number}"}, *later]
        reply = client.messages.create(model="claude-sonnet-4-6", max_tokens=20_000, messages=messages, **fields)
        return list(reply) if fields.get("stream") else reply

    return ask


def against_mock(turn, calls=20, **request):
    with FakeClaude() as claude:
        claude.script(then=turn)
        responses = []
        spy = httpx2.Client(event_hooks={"response": [lambda response: responses.append(response.read())]})
        asker(anthropic.Anthropic(http_client=spy), **request)()
        kind = {"content-type": "text/event-stream" if request.get("stream") else "application/json"}
        mock = httpx2.MockTransport(lambda _: httpx2.Response(200, headers=kind, content=responses[0]))
        # Another host, so that the bare client pays as little as can be for the fake's being active.
        bare = anthropic.Anthropic(base_url="http://127.0.0.1:1", http_client=httpx2.Client(transport=mock))
        return cpu_ratio(asker(anthropic.Anthropic(), **request), asker(bare, **request), calls=calls)


def fixture_ms():
    def use():
        with FakeClaude():
            pass

    use()
    return statistics.median(cpu_time(use, 100) for _ in range(9)) * 1000


def start_up_ms():
    def pytest_cpu(*options):
        command = [sys.executable, "-m", "pytest", "-q", *others, *options]
        return child_cpu_time(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))

    others = [f"-pno:{plugin.name}" for plugin in entry_points(group="pytest11") if plugin.name != "stopreason"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_one.py").write_text("def test_one():\n    assert 1 + 1 == 2\n")
        return statistics.median(pytest_cpu() - pytest_cpu("-p", "no:stopreason") for _ in range(21)) * 1000


def measure():
    chat = [{"role": role, "content": "Some words about the task. " * 37} for role in ("assistant", "user") * 100]
    many_tools = [{**READ, "name": f"tool_{n}"} for n in range(50)]
    deltas = say("Twenty letters here." * 200).chunks(200)
    return [
        ("SDK call / bare MockTransport: small", against_mock(say("Hello."), calls=100), "at most 1.15"),
        ("the same: 200 deltas", against_mock(deltas, calls=5, stream=True), "at most 1.05"),
        ("the same: 200 KB history", against_mock(say("Done."), rest=history(100), tools=[READ]), "at most 1.4"),
        ("the same: 200 KB never seen before", against_mock(say("Done."), rest=chat, fresh=True), ""),
        ("the same: a call, 50 tools", against_mock(call("tool_7"), tools=many_tools), ""),
        ("fixture set-up and teardown, ms", fixture_ms(), "at most 1"),
        ("pytest start-up with the plugin unused, ms more", start_up_ms(), "at most 15"),
    ]
