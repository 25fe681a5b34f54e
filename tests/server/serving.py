"""Real servers on loopback, in a thread or as the command, and plain HTTP calls to them."""

import http.client
import json
import queue
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import anthropic
import pytest

from stopreason.adapters.server.carrier import serve
from stopreason.adapters.server.listener import listen, url_of
from stopreason.adapters.server.session import Setup
from stopreason.adapters.server.sessions import Sessions
from stopreason.adapters.server.standalone import Standalone
from stopreason.cli.serve import read_recording

MODEL = "claude-sonnet-4-6"
JSON_TYPE = {"content-type": "application/json"}
HEADERS = {**JSON_TYPE, "x-api-key": "test", "anthropic-version": "2023-06-01"}
WEATHER = {
    "name": "get_weather",
    "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
UNANSWERED = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_1", "name": "f", "input": {}}]},
    {"role": "user", "content": "Go on"},
]

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def question(text="Hi", **fields):
    return {"model": MODEL, "max_tokens": 1024, "messages": [{"role": "user", "content": text}]} | fields


def results_for(content, text="ok"):
    calls = [block for block in content if block["type"] == "tool_use"]
    return {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": c["id"], "content": text} for c in calls],
    }


def fetch(method, url, body=None, headers=JSON_TYPE):
    """The response, with its body in `.text`, and in `.json` if it is JSON."""
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=20)) as connection:
        data = body if isinstance(body, str | bytes | None) else json.dumps(body)
        connection.request(method, url.partition(parts.netloc)[2], data, headers)
        response = connection.getresponse()
        response.text = response.read().decode()
    response.json = json.loads(response.text) if response.getheader("content-type") == "application/json" else None
    return response


def ask(url, body=None, **headers):
    return fetch("POST", f"{url}/v1/messages", body or question(), HEADERS | headers)


def text_from(url, body=None):
    response = ask(url, body)
    assert response.status == 200, response.text
    return response.json["content"][0]["text"]


def session(url, **wishes):
    response = fetch("POST", f"{url}/sessions", wishes)
    assert response.status == 201, response.text
    return response.json["url"]


def kinds(url, action="findings"):
    response = fetch("POST" if action == "verify" else "GET", f"{url}/{action}")
    return [finding["kind"] for finding in response.json["findings"]]


def client(url, kind=anthropic.Anthropic, **options):
    return kind(base_url=url, api_key="test", **options)


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=20)


def wire(url, body=None, **headers):
    """A Messages request as bytes."""
    parts, data = urlsplit(url), json.dumps(body or question())
    fields = {"host": parts.netloc, **HEADERS, "content-length": len(data)} | headers
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value is not None)
    return f"POST {parts.path}/v1/messages HTTP/1.1\r\n{lines}\r\n{data}".encode()


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def in_thread(source=None, hosts=(), **setup):
    """Yields the server's `Sessions`, with its base URL in `.url`."""
    sessions, listener, stops = Sessions(Setup(source, **setup)), listen("127.0.0.1", 0), queue.Queue()
    sessions.url = url_of(listener)
    handler = Standalone(sessions, read_recording, hosts=hosts)
    thread = threading.Thread(target=serve, args=(handler, [listener], stops.put))
    thread.start()
    stop = stops.get(timeout=20)
    try:
        yield sessions
    finally:
        stop()
        thread.join()


COMMAND = [sys.executable, "-m", "stopreason", "serve"]


@contextmanager
def command(*arguments):
    """Yields the process, with its base URL in `.url`."""
    argv = [*COMMAND, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.url = (process.stderr if "--json" in arguments else process.stdout).readline().strip()
            assert process.url.startswith("http://127.0.0.1:"), process.communicate()
            yield process
        finally:
            process.kill()


def stopped(process, number):
    process.send_signal(number)
    out, err = process.communicate(timeout=30)
    return process.returncode, out, err
