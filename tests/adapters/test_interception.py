import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import anthropic
import httpx
import httpx2
import pytest
import requests
import respx
import trio
import vcr

from stopreason import FakeClaude, error, say
from stopreason.adapters import hosts, interception
from stopreason.adapters.transport import Stopped
from tests.sdk import bug, create, params

HEADERS = {"x-api-key": "key", "anthropic-version": "2023-06-01"}


@pytest.fixture
def api(monkeypatch, elsewhere):
    """Makes a loopback server "the API's host", so that a request which slips through goes no further."""
    monkeypatch.setattr(hosts, "API_HOST", "localhost")
    yield f"http://localhost:{elsewhere.server_port}"
    assert elsewhere.paths == []


def said(message):
    return message.content[0].text


def test_a_client_built_before_with_no_key_at_all(api, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    client = anthropic.Anthropic(base_url=api)
    with FakeClaude() as claude, ThreadPoolExecutor(1) as pool:
        claude.script("here", "in a thread")
        assert [said(create(client=client)), said(pool.submit(create, client=client).result())] == [
            "here",
            "in a thread",
        ]


def test_the_default_host_is_the_apis():
    assert hosts.Hosts([]).base_of(httpx.URL("https://api.anthropic.com/v1/messages")) == "https://api.anthropic.com"
    assert hosts.Hosts([]).base_of(httpx.URL("https://api.anthropic.com.example.invalid/v1/messages")) is None


@pytest.mark.parametrize("base_url", [lambda claude: None, lambda claude: claude.url])
def test_a_client_outlives_the_fake_that_it_was_built_under(base_url):
    with FakeClaude() as first:
        client = anthropic.Anthropic(base_url=base_url(first))
    with client:
        with FakeClaude() as second:
            second.script("again")
            assert said(create(client=client)) == "again"
        with pytest.raises(anthropic.APIStatusError, match="FakeClaude"):
            create(client=client)


def test_a_subprocess_gets_the_fake_and_no_real_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-real")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "sk-ant-real")
    program = (
        f"import anthropic, os; print(anthropic.Anthropic().messages.create(**{params()}).content[0].text, os.environ)"
    )
    with FakeClaude() as claude:
        claude.script("from-afar")
        output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert output.startswith("from-afar")
    assert "sk-ant-real" not in output


def test_a_gateway_in_the_environment_is_intercepted_and_other_traffic_is_not(monkeypatch, elsewhere):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{elsewhere.url}/llm/")
    client = anthropic.Anthropic(api_key="key")
    with FakeClaude() as claude:
        claude.script("gateway")
        assert said(create(client=client)) == "gateway"
        assert httpx2.post(f"{elsewhere.url}/v1/messages").status_code == 418
    assert elsewhere.paths == ["/v1/messages"]


def test_libraries_that_are_imported_late_are_diverted_from_a_gateway(elsewhere):
    program = f"""
from stopreason import FakeClaude
with FakeClaude() as claude:
    claude.script("a", "b")
    import json, requests, urllib.request
    url, headers, body = "{elsewhere.url}/v1/messages", {HEADERS}, json.dumps({params()}).encode()
    requests.post(url, body, headers=headers)
    urllib.request.urlopen(urllib.request.Request(url, body, headers))
"""
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"ANTHROPIC_BASE_URL": elsewhere.url}, check=True)
    assert elsewhere.paths == []


def test_forked_children_share_the_parents_script(elsewhere):
    program = f"""
import anthropic, multiprocessing
from stopreason import FakeClaude
client = anthropic.Anthropic(api_key="key")
def ask(_):
    return client.messages.create(**{params()}).content[0].text
with FakeClaude() as claude, multiprocessing.get_context("fork").Pool(2) as pool:
    claude.script("a", "b", "c")
    assert sorted(pool.map(ask, range(3))) == ["a", "b", "c"]
"""
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"ANTHROPIC_BASE_URL": elsewhere.url}, check=True)
    assert elsewhere.paths == []


