"""What clients other than the SDK do to a socket."""

import gc
import json
import re
import socket
import struct

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from stopreason import FakeClaude, say
from stopreason.adapters.loopback import loopback
from stopreason.adapters.server import listener
from stopreason.protocol.request import MAX_BODY_BYTES
from stopreason.scripts.script import Script
from tests.server.serving import (
    HEADERS,
    WEATHER,
    ask,
    connect,
    eventually,
    fetch,
    in_thread,
    kinds,
    question,
    read_all,
    session,
    wire,
)


def exchange(url, data):
    with connect(url) as connection:
        connection.sendall(data)
        return read_all(connection)


def statuses(raw):
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d+)", raw)]


def test_pipelined_replies_keep_their_order():
    with in_thread(Script("one", say("two").delay(0.02), "three", "four")) as server:
        raw = exchange(server.url, wire(server.url) * 3 + wire(server.url, connection="close"))
    assert re.findall(rb'"text":"(\w+)"', raw) == [b"one", b"two", b"three", b"four"]


def test_an_offer_of_http2_is_declined_and_its_body_read(server):
    offer = wire(server.url, connection="Upgrade, HTTP2-Settings", upgrade="h2c")
    assert statuses(exchange(server.url, offer * 2 + wire(server.url, connection="close"))) == [200] * 3


def test_expect_continue(server):
    head, _, body = wire(server.url, expect="100-continue", connection="close").partition(b"\r\n\r\n")
    with connect(server.url) as connection:
        connection.sendall(head + b"\r\n\r\n")
        assert statuses(connection.recv(100)) == [100]
        connection.sendall(body)
        assert statuses(read_all(connection)) == [200]


def chunked(url, pieces):
    head = wire(url, **{"content-length": None, "transfer-encoding": "chunked"}).partition(b"\r\n\r\n")[0]
    return head + b"\r\n\r\n" + b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""])


def test_a_chunked_body(server):
    body = json.dumps(question()).encode()
    raw = exchange(server.url, chunked(server.url, [body[:9], body[9:]]) + wire(server.url, connection="close"))
    assert statuses(raw) == [200, 200]


@pytest.mark.parametrize(("path", "size"), [(b"/v1/messages", 32), (b"/v1/messages/batches", 256)])
def test_a_body_past_the_limit_is_refused_before_it_is_sent(server, path, size):
    head = wire(server.url, connection="close", **{"content-length": size * 2**20 + 1}).partition(b"\r\n\r\n")[0]
    raw = exchange(server.url, head.replace(b"/v1/messages", path) + b"\r\n\r\n")
    assert (statuses(raw), b"request_too_large" in raw) == ([413], True)
    assert kinds(f"{server.url}/sessions/default") == ["invalid"]


def test_a_client_that_sends_it_all_and_closes_gets_the_413(server):
    response = fetch("POST", f"{server.url}/v1/messages", bytes(MAX_BODY_BYTES + 1), HEADERS | {"connection": "close"})
    assert response.json["error"]["type"] == "request_too_large"


