"""How long recordings take to load: beside vcrpy and cassetter, and writers of each format."""

import gc
import json
import shutil
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from random import Random

from vcr.persisters.filesystem import FilesystemPersister
from vcr.serializers import yamlserializer

from stopreason.cassettes import Cassette, Exchange, load
from stopreason.protocol.events import frames

CASSETTER = "cassetter==0.17.0"
WORDS = ["the", "order", "refund", "was", "shipped", "on", "Tuesday,", "café", "and", '"urgent"', "ticket", "closed.\n"]
TOOLS = [
    {
        "name": name,
        "description": f"Does {name} for one order.",
        "input_schema": {"type": "object", "properties": {"id": {"type": "string"}}},
    }
    for name in ("look_up", "refund", "escalate")
]
REQUEST_HEADERS = {"content-type": "application/json", "anthropic-version": "2023-06-01"}


def conversations(count, turns=4):
    """`count` exchanges in tool loops of `turns` each. Every other loop is streamed."""
    random = Random(0)

    def prose(words):
        return " ".join(random.choices(WORDS, k=words))

    for number in range(count):
        if number % turns == 0:
            history = [{"role": "user", "content": prose(30)}]
        streamed = bool(number // turns % 2)
        call = {"type": "tool_use", "id": f"toolu_{number:024}", "name": "look_up", "input": {"id": str(number)}}
        reply = {
            "id": f"msg_{number:024}",
            "type": "message",
            "role": "assistant",
            "model": "claude-sonnet-4-6",
            "content": [{"type": "text", "text": prose(30)}, call],
            "stop_reason": "tool_use",
            "usage": {"input_tokens": 500, "output_tokens": 60},
        }
        request = {"model": reply["model"], "max_tokens": 1024, "tools": TOOLS, "messages": history, "stream": streamed}
        headers = {
            "content-type": "text/event-stream" if streamed else "application/json",
            "request-id": f"req_{number:024}",
        }
        body = b"".join(frames(reply)) if streamed else json.dumps(reply).encode()
        yield Exchange.from_http(request, REQUEST_HEADERS, 200, headers, body)
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": prose(40)}
        history = [*history, {"role": "assistant", "content": reply["content"]}, {"role": "user", "content": [result]}]


def best_times(jobs, rounds=7):
    """The least CPU time of each job, with the jobs taking turns."""
    times = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            gc.collect()
            start = time.process_time()
            job()
            times[name].append(time.process_time() - start)
    return {name: min(each) for name, each in times.items()}


def install_cassetter(folder):
    uv = shutil.which("uv")
    pip = [uv, "pip", "install", "--python", sys.executable] if uv else [sys.executable, "-m", "pip", "install"]
    subprocess.run([*pip, "--quiet", "--no-deps", "--target", folder, CASSETTER], check=True)
    sys.path.append(str(folder))
    try:
        return import_module("cassetter._core").Cassette
    finally:
        sys.path.remove(str(folder))


def measure() -> list[tuple[str, float, str]]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        names = ("ours.jsonl", "vcrpy.yaml", "cassetter.yaml", "cassetter.toml", "peer")
        ours, theirs, their_yaml, their_toml, target = (str(Path(scratch, name)) for name in names)
        cassette = Cassette(list(conversations(1000)))
        cassette.save(ours)
        cassette.save(theirs, format="vcrpy")
        cassetter = install_cassetter(target)
        for path in (their_yaml, their_toml):
            cassetter.load(theirs).save(path)
            assert len(cassetter.load(path).interactions) == 1000
        times = best_times(
            {
                # Requests are spelled out on first use, so that is counted too.
                "ours": lambda: [exchange.request for exchange in load(ours).exchanges],
                "ours, vcrpy's file": lambda: load(theirs),
                "vcrpy": lambda: FilesystemPersister.load_cassette(theirs, yamlserializer),
                "cassetter": lambda: cassetter.load(their_yaml),
                "cassetter, TOML": lambda: cassetter.load(their_toml),
            }
        )
    return [
        ("load 1,000 exchanges, beside vcrpy", times["ours"] / times["vcrpy"], "at most 0.1"),
        ("load 1,000 exchanges, beside cassetter (YAML)", times["ours"] / times["cassetter"], "at most 0.5"),
        ("load 1,000 exchanges, beside cassetter (TOML)", times["ours"] / times["cassetter, TOML"], "at most 0.5"),
        ("load vcrpy's own YAML file, beside vcrpy", times["ours, vcrpy's file"] / times["vcrpy"], "none"),
    ]


def as_har(exchanges):
    entries = [
        {
            "request": {"method": "POST", "url": each.url, "postData": {"text": json.dumps(each.request)}},
            "response": {"status": 200, "content": {"text": each.body.decode()}},
        }
        for each in exchanges
    ]
    return json.dumps({"log": {"entries": entries}}, indent=2)


def as_transcript(exchanges):
    messages = [message for each in exchanges for message in (each.request["messages"][-1], each.message)]
    lines = (
        {"type": each["role"], "uuid": str(n), "parentUuid": str(n - 1), "message": each}
        for n, each in enumerate(messages)
    )
    return "\n".join(map(json.dumps, lines))


def as_debug_log(exchanges):
    options = ({"method": "post", "url": "/v1/messages", "json_data": each.request} for each in exchanges)
    return "".join(f'Request options: {each}\nHTTP Response: POST /v1/messages "200 OK"\n' for each in options)


def as_spans(exchanges):
    def parts(messages):
        return json.dumps(
            [{"role": each["role"], "parts": [{"type": "text", "content": str(each["content"])}]} for each in messages]
        )

    attributes = (
        {"gen_ai.input.messages": parts(each.request["messages"]), "gen_ai.output.messages": parts([each.message])}
        for each in exchanges
    )
    return "\n".join(
        json.dumps({"name": "anthropic.messages.create", "context": {}, "attributes": each}, indent=4)
        for each in attributes
    )


def writing(text_of):
    return lambda exchanges, path: path.write_text(text_of(exchanges), encoding="utf-8")


WRITERS = {
    "stopreason": lambda exchanges, path: Cassette(exchanges).save(path),
    "vcrpy YAML": lambda exchanges, path: Cassette(exchanges).save(path, format="vcrpy"),
    "HAR": writing(as_har),
    "request bodies": writing(lambda exchanges: "\n".join(json.dumps(each.request) for each in exchanges)),
    "SSE dump": writing(lambda exchanges: b"".join(each.body for each in exchanges if each.streamed).decode()),
    "Claude Code": writing(as_transcript),
    "debug log": writing(as_debug_log),
    "spans": writing(as_spans),
}