@pytest.mark.parametrize("steps", ["outside inside", "inside outside"])
def test_a_fork_server_carries_no_environment_into_a_fake_or_out_of_it(elsewhere, tmp_path, steps):
    (program := tmp_path / "program.py").write_text(f"""
import os
from contextlib import nullcontext
from stopreason import FakeClaude
lazy from concurrent.futures import ProcessPoolExecutor
if __name__ == "__main__":
    for step in {steps.split()}:
        with FakeClaude() if step == "inside" else nullcontext(), ProcessPoolExecutor(1) as pool:
            seen = pool.submit(os.getenv, "ANTHROPIC_BASE_URL").result()
            assert (seen == {elsewhere.url!r}) == (step == "outside"), (step, seen)
""")
    subprocess.run([sys.executable, program], env=os.environ | {"ANTHROPIC_BASE_URL": elsewhere.url}, check=True)


def test_a_thread_that_outlives_the_fake_is_stopped_but_an_idle_worker_is_not(monkeypatch, elsewhere):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", elsewhere.url)
    working, wake = threading.Event(), threading.Event()

    def job():
        working.set()
        wake.wait()
        httpx.post(f"{elsewhere.url}/v1/messages")

    with ThreadPoolExecutor(1) as pool:
        with FakeClaude():
            late = pool.submit(job)
            working.wait()
        wake.set()
        assert (type(late.exception()), elsewhere.paths) == (Stopped, [])
        assert pool.submit(httpx.post, f"{elsewhere.url}/v1/messages").result().status_code == 418
    with FakeClaude():  # the patches go with the next fake to close
        pass


