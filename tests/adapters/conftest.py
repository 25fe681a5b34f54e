import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Elsewhere(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.paths.append(self.path)
        self.send_response(418)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def elsewhere():
    """A server on loopback that stands in for the real API, or for some other service."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Elsewhere) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()
