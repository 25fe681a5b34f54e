import json
import shutil
import subprocess
from pathlib import Path

import pytest

from stopreason.adapters.server import sessions as store
from stopreason.cassettes import Cassette
from stopreason.cassettes.exchange import Exchange
from stopreason.scripts.script import Script
from tests.server.serving import (
    HEADERS,
    JSON_TYPE,
    UNANSWERED,
    WEATHER,
    ask,
    client,
    fetch,
    in_thread,
    kinds,
    question,
    results_for,
    session,
    text_from,
)


def test_sessions_do_not_see_each_other(server):
    first, second = (session(server.url, script={"turns": [f"{name} 1", f"{name} 2"]}) for name in "ab")
    assert [text_from(url) for url in (first, second, second, first)] == ["a 1", "b 1", "b 2", "a 2"]
    assert ask(first, question(messages=UNANSWERED)).status == 400
    assert (kinds(first), kinds(second), kinds(f"{server.url}/sessions/default")) == (["pairing"], [], [])
    assert len(fetch("GET", f"{second}/transcript").json["requests"]) == 2


def test_the_transcript_links_calls_to_results(server):
    url = session(server.url, script="turns:\n- call: get_weather\n  input: {city: Paris}\n- Sunny.")
    first = question(tools=[WEATHER])
    content = ask(url, first).json["content"]
    history = [*first["messages"], {"role": "assistant", "content": content}, results_for(content, "18 C")]
    assert text_from(url, first | {"messages": history}) == "Sunny."
    transcript = fetch("GET", f"{url}/transcript").json
    assert transcript["requests"] == [first, first | {"messages": history}]
    assert [(call["input"], call["result"]) for call in transcript["calls"]] == [({"city": "Paris"}, "18 C")]
    assert [each["reply"]["stop_reason"] for each in transcript["exchanges"]] == ["tool_use", "end_turn"]
    assert transcript["usage"]["input_tokens"] > 0 < transcript["cost"]


def test_unused_turns_show_only_in_verify(server):
    url = session(server.url, script={"turns": ["a", "b"]})
    ask(url)
    assert (kinds(url), kinds(url, "verify"), kinds(url, "verify")) == ([], ["unused"], ["unused"])
    assert "1 of the script's 2 turns unused" in fetch("POST", f"{url}/verify").json["report"]


def test_a_scripts_checks_wait_for_the_end_of_the_run(server):
    url = session(server.url, script={"turns": [{"call": "get_weather"}], "checks": ["abandoned"]})
    ask(url, question(tools=[WEATHER]))
    assert (kinds(url), kinds(url, "verify")) == ([], ["abandoned"])


def test_a_session_starts_with_a_fresh_copy_of_the_servers_script():
    with in_thread(Script("only")) as server:
        assert [text_from(session(server.url)) for _ in range(2)] == ["only", "only"]
        assert server.close_all() == []


def test_a_new_script_replaces_the_old_and_keeps_its_findings(server):
    url = session(server.url, script={"turns": ["a", "never"]})
    ask(url)
    assert fetch("PUT", f"{url}/script", "then: b", {"content-type": "application/yaml"}).status == 200
    assert (text_from(url), kinds(url)) == ("b", ["unused"])


def test_a_cassette_is_sent_inline(server, tmp_path):
    recorded = ask(session(server.url, script={"then": "Recorded."}))
    exchange = Exchange.from_http(json.dumps(question()).encode(), HEADERS, 200, JSON_TYPE, recorded.text.encode())
    Cassette([exchange]).save(tmp_path / "cassette.jsonl")
    text = (tmp_path / "cassette.jsonl").read_text()
    first, second = session(server.url, cassette=text), session(server.url)
    assert fetch("PUT", f"{second}/cassette", text.encode()).status == 200
    assert (text_from(first), kinds(first, "verify")) == ("Recorded.", [])
    assert ask(second, question("Something else")).status == 400
    assert kinds(second)


@pytest.mark.parametrize("key", ["script", "cassette"])
def test_a_path_is_never_opened(server, tmp_path, key):
    (path := tmp_path / "file.json").write_text(json.dumps({"then": "a"} if key == "script" else question()))
    assert fetch("POST", f"{server.url}/sessions", {key: str(path)}).status == 400


def test_the_clock_expires_the_cache(server):
    url = session(server.url)
    body = question(system=[{"type": "text", "text": "word " * 5000, "cache_control": {"type": "ephemeral"}}])

    def read():
        return ask(url, body).json["usage"]["cache_read_input_tokens"] > 0

    assert (read(), read()) == (False, True)
    assert fetch("POST", f"{url}/clock", {"advance": 301}).status == 200
    assert not read()


def test_a_batchs_results_are_under_the_sessions_url(server):
    with client(session(server.url, script={"then": "a"})) as sdk:
        batch = sdk.messages.batches.create(requests=[{"custom_id": "one", "params": question()}])
        assert [each.result.message.content[0].text for each in sdk.messages.batches.results(batch.id)] == ["a"]