def test_a_collection_while_a_running_threads_stack_is_read_does_not_crash():
    program = """
import gc, threading, time
from stopreason import FakeClaude

def descend(depth):
    return descend(depth - 1) if depth else time.sleep(0)

def work(done):
    while not done.is_set():
        descend(200), descend(3)

gc.callbacks.append(lambda *_: time.sleep(0))  # as a finalizer may, it lets the other thread run
for _ in range(30):
    with FakeClaude():
        (thread := threading.Thread(target=work, args=[done := threading.Event()])).start()
        gc.set_threshold(1)
    gc.set_threshold(700)
    done.set(), thread.join()
assert gc.isenabled()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_further_hosts_can_be_named(elsewhere):
    with FakeClaude(hosts=[elsewhere.url]) as claude:
        claude.script("named")
        assert said(create(client=anthropic.Anthropic(base_url=elsewhere.url))) == "named"


def test_other_http_libraries(api, claude):
    claude.script(then=say("a"))
    url = f"{api}/v1/messages"

    async def with_aiohttp():
        async with aiohttp.ClientSession() as session, session.post(url, headers=HEADERS, json=params()) as response:
            direct = await response.json()
        async with anthropic.AsyncAnthropic(base_url=api, http_client=anthropic.DefaultAioHttpClient()) as client:
            return [direct, (await client.messages.create(**params())).to_dict()]

    secure = urllib.request.Request(url.replace("http:", "https:"), json.dumps(params()).encode(), HEADERS)
    with urllib.request.urlopen(secure) as response:
        replies = [json.load(response), *asyncio.run(with_aiohttp())]
    replies += [library.post(url, headers=HEADERS, json=params()).json() for library in (requests, httpx, httpx2)]
    assert [each["content"][0]["text"] for each in replies] == ["a"] * 6


def test_trio(claude):
    claude.script(say("a").delay(100))
    assert said(trio.run(lambda: anthropic.AsyncAnthropic().messages.create(**params()))) == "a"


def test_a_client_that_cannot_be_redirected_is_blocked(api, claude, elsewhere):
    with pytest.raises(OSError, match="stopreason blocked"):
        socket.create_connection(("localhost", elsewhere.server_port))
    assert bug(claude).findings[0].kind == "escape"


def test_the_users_own_transport_layer_still_runs(api, claude):
    class Retrying(httpx2.BaseTransport):
        def __init__(self):
            self.inner = httpx2.HTTPTransport()

        def handle_request(self, request):
            response = self.inner.handle_request(request)
            return response if response.status_code == 200 else self.inner.handle_request(request)

    claude.script(error(529), "retried")
    client = anthropic.Anthropic(base_url=api, max_retries=0, http_client=httpx2.Client(transport=Retrying()))
    assert said(create(client=client)) == "retried"


def test_an_explicit_transport_needs_no_patches(elsewhere):
    claude = FakeClaude().script("sync", "async")
    client = anthropic.Anthropic(
        api_key="k", base_url=elsewhere.url, http_client=httpx2.Client(transport=claude.transport())
    )
    assert said(create(client=client)) == "sync"
    post = httpx.AsyncClient(transport=claude.transport("httpx")).post
    assert asyncio.run(post(f"{elsewhere.url}/v1/messages", headers=HEADERS, json=params())).status_code == 200
    claude.verify()


def test_the_users_respx_routes_keep_working(claude, elsewhere):
    claude.script("a")
    with respx.mock() as router:
        router.post(elsewhere.url).respond(json={"mocked": True})
        assert httpx.post(elsewhere.url).json() == {"mocked": True}
        assert said(create()) == "a"


def test_the_fake_on_the_users_router(claude):
    claude.script("sync", error(400), "by handler")
    with respx.mock() as router:
        router.get(path="/v1/models/mine").respond(json={"id": "mine"})
        route = claude.mount(router)
        assert said(create()) == "sync"
        with pytest.raises(anthropic.BadRequestError):
            asyncio.run(anthropic.AsyncAnthropic().messages.create(**params()))
        assert anthropic.Anthropic().models.retrieve("mine").id == "mine"
        by_handler = httpx.Client(transport=httpx.MockTransport(router.handler))
        assert by_handler.post(
            f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages", headers=HEADERS, json=params()
        ).is_success
        assert [call.response.status_code for call in route.calls] == [200, 400, 200]
        assert json.loads(route.calls[0].request.content) == params()


def test_the_users_vcrpy_cassettes_keep_working(claude, elsewhere, tmp_path):
    claude.script(then="a")
    for mode in ("once", "none"):
        with vcr.use_cassette(tmp_path / "other.yaml", record_mode=mode) as cassette:
            assert (httpx.post(elsewhere.url).status_code, said(create())) == (418, "a")
    assert (len(cassette), len(elsewhere.paths)) == (1, 1)


def test_overlapping_fakes_have_their_own_urls():
    with FakeClaude() as outer, FakeClaude() as inner:
        outer.script("outer")
        inner.script("inner", "ambient")
        for fake, word in ((outer, "outer"), (inner, "inner")):
            with anthropic.Anthropic(base_url=fake.url) as client:
                assert said(create(client=client)) == word
        assert said(create()) == "ambient"


def snapshot():
    owners = (
        httpx.Client,
        httpx2.AsyncClient,
        httpx2.HTTPTransport,
        anthropic.Anthropic,
        aiohttp.ClientSession,
        socket,
    )
    return dict(os.environ), [dict(vars(owner)) for owner in owners]


def snapshot_at_rest():
    FakeClaude().open().close()  # lifts the patches that were kept for an earlier test's thread
    return snapshot()


@pytest.mark.parametrize("ending", [KeyboardInterrupt, ValueError])
def test_nothing_is_left_behind(ending):
    before = snapshot_at_rest()
    with pytest.raises(ending), FakeClaude() as claude:
        claude.script("a", "unused")
        create()
        assert snapshot() != before
        raise ending
    assert snapshot() == before


def test_fakes_may_close_in_any_order():
    before = snapshot_at_rest()
    first, second = FakeClaude().open(), FakeClaude().open()
    first.close()
    second.script("still here")
    assert said(create()) == "still here"
    second.close()
    assert snapshot() == before


def test_a_disowned_thread_reaches_nothing_when_it_wakes(api):
    client, wake, outcome = anthropic.Anthropic(base_url=api, api_key="key"), threading.Event(), []

    def sleeper():
        wake.wait()
        try:
            create(client=client)
        except Stopped:
            outcome.append("stopped")

    thread = threading.Thread(target=sleeper)
    with FakeClaude():
        thread.start()
        interception.disown(thread)
    wake.set()
    thread.join()
    with FakeClaude():  # the patches go with the next fake to close
        assert outcome == ["stopped"]
