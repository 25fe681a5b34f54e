"""What recording costs, in bytes and in time. The upstream is always our own server on loopback."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import anthropic
import vcr
from vcr.serialize import deserialize, serialize
from vcr.serializers import yamlserializer

from stopreason import FakeClaude, call, reply, say
from stopreason.cassettes import load
from stopreason.cassettes.recording import Recorder, use_cassette

TURNS = 100
_WORDS = ("the", "order", "was", "shipped", "from", "a", "depot", "and", "its", "invoice", "lists", "every", "item")
_TOOLS = [{"name": "look", "description": "Looks something up.", "input_schema": {"type": "object"}}]
_numbers = count()

Way = Callable[[Path, str], AbstractContextManager[anthropic.Anthropic]]


def _prose(size: int) -> str:
    """Different each time."""
    return " ".join(Random(next(_numbers)).choices(_WORDS, k=size // 5))


def _client(url: str, **options: Any) -> anthropic.Anthropic:
    return anthropic.Anthropic(base_url=url, api_key="benchmark-key", **options)


def _send(client: anthropic.Anthropic, messages: list[Any], stream: bool) -> Any:
    request = {"model": "claude-sonnet-4-6", "max_tokens": 4000, "tools": _TOOLS, "messages": messages}
    if not stream:
        return client.messages.create(**request)
    with client.messages.stream(**request) as events:
        return events.get_final_message()


@contextmanager
def _upstream(then: Any) -> Iterator[str]:
    fake = FakeClaude(max_requests=10**9).script(then=then)
    try:
        yield fake.url
    finally:
        fake.open().close()


def _plain(folder: Path, url: str) -> AbstractContextManager[anthropic.Anthropic]:
    return _client(url)


def _middleware(folder: Path, url: str) -> AbstractContextManager[anthropic.Anthropic]:
    return _client(url, middleware=[Recorder(folder)])


@contextmanager
def _marker(folder: Path, url: str) -> Iterator[anthropic.Anthropic]:
    with use_cassette(folder / "marker.jsonl", mode="rewrite", upstream=url), _client(url) as client:
        yield client


@contextmanager
def _vcrpy(folder: Path, url: str) -> Iterator[anthropic.Anthropic]:
    (folder / "vcrpy.yaml").unlink(missing_ok=True)
    with vcr.use_cassette(folder / "vcrpy.yaml"), _client(url) as client:
        yield client


@contextmanager
def _proxy(folder: Path, url: str) -> Iterator[anthropic.Anthropic]:
    command = [sys.executable, "-m", "stopreason", "record", str(folder / "proxy.jsonl"), "--upstream", url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            with _client(process.stderr.readline().rpartition("=")[2].strip()) as client:
                yield client
        finally:
            process.terminate()


def size_beside_vcrpy(folder: Path, stream: bool) -> float:
    """A loop of 100 turns, each a sentence, a call and a result of 1 KB, recorded by both."""
    for way in (_marker, _vcrpy):
        with _upstream(lambda request: reply(_prose(100), call("look", {}))) as url, way(folder, url) as client:
            messages = [{"role": "user", "content": _prose(200)}]
            for _ in range(TURNS):
                content = _send(client, messages, stream).content
                result = {"type": "tool_result", "tool_use_id": content[-1].id, "content": _prose(1000)}
                messages += {"role": "assistant", "content": content}, {"role": "user", "content": [result]}
    return (folder / "marker.jsonl").stat().st_size / (folder / "vcrpy.yaml").stat().st_size


def _seconds_per_call(way: Way, folder: Path, history: int, deltas: int, calls: int = 20) -> float:
    """One chat, on top of `history` messages of 2 KB. Setting up is left out; writing the file is counted."""
    messages = [{"role": ("user", "assistant")[index % 2], "content": _prose(2000)} for index in range(history)]
    with _upstream(lambda request: say(_prose(20 * deltas or 100)).chunks(deltas or 1)) as url:
        with way(folder, url) as client:
            for index in range(calls + 3):
                if index == 3:
                    start = time.perf_counter()
                messages = [*messages[: max(history, 2) * 2 - 2], {"role": "user", "content": _prose(100)}]
                messages.append({"role": "assistant", "content": _send(client, messages, deltas > 0).content})
            last_call = time.perf_counter()
        return ((last_call if way is _proxy else time.perf_counter()) - start) / calls


def _convert_beside_vcrpy(source: Path, format: Any) -> float:
    """Beside vcrpy reading the same file and writing it out again, which removes no secret."""
    start = time.perf_counter()
    requests, responses, *_ = deserialize(source.read_text(), yamlserializer)
    source.with_name("again.yaml").write_text(serialize({"requests": requests, "responses": responses}, yamlserializer))
    middle = time.perf_counter()
    load(source).save(source.with_name("converted"), format=format)
    return (time.perf_counter() - middle) / (middle - start)


def measure() -> list[tuple[str, float, str]]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        rows = [
            ("bytes of a 100-turn session, streamed, beside vcrpy", size_beside_vcrpy(folder, True), "at most 0.1"),
            ("bytes of a 100-turn session, beside vcrpy", size_beside_vcrpy(folder, False), "at most 0.1"),
        ]
        for format in ("stopreason", "vcrpy"):
            ratio = median(_convert_beside_vcrpy(folder / "vcrpy.yaml", format) for _ in range(3))
            rows.append((f"convert it to {format}, beside vcrpy loading and saving it", ratio, ""))
        ways = {"middleware": _middleware, "marker": _marker, "proxy": _proxy, "vcrpy": _vcrpy}
        for label, *shape in (("small", 0, 0), ("200 deltas", 0, 200), ("200 KB history", 100, 0)):
            rounds = [
                {way: _seconds_per_call(way, folder, *shape) for way in (_plain, *ways.values())} for _ in range(3)
            ]
            best = {way: min(each[way] for each in rounds) for way in rounds[0]}
            rows += [
                (f"a call recorded by {title}, {label}, beside a plain one", best[way] / best[_plain], "")
                for title, way in ways.items()
            ]
    return rows
