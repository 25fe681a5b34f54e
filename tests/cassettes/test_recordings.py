"""Other tools' HTTP recordings."""

import gzip
import json

import pytest
import yaml

from stopreason.cassettes import CassetteError, load
from stopreason.protocol import sse
from tests.cassettes import samples
from tests.cassettes.samples import BODIES, KEY, LOGS, RECORDINGS, REPLIES, REQUESTS, dumps, pair

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank-lines": lambda text: f"\n\n{text}\n\n".encode(),
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_each_format_gives_the_requests_and_replies(loaded, name):
    cassette = loaded(RECORDINGS[name])
    assert [each.request for each in cassette.exchanges] == REQUESTS
    assert [each.message for each in cassette.exchanges] == REPLIES
    assert [(each.status, each.streamed) for each in cassette.exchanges] == [(200, False), (200, True)]
    assert cassette.exchanges[1].body == BODIES[1].encode()
    assert cassette.notes == []


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_how_a_file_was_saved_makes_no_difference(loaded, tmp_path, saved_as):
    samples.cassette().save(tmp_path / "ours")
    for name, text in {**RECORDINGS, **LOGS, "ours": (tmp_path / "ours").read_text(encoding="utf-8")}.items():
        assert loaded(SAVED_AS[saved_as](text)) == loaded(text), name


def test_headers_are_allow_listed_and_the_key_is_known_to_the_redactor(loaded):
    cassette = loaded(RECORDINGS["vcrpy-python-tags"])
    assert cassette.exchanges[0].request_headers == {"anthropic-version": "2023-06-01"}
    assert cassette.redactor().text(f"echo {KEY}") == "echo [REDACTED]"
    assert KEY not in repr(cassette)


def test_a_python_tag_runs_nothing(loaded, tmp_path):
    target = tmp_path / "made"
    cassette = loaded(RECORDINGS["vcrpy"] + f"extra: !!python/object/apply:os.mkdir ['{target}']\n")
    assert len(cassette.exchanges) == 2
    assert not target.exists()


def call_to(url, sent, body="{}"):
    entry = pair(dumps(sent), body)
    entry["request"].update(url=url, headers={})
    return entry


OTHER_TRAFFIC = [
    call_to("https://api.anthropic.com/v1/messages/count_tokens?key=abc", REQUESTS[0]),
    call_to("https://llm.example/v1/chat/completions", REQUESTS[0]),
    call_to("https://sms.example/v1/messages", {"to": "123", "text": "Hi"}),
    call_to("https://bedrock.example/model/anthropic.claude-v2/invoke", {"prompt": "Human:"}),
    call_to("https://bedrock.example/model/amazon.nova/invoke", {"messages": []}),
]


def test_other_traffic_is_left_out_and_counted(loaded):
    cassette = loaded(dumps([*OTHER_TRAFFIC, *samples.each_call(pair), OTHER_TRAFFIC[0]]))
    assert len(cassette.exchanges) == 2
    assert cassette.skipped.total() == 6
    assert cassette.skipped["POST api.anthropic.com/v1/messages/count_tokens"] == 2


def test_calls_whose_url_was_masked_are_known_by_their_reply(loaded):
    calls = [call_to("**REDACTED**", sent, body) for sent, body in zip(REQUESTS, BODIES, strict=True)]
    cassette = loaded(dumps([*calls, call_to("**REDACTED**", REQUESTS[0], '{"object": "chat.completion"}')]))
    assert [(each.url, each.message) for each in cassette.exchanges] == [(samples.URL, reply) for reply in REPLIES]
    assert cassette.skipped.total() == 1


def test_the_credentials_of_other_traffic_are_not_written(loaded, tmp_path):
    token = "123456:Zx81-Zx81_Zx81Zx81"
    others = [call_to(f"https://chat.example/bot{token}/send", {}), pair("{}", "{}")]
    others[1]["request"]["url"] = "https://search.example/find"
    echo = call_to(samples.URL, samples.request([{"role": "user", "content": f"Tool said {KEY}"}]), BODIES[0])
    loaded(dumps([echo, *others])).save(tmp_path / "out")
    written = (tmp_path / "out").read_text(encoding="utf-8")
    assert "chat.example/[REDACTED]/send" in written
    assert KEY not in written


def test_a_browsers_har(loaded, tmp_path):
    document = json.loads(RECORDINGS["har"])
    entry = document["log"]["entries"][1]
    entry["request"]["headers"].append({"name": ":authority", "value": "api.anthropic.com"})
    entry["response"].update(content={"size": 0}, _error="net::ERR_ABORTED")  # the SDK hangs up after the last event
    entry["_eventSourceMessages"] = [{"data": dumps(event)} for event in sse.events(BODIES[1].encode())]
    document["log"]["entries"].append(
        {"request": {"method": "GET", "url": "https://a.example"}, "response": {"status": None}}
    )
    loaded(dumps(document)).save(tmp_path / "out")
    exchange = load(tmp_path / "out").exchanges[1]
    assert (exchange.url, exchange.message, exchange.dropped) == (samples.URL, REPLIES[1], False)