def test_only_findings_that_nobody_read_count_against_the_server(server):
    read, deleted, again, left = (session(server.url, script={"turns": []}) for _ in range(4))
    ask(read)
    ask(deleted, question(messages=UNANSWERED))
    assert (kinds(read), kinds(again)) == (["exhausted"], [])
    ask(again, question(max_tokens="many"))
    fetch("PUT", f"{left}/script", {"turns": ["never"]})
    assert fetch("DELETE", deleted).status == 200
    assert ask(deleted).status == 404
    assert [each.data["kind"] for each in server.close_all()] == ["pairing", "invalid", "unused"]


def test_a_fault_that_shows_only_at_the_end_is_unread_after_an_earlier_look(server):
    url = session(server.url, script={"turns": [{"call": "get_weather"}], "checks": ["abandoned"]})
    ask(url, question(tools=[WEATHER]))
    assert kinds(url) == []
    assert [each.data["kind"] for each in server.close_all()] == ["abandoned"]


def test_sessions_are_bounded(server, monkeypatch):
    monkeypatch.setattr(store, "MOST_SESSIONS", 2)
    old, used = session(server.url), session(server.url)
    assert fetch("POST", f"{server.url}/sessions").status == 429
    monkeypatch.setattr(store, "IDLE_SECONDS", 0)
    session(server.url)
    assert (ask(old).status, ask(used).status) == (404, 200)


def test_a_session_waives_its_own_rules(server):
    body = question(model="claude-2.1")
    assert (ask(session(server.url, ignore=["model-retired"]), body).status, ask(server.url, body).status) == (200, 404)
    assert text_from(session(server.url, script={"then": "a", "ignore": ["model-retired"]}), body) == "a"


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        ({"scirpt": {}}, "did you mean `script`?"),
        ({"turns": []}, "it goes under `script`"),
        ({"script": {"then": {"txet": "a"}}}, "then.txet: unknown key; did you mean `text`?"),
        ({"script": {"then": "a", "checks": ["nothing"]}}, "'nothing' is not a check"),
        ({"ignore": ["no-such-rule"]}, "no-such-rule"),
        ({"latency": -1}, "$.latency"),
        ({"script": {"then": "a"}, "cassette": "b"}, "not both"),
        ([1], "Expected `object`"),
    ],
)
def test_a_wrong_wish_is_named(server, wishes, message):
    response = fetch("POST", f"{server.url}/sessions", wishes)
    assert response.status == 400
    assert message in response.json["error"]["message"]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://localhost:3000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "rebound.example"},
        {"host": "127.0.0.1.rebound.example:80"},
    ],
)
def test_a_page_cannot_use_the_control_api(server, headers):
    for method, path in [("POST", ""), ("GET", "/default/transcript"), ("OPTIONS", "/default/script")]:
        response = fetch(method, f"{server.url}/sessions{path}", None, headers)
        assert (response.status, response.getheader("access-control-allow-origin")) == (403, None)
    assert server.created == 0


def test_a_type_that_any_form_can_send_is_refused(server):
    assert fetch("POST", f"{server.url}/sessions", "{}", {"content-type": "text/plain"}).status == 415


def test_only_a_local_page_can_use_the_api(server):
    assert ask(server.url, origin="https://other.example").status == 403
    assert fetch("GET", f"{server.url}/v1/messages/batches", None, HEADERS | {"host": "rebound.example"}).status == 403
    assert server.requests == 0
    page = {"origin": "http://localhost:3000"}
    preflight = fetch("OPTIONS", f"{server.url}/v1/messages", None, page | {"access-control-request-headers": "x-a"})
    assert (preflight.status, preflight.getheader("access-control-allow-headers")) == (200, "x-a")
    assert ask(server.url, **page).getheader("access-control-allow-origin") == page["origin"]


def test_a_further_host_name_can_be_allowed():
    with in_thread(hosts=["claude"]) as server:
        response = fetch("POST", f"{server.url}/sessions", None, {"host": "claude:8787"})
    assert response.json["url"].startswith("http://claude:8787/sessions/")


def test_no_credential_is_in_a_transcript_or_a_finding(server):
    key, token = "a-key-of-no-known-shape", "an-mcp-token-value"
    url = session(server.url, script={"turns": [{"text": "a", "expect": {"last": "other"}}]})
    ask(url, question(f"My key is {key}"), **{"x-api-key": key})
    ask(
        url,
        question(mcp_servers=[{"type": "url", "name": "m", "url": "https://m.invalid", "authorization_token": token}]),
    )
    shown = fetch("GET", f"{url}/transcript").text + fetch("GET", f"{url}/findings").text
    assert "My key is [REDACTED]" in shown
    assert key not in shown
    assert token not in shown


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_node_drives_sessions_with_fetch(server):
    program = Path(__file__).parent / "fixtures" / "workers.mjs"
    done = subprocess.run(["node", program, server.url], capture_output=True, text=True, timeout=60)
    assert done.stdout == "20 workers passed\n", done.stderr
    assert (server.created, server.close_all()) == (20, [])