def test_the_connection_outlives_a_body_past_the_limit(server):
    large = chunked(server.url, [bytes(MAX_BODY_BYTES // 4)] * 5)
    assert statuses(exchange(server.url, large + wire(server.url, connection="close"))) == [413, 200]


@pytest.mark.parametrize("data", [b"\x16\x03\x01 hello", b"CONNECT a.invalid:443 HTTP/1.1\r\nhost: a\r\n\r\n"])
def test_what_is_not_a_request_gets_a_400(server, data):
    assert statuses(exchange(server.url, data)) == [400]


def test_endless_headers_are_refused(server, monkeypatch):
    monkeypatch.setattr(listener, "_MAX_HEAD_BYTES", 1000)
    assert statuses(exchange(server.url, b"POST / HTTP/1.1\r\nx: " + b"a" * 1000)) == [400]


def test_no_timer_closes_an_idle_connection(server):
    with connect(server.url) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n")
        assert statuses(connection.recv(1000)) == [200]
        assert fetch("GET", f"{server.url}/health").json == {"status": "ok"}
        assert {each.timeout_keep_alive_task for each in connections(server)} == {None}


def connections(server):
    gc.collect()
    port = int(server.url.rpartition(":")[2])
    return [each for each in gc.get_objects() if issubclass(type(each), listener.Connection) and each.server[1] == port]


def test_clients_that_leave_or_stop_reading_leave_nothing_behind(server, monkeypatch):
    monkeypatch.setattr(listener, "_PATIENCE", 0.05)
    stalled = wire(session(server.url, script={"then": {"text": "a", "stall": True}}), question(stream=True))
    large = wire(session(server.url, script={"then": {"text": "a " * 500_000, "anyway": True}}))
    with connect(server.url) as deaf:
        deaf.sendall(large * 12)
        for data in (stalled, stalled * 3, stalled[:-5], stalled[:20]):
            for linger in (0, 1):  # with a close, and with a reset
                with connect(server.url) as connection:
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", linger, 0))
                    connection.sendall(data)
                    assert not data.endswith(b"}") or statuses(connection.recv(100)) == [200]
        eventually(lambda: not connections(server))


def test_a_crash_in_the_engine_is_a_finding(server, monkeypatch):
    monkeypatch.setattr(server.default.engine, "handle", lambda *_: 1 / 0)
    assert ask(server.url).status == 500
    assert [each.data["kind"] for each in server.close_all()] == ["internal"]


def test_the_fakes_socket_takes_a_path_without_its_version_and_repeated_headers():
    with FakeClaude() as claude:
        claude.script(then="a")
        assert fetch("POST", f"{claude.url}/messages", question(), HEADERS).status == 200
        betas = "files-api-2025-04-14\r\nAnthropic-Beta: token-efficient-tools-2025-02-19"
        assert statuses(exchange(claude.url, wire(claude.url, connection="close", **{"anthropic-beta": betas}))) == [
            200
        ]
        assert len(claude.transcript.exchanges[-1].request.settings.betas) == 2
        assert fetch("POST", f"{claude.url}/sessions").status == 404


def test_the_fakes_socket_closes_after_a_request_for_another_host():
    with FakeClaude() as claude:
        claude.script("a")
        assert statuses(exchange(claude.url, wire(claude.url, host="redirected.invalid"))) == [200]


def test_an_app_takes_a_fakes_requests_until_it_is_released():
    async def app(scope, receive, send):
        await send({"type": "http.response.start", "status": 202})
        await send({"type": "http.response.body", "body": scope["root_path"].encode()})

    with FakeClaude() as claude:
        claude.script("a", "b")
        own, other = claude.url, FakeClaude().engine
        loopback().divert(other, app)
        url = loopback().url_of(other)
        diverted = ask(url)
        assert (diverted.status, own + diverted.text, ask(own).status) == (202, url, 200)
        loopback().release(other)
        assert ask(url).status == 200


junk = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "text", "tool_use", "any", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "name", "role", "content", "id", "input_schema"]), inner, max_size=3)
    ),
    max_leaves=6,
)
FIELDS = ["model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking", "stream", "thread"]
FIELDS += ["stop_sequences", "output_config", "mcp_servers", "requests", "script", "cassette", "latency", "advance"]
changes = st.dictionaries(st.sampled_from(FIELDS), junk, max_size=2)
bodies = st.binary(max_size=9) | st.one_of(junk, changes, changes.map(question(tools=[WEATHER]).__or__)).map(json.dumps)
ENDS = ["/v1/messages", "/v1/messages/count_tokens", "/v1/messages/batches", "/v1/models", "/script", "/cassette", ""]
ENDS += ["/transcript", "/verify", "/clock", "/model/m/invoke", "/anthropic/v1/messages"]
paths = st.tuples(
    st.sampled_from(["", "/sessions", "/sessions/default", "/sessions/none"]),
    st.sampled_from(ENDS),
    st.just("") | st.lists(st.sampled_from(["/", "?", "%ff", "%00", "..", "limit=", "-1", "&", "#"])).map("".join),
).map("".join)
NAMES = ["anthropic-version", "anthropic-beta", "content-encoding", "x-stainless-retry-count", "origin", "host"]
headers = st.dictionaries(st.sampled_from([*NAMES, "authorization"]), st.text("a1,[:²é ", max_size=4), max_size=1)


@settings(max_examples=300, deadline=None, derandomize=True, database=None, suppress_health_check=HealthCheck)
@given(st.sampled_from(["POST", "POST", "GET", "PUT", "DELETE", "HEAD"]), paths, headers, bodies)
@example("POST", "/v1/messages", {}, "[" * 100_000)
@example("PUT", "/sessions/default/script", {}, "[" * 100_000)
@example("GET", "/sessions/default/findings", {}, "")
def test_no_request_gives_a_500(server, method, path, extra, body):
    with connect(server.url) as connection:
        data = body if isinstance(body, bytes) else body.encode()
        fields = {"host": "localhost", "connection": "close", "content-length": len(data)} | HEADERS | extra
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        connection.sendall(f"{method} /{path.removeprefix('/')} HTTP/1.1\r\n{head}\r\n".encode("latin-1") + data)
        raw = read_all(connection)
    assert statuses(raw)[0] < 500, raw
