"""A planted key is in no file that any path writes, and what is written still replays."""

import json
from contextlib import suppress

import anthropic
import pytest
import vcr
import yaml
from click.testing import CliRunner

from stopreason import FakeClaude, call, reply, say
from stopreason.cassettes import for_vcrpy, load
from stopreason.cassettes.recording import Recorder, use_cassette
from stopreason.cli import main
from tests.recording.agents import KEY, TOOLS, question
from tests.recording.servers import running_proxy

# The first is known by its shape, the last by the user's pattern, and the others only as the request's credentials.
PRINTED = "sk-ant-api03-planted0123456789abcdefghij"
IN_URL, MCP, CUSTOMER = "planted-in-the-url", "planted-mcp-credential", "planted-customer-4711"
PATTERN = r"planted-customer-\d+"
EVERYTHING = " ".join([KEY, PRINTED, IN_URL, MCP, CUSTOMER])


def converse(stream, **options):
    """Returns the final text. A tool prints every secret, and the model repeats them in text and in a call."""
    server = {"type": "url", "url": "https://mcp.example.test", "name": "crm", "authorization_token": MCP}
    request = question(
        tools=[*TOOLS, {"type": "mcp_toolset", "mcp_server_name": "crm"}],
        mcp_servers=[server],
        betas=["mcp-client-2025-11-20"],
    )
    with anthropic.Anthropic(default_query={"api_key": IN_URL}, max_retries=0, **options) as client:
        while True:
            if stream:
                with client.beta.messages.stream(**request) as events:
                    message = events.get_final_message()
            else:
                message = client.beta.messages.create(**request)
            if message.stop_reason != "tool_use":
                return message.content[0].text
            result = {"type": "tool_result", "tool_use_id": message.content[-1].id, "content": EVERYTHING}
            request["messages"].append({"role": "assistant", "content": message.content})
            request["messages"].append({"role": "user", "content": [result]})


def by_marker(folder, front, stream):
    with use_cassette(folder / "out.jsonl", mode="once", redact=[PATTERN]):
        converse(stream)


def by_marker_in_a_failed_run(folder, front, stream):
    with suppress(ValueError), use_cassette(folder / "out.jsonl", mode="once", redact=[PATTERN]):
        raise ValueError(converse(stream))


def by_proxy(folder, front, stream):
    with running_proxy(folder / "out.jsonl", front.url, redact=[PATTERN]) as url:
        converse(stream, base_url=url)


def by_middleware(folder, front, stream):
    recorder = Recorder(folder, redact=[PATTERN])
    with suppress(ValueError), recorder.watch():
        raise ValueError(converse(stream, middleware=[recorder]))
    assert recorder.flush()


def by_vcrpy_filter(folder, front, stream):
    with for_vcrpy.configure(vcr.VCR(), redact=[PATTERN]).use_cassette(folder / "out.yaml"):
        converse(stream)


def by_converting_to(name, format):
    def convert(folder, front, stream):
        source = folder.parent / "stock.yaml"
        with vcr.use_cassette(source):
            converse(stream)
        assert KEY in source.read_text()
        arguments = ["convert", str(source), str(folder / name), "--to", format, "--redact", PATTERN]
        assert CliRunner().invoke(main, arguments).exit_code == 0

    return pytest.param(convert, id=f"convert to {name}")


def strings_in(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return [text for item in value for text in strings_in(item)]
    assert not isinstance(value, bytes), "a binary body could hide a key"
    return [str(value)]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "split across deltas"])
@pytest.mark.parametrize(
    "record",
    [
        by_marker,
        by_marker_in_a_failed_run,
        by_proxy,
        by_middleware,
        by_vcrpy_filter,
        by_converting_to("out.jsonl", "stopreason"),
        by_converting_to("out.yaml", "vcrpy"),
        by_converting_to("out.json", "vcrpy"),
    ],
)
def test_no_planted_key_is_written(upstream, compressed_upstream, tmp_path, monkeypatch, record, stream):
    # vcrpy would record the front's own calls to the upstream too.
    monkeypatch.setattr(vcr.patch.CassettePatcherBuilder, "_httplib", lambda self: iter(()))
    front = compressed_upstream("gzip")
    repeated = reply(f"I saw {EVERYTHING}", call("look", {"with": EVERYTHING})).chunks([3])
    upstream.script(call("look", {}), repeated, say(f"Keys: {EVERYTHING}.").chunks([3]))
    folder = tmp_path / "written"
    record(folder, front, stream)

    [path] = folder.iterdir()
    text, cassette = path.read_text(), load(path)
    stored = [json.loads(line) for line in text.splitlines()] if path.suffix == ".jsonl" else yaml.safe_load(text)
    assert "planted" not in " ".join([text, *strings_in(stored)])
    assert "planted" not in json.dumps([exchange.message for exchange in cassette.exchanges])
    with FakeClaude() as fake:
        fake.replay(path)
        assert converse(stream) == f"Keys: {' '.join(['[REDACTED]'] * 5)}."