def test_a_file_of_other_traffic_says_so(loaded):
    with pytest.raises(CassetteError, match=r"holds no Messages API exchange.*POST llm\.example"):
        loaded(dumps(OTHER_TRAFFIC))


@pytest.mark.parametrize(
    ("url", "platform"),
    [
        (
            "https://b.example/model/us.anthropic.claude-haiku-4-5-20251001-v1%3A0/invoke-with-response-stream",
            "bedrock",
        ),
        ("https://v.example/v1/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict", "vertex"),
    ],
)
def test_cloud_calls_have_a_first_party_form(loaded, url, platform):
    sent = {"anthropic_version": "2023", "max_tokens": 9, "messages": samples.HISTORY[:1]}
    body = samples.bedrock_stream(sse.events(BODIES[1].encode())) if platform == "bedrock" else BODIES[1]
    [exchange] = loaded(yaml.safe_dump({"interactions": [call_to(url, sent, body)]})).exchanges
    assert (exchange.platform, exchange.request, exchange.message) == (platform, sent, REPLIES[1])
    assert exchange.api_request == {
        "model": "claude-haiku-4-5-20251001",
        "max_tokens": 9,
        "messages": samples.HISTORY[:1],
        "stream": True,
    }


def test_har_has_times_and_failed_connections(loaded):
    first = loaded(RECORDINGS["har"]).exchanges[0]
    assert (first.started, first.timing) == (1799139600, [(0, 1), (len(first.body), 1.5)])
    failed = samples.har(lambda raw: {}).replace('"status": 200', '"status": 0, "_error": "net::ERR_FAILED"')
    cassette = loaded(failed)
    assert [(each.status, each.dropped) for each in cassette.exchanges] == [(None, True)] * 2
    assert cassette.notes[0] == "In entry 1, no reply was recorded."


def test_a_request_that_is_not_json_is_kept_as_bytes(loaded):
    [exchange] = loaded(dumps(pair('{"model": ', BODIES[0]))).exchanges
    assert (exchange.request, exchange.malformed_request) == (None, b'{"model": ')


def test_a_gateway_error_page_is_an_error_object(loaded):
    entry = pair(dumps(REQUESTS[0]), "<h1>Bad gateway</h1>")
    entry["response"]["code"] = 502
    [exchange] = loaded(dumps(entry)).exchanges
    assert (exchange.message, exchange.error) == (None, {"type": "api_error", "message": "<h1>Bad gateway</h1>"})


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "the file is empty"),
        ("Dear diary,\n", "not a recording in any known format"),
        ('{"name": "left-pad"}', "not a recording in any known format"),
        ("interactions: []\n", "holds no Messages API exchange"),
        ("interactions:\n- request: [\n", r"line 3, column 1: not valid YAML"),
        (
            "interactions:\n- request: 3\n",
            r"entry 1: not a vcrpy entry: Expected `object`, got `int` - at `\$.request`",
        ),
        (RECORDINGS["har"][:900], r"line \d+, column \d+: not valid JSON"),
        (RECORDINGS["nock"][:-40], r"line \d+, column \d+: not valid JSON"),
        (RECORDINGS["har-base64"].replace('"text": "ey', '"text": "A', 1), "entry 1: a body cannot be decoded"),
        (b"interactions:\n- caf\xe9 x\n", "line 2: not UTF-8 text"),
        (b"\x1f\x8bnot gzip at all", "damaged compressed data"),
        (RECORDINGS["vcrpy"] * 2, r"line \d+, column 1: .* has the key 'interactions' twice"),
    ],
    ids=range(12),
)
def test_a_broken_file_gets_its_name_the_place_and_the_cause(loaded, content, expected):
    with pytest.raises(CassetteError, match=f"recording: {expected}"):
        loaded(content)


def test_a_missing_file_and_a_folder_are_cassette_errors(tmp_path):
    for path in (tmp_path / "missing.yaml", tmp_path):
        with pytest.raises(CassetteError) as caught:
            load(path)
        assert caught.value.file == str(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_our_file_opens_after_a_crash_inside_a_character_and_a_restart(loaded, tmp_path, pack):
    samples.cassette().save(tmp_path / "ours")
    raw = (tmp_path / "ours").read_bytes()
    cassette = loaded(pack(raw[: raw.rindex("°".encode()) + 1] + b"\n" + raw))
    assert [each.request for each in cassette.exchanges] == [REQUESTS[0], *REQUESTS]
