"""Each feature at a usual size and at ten times that. A time per unit of 1 or less is no worse than linear."""

import base64
import gc
import itertools
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from random import Random

import httpx2

from benchmarks.in_process import READ, history
from benchmarks.loading import WRITERS, conversations
from benchmarks.timing import child_cpu_time, cpu_time
from stopreason import FakeClaude, call, lint, say
from stopreason.cassettes import Cassette, load

HEADERS = {"x-api-key": "key", "anthropic-version": "2023-06-01"}
BODY = {"model": "claude-sonnet-4-6", "max_tokens": 128_000, "messages": [{"role": "user", "content": "hi"}]}
_numbers = itertools.count()


def sending(turn, **fields):
    content = json.dumps(BODY | fields).encode()
    client = httpx2.Client(transport=FakeClaude().script(turn).transport())
    return lambda: client.post("http://127.0.0.1:1/v1/messages", headers=HEADERS, content=content).raise_for_status()


def tools(count):
    offered = [{**READ, "name": f"tool_{next(_numbers)}", "description": "Reads a page. " * 20} for _ in range(count)]
    return sending(call(offered[-1]["name"]), tools=offered)


def schema(count):
    fields = {f"field_{next(_numbers)}": {"type": "array", "items": {"type": "integer"}} for _ in range(count)}
    shape = {"type": "object", "properties": fields, "required": list(fields)}
    return sending(call("fill"), tools=[{"name": "fill", "input_schema": shape}])


def images(count):
    def image():
        header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + (500).to_bytes(4) * 2
        data = base64.b64encode(header + Random(next(_numbers)).randbytes(200_000)).decode()
        return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}

    return sending(say("Seen."), messages=[{"role": "user", "content": [image() for _ in range(count)]}])


def deltas(count):
    return sending(say(f"{next(_numbers)} " + "ab " * count).chunks(count), stream=True)


def long_history(count):
    return [*BODY["messages"], *history(count, lines=3)]


def turns(count):
    return sending(say("Done."), messages=long_history(count))


def linting(count):
    return partial(lint, BODY | {"messages": long_history(count)})


def loading(write, folder, count):
    write(list(conversations(count)), path := folder / "recording")
    return partial(load, path)


def loading_megabytes(folder, megabytes):
    """The same exchanges over and over, as when many runs append to one file."""
    Cassette(list(conversations(1000))).save(path := folder / "large.jsonl")
    content = path.read_bytes()
    path.write_bytes(content * round(megabytes * 1e6 / len(content)))
    return partial(load, path)


def in_process(prepare, size, rounds=3):
    """CPU seconds. Each round has new input, since the engine remembers messages that it has seen."""

    def once():
        work = prepare(size)
        # Or the collector's pass over the benchmark's own heap would fall on the large size alone.
        gc.collect()
        gc.freeze()
        return cpu_time(work)

    return min(once() for _ in range(rounds))


def command(folder, arguments, count):
    """CPU seconds, with start-up, on a cassette of one conversation."""
    Cassette(list(conversations(count, count))).save(folder / "in.jsonl")
    line = [sys.executable, "-m", "stopreason", *arguments.split()]
    return child_cpu_time(lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True))


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        jobs = [
            ("a request", "tools", 50, partial(in_process, tools)),
            ("a made-up call", "fields", 200, partial(in_process, schema)),
            ("a request", "images of 200 KB", 8, partial(in_process, images)),
            ("a stream", "deltas", 10_000, partial(in_process, deltas)),
            ("a request", "turns", 200, partial(in_process, turns)),
            ("lint()", "turns", 200, partial(in_process, linting)),
        ]
        for format, write in WRITERS.items():
            jobs.append((f"load, {format}", "exchanges", 500, partial(in_process, partial(loading, write, folder))))
        jobs.append(("load, stopreason", "MB", 20, partial(in_process, partial(loading_megabytes, folder))))
        for arguments in ("lint in.jsonl", "show in.jsonl", "show in.jsonl --html out.html", "convert in.jsonl out"):
            jobs.append((f"stopreason {arguments}", "turns", 200, partial(command, folder, arguments)))
        for work, unit, size, seconds in jobs:
            usual, large = seconds(size), seconds(size * 10)
            yield f"{work}, {size:,} {unit}: {usual * 1000:.1f} ms; at x10", large / usual / 10, "about 1 or less"
