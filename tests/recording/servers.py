"""The servers and processes that the recording tests put between an agent and its upstream."""

import http.client
import json
import subprocess
import sys
import threading
import zlib
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import brotli

from stopreason.adapters.server.listener import listen, url_of
from stopreason.cassettes import CassetteWriter
from stopreason.cassettes.recording.proxy import Proxy, upstream_url
from stopreason.cassettes.recording.tape import Tape
from tests.recording.agents import KEY

STOPREASON = [sys.executable, "-m", "stopreason"]


@contextmanager
def running_proxy(path, upstream, **options):
    """The URL of a proxy in this process."""
    errors, listener = [], listen("127.0.0.1", 0)
    tape = Tape(CassetteWriter(path, **options), heard=lambda exchange: None, on_error=errors.append)
    with closing(tape), Proxy(upstream_url(upstream), tape).serving(listener):
        yield url_of(listener)
    assert errors == []


@contextmanager
def proxy_process(path, upstream, *options):
    """`stopreason record`, with its `.url`."""
    command = [*STOPREASON, "record", str(path), "--upstream", upstream, *options]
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
            with raw_call(
                url, urlsplit(self.path)._replace(scheme="", netloc="").geturl(), body, headers=headers
            ) as response:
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
