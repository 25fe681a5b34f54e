"""Small agents, and the servers and processes that the recording tests put round them."""

import http.client
import json
import subprocess
import sys
import threading
import zlib
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import anthropic
import brotli

KEY = "planted-gateway-credential"  # no pattern knows this shape
MODEL = "claude-sonnet-4-6"
TOOLS = [{"name": "look", "description": "Looks.", "input_schema": {"type": "object"}}]
STOPREASON = [sys.executable, "-m", "stopreason"]


def question(prompt="Hello?", **fields):
    return {"model": MODEL, "max_tokens": 1000, "messages": [{"role": "user", "content": prompt}], **fields}


def send(client, request, stream=False):
    if not stream:
        return client.messages.create(**request)
    with client.messages.stream(**request) as events:
        return events.get_final_message()


def ask(prompt="Hello?", stream=False, **options):
    with anthropic.Anthropic(**options) as client:
        return send(client, question(prompt), stream).content[0].text


async def ask_async(prompt="Hello?", stream=False, **options):
    async with anthropic.AsyncAnthropic(**options) as client:
        if not stream:
            return (await client.messages.create(**question(prompt))).content[0].text
        async with client.messages.stream(**question(prompt)) as events:
            return await events.get_final_text()


def agent(client, prompt="Hello?", tool=lambda: "seen", stream=False, **fields):
    request = question(prompt, tools=TOOLS, **fields)
    while (reply := send(client, request, stream)).stop_reason == "tool_use":
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": tool()} for call in calls]
        request["messages"] += {"role": "assistant", "content": reply.content}, {"role": "user", "content": results}
    return reply.content[0].text


def prompts(cassette):
    return [exchange.request["messages"][0]["content"] for exchange in cassette.exchanges]


def texts(cassette):
    return [exchange.message["content"][0]["text"] for exchange in cassette.exchanges]


@contextmanager
def proxy_process(path, upstream_url, *options):
    """`stopreason record`, with its `.url`."""
    command = [*STOPREASON, "record", str(path), "--upstream", upstream_url, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stderr.readline().rpartition("=")[2].strip()
            assert process.url.startswith("http://127.0.0.1:"), process.url + process.stderr.read()
            yield process
        finally:
            process.kill()


@contextmanager
def raw_call(url, path="/v1/messages", body=None, method="POST", headers=()):
    """The response as it is on the wire."""
    sent = {"x-api-key": KEY, "anthropic-version": "2023-06-01", "content-type": "application/json", **dict(headers)}
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=20)) as connection:
        payload = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, urlsplit(url).path + path, payload, sent)
        with connection.getresponse() as response:
            yield response


def _packer(encoding):
    if encoding == "br":
        packer = brotli.Compressor()
        return lambda data: packer.process(data) + packer.flush(), packer.finish
    packer = zlib.compressobj(wbits=15 if encoding == "deflate" else 31)
    return lambda data: packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH), packer.flush


@contextmanager
def compressing(url, encoding):
    """A front for `url` that compresses each piece of a reply. `.seen` has the headers of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.seen.append(self.headers)
            body = self.rfile.read(int(self.headers["content-length"]))
            headers = {name.lower(): value for name, value in self.headers.items() if name.lower() != "host"}
            with raw_call(url, self.path, body, headers=headers) as response:
                self.send_response(response.status)
                self.send_header("content-type", response.headers["content-type"])
                self.send_header("content-encoding", encoding)
                self.send_header("set-cookie", "session=planted-cookie-of-the-upstream")
                self.end_headers()
                pack, finish = _packer(encoding)
                while piece := response.read1():
                    self.wfile.write(pack(piece))
                self.wfile.write(finish())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
