import base64
import json
import re
from functools import reduce
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason.protocol import sse
from stopreason.protocol.redaction import PLACEHOLDER, Redactor, credentials
from tests.cassettes.samples import CALL, KEY, message, stream
from tests.shared import exchanges, needs_corpus

# Put together here, so that no secret scanner takes this file for a leak.
TAIL = "Zx81" * 9
ANTHROPIC_KEY = f"sk-ant-api03-{TAIL}"
ODD_KEY = 'pa/ss"wo\\rd é'
REDACTOR = Redactor([r"\d{3}-\d{4}", r"pin (?P<secret>\d+)"], [KEY, ODD_KEY])


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("key{}.", ANTHROPIC_KEY),
        ("use {} now", f"sk-proj-{TAIL}"),
        ("a\\n{}", f"sk-{TAIL}"),
        ("token {}", f"ghp_{TAIL}"),
        ("id={} ", "AKIA" + "Z7" * 8),
        ("?{}&", "AIza" + TAIL[:35]),
        ("slack {}", f"xoxb-{TAIL}"),
        ("jwt {} ", f"eyJ{TAIL}.eyJ{TAIL}.{TAIL}"),
        ("{}\nrest", "-----BEGIN RSA " + f"PRIVATE KEY-----\n{TAIL}\n-----END RSA PRIVATE KEY-----"),
        ("curl -H 'Authorization: Bearer {}'", "onlyletters"),
        ("send bearer {} along", TAIL),
        ("postgres://app:{}@db/shop", "hunter2"),
        ("MY_API_KEY={}\n", TAIL),
        ("aws_secret_access_key = {}", f"{TAIL}/+"),
        ('{{"authorization_token": "{}"}}', "abc"),
        ("{{'authorization_token': '{}'}}", "abc"),
        ("DB_PASSWORD={}\nHOME=/", "hunter-two"),
        ("x{}x", KEY),
        ("call {}", "555-0100"),
        ("my pin {}", "1234"),
    ],
)
def test_a_secret_is_removed_and_its_surroundings_stay(template, secret):
    assert REDACTOR.text(template.format(secret)) == template.format(PLACEHOLDER)


@pytest.mark.parametrize(
    "text",
    [
        "the task-management-and-scheduling-2024 board",
        "pip install sk-learn",
        "the bearer of bad news",
        'api_key = os.environ["ANTHROPIC_API_KEY"]',
        "https://example.com:8080/a@b",
        "http://localhost:8080?mail=ann@example.com",
        "A key starts with -----BEGIN " + "PRIVATE KEY----- and goes on for many lines",
        "DB_PASSWORD=${DB_PASSWORD}",
        "max_tokens: 1234567890123456789",
        "next_page_token: page2page2page2page2",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor().text(text) == text


def test_signatures_images_and_ids_survive_any_pattern():
    blob = base64.b64encode(bytes(range(200))).decode()
    value = {"id": "toolu_01Ab23", "signature": blob, "source": {"data": blob}, "model": "claude-haiku-4-5-20251001"}
    assert Redactor([r"\d\d"]).value(value) == value


def test_a_key_cannot_hide_in_such_a_field_or_in_a_name():
    aws = "AKIA" + "Z7" * 8
    value = {"data": aws, "signature": aws, "id": ANTHROPIC_KEY, KEY: [{"authorization_token": "t"}]}
    hidden = dict.fromkeys(["data", "signature", "id"], PLACEHOLDER)
    assert REDACTOR.value(value) == hidden | {PLACEHOLDER: [{"authorization_token": PLACEHOLDER}]}


def test_credentials_are_found_wherever_a_request_carries_them():
    headers = {"Authorization": "Bearer first-secret", "X-Gateway-Key": "second-secret", "api-key": "test"}
    headers |= {"Idempotency-Key": "not-a-secret", "anthropic-version": "2023-06-01"}
    request = {"mcp_servers": [{"authorization_token": "third-secret"}]}
    found = credentials(headers, request, "https://me:fourth-secret@host/v1/messages?beta=true&key=fifth-secret")
    assert found == {f"{nth}-secret" for nth in ("first", "second", "third", "fourth", "fifth")}


@pytest.mark.parametrize(
    "headers",
    [
        {"authorization": "Bearer undefined"},
        {"x-api-key": "anthropic"},
        {"x-api-key": "**REDACTED**"},
        {":authority": "api.anthropic.com", "x-author": "Ann Example"},
    ],
)
def test_a_dummy_or_an_ordinary_header_is_no_credential(headers):
    assert credentials(headers) == set()


def test_signed_requests_share_one_credential():
    """Were each signature looked for in each text, saving a Bedrock session would take quadratic time."""
    signed = "AWS4-HMAC-SHA256 Credential=the-key-id/20270105/eu/bedrock/aws4_request, SignedHeaders=host, Signature={}"
    assert {credentials({"authorization": signed.format(n)}) for n in range(3)} == {frozenset({"the-key-id"})}


def test_a_field_named_authorization_may_be_ordinary_data():
    innocent = [{"authorization": "approved"}, {"authorization": "granted on 3 May"}, {"api_key": "Your API key."}]
    assert Redactor().value(innocent) == innocent
    assert Redactor().value({"Authorization": "Digest onlyletters"}) == {"Authorization": PLACEHOLDER}


def test_a_pattern_for_numbers_leaves_the_protocols_versions():
    redactor, headers = Redactor(re.compile(r"\d{4,}")), {"anthropic-version": "2023-06-01", "retry-after-ms": "1500"}
    assert redactor.headers(headers) == headers
    assert redactor.value({"type": "web_search_20250305", "a": "20250305"}) == {
        "type": "web_search_20250305",
        "a": PLACEHOLDER,
    }


def test_keys_that_start_alike_are_each_removed():
    keys = [f"tenant-key-{number}-end" for number in range(50)]
    assert Redactor(secrets=keys).text(" ".join(keys)) == " ".join([PLACEHOLDER] * 50)


def test_headers_and_urls():
    headers = {"X-Api-Key": KEY, "Set-Cookie": "a=b", "Anthropic-Organization-Id": "1", "Request-Id": f"req {KEY}"}
    assert Redactor().headers(headers) == {"request-id": f"req {PLACEHOLDER}"}
    assert (
        Redactor().url("https://me:pw@host/v1?beta=true&api_key=k")
        == f"https://host/v1?beta=true&api_key={PLACEHOLDER}"
    )


def test_a_json_body_keeps_all_its_other_bytes():
    body = b'{ "a" : "\\u00e9",  "n": 555, "b": "%s\\/" , "api_key": "%s"}'
    escaped = "".join(f"\\u{ord(letter):04x}" for letter in KEY).encode()
    assert REDACTOR.body(body % (escaped, b"lettersonly")) == (body % (b"[REDACTED]", b"[REDACTED]")).replace(
        b"\\/", b"/"
    )
    assert Redactor().body(b'{"api_key": "lettersonly", "cut": "' + ANTHROPIC_KEY.encode()).count(b"[REDACTED]") == 2


TEXTS = st.lists(
    st.sampled_from([ANTHROPIC_KEY, KEY, ODD_KEY, "555-0100", "pin 12", PLACEHOLDER, " ", "\n", '"', "é😀", "a"])
).map("".join)


@settings(derandomize=True, deadline=None, database=None)
@given(TEXTS, st.lists(st.integers(1, 30), min_size=1, max_size=4).map(tuple))
def test_a_redacted_stream_comes_to_the_redacted_message_however_it_is_split(text, chunking):
    call = {**CALL, "input": {"note": text, "api_key": "lettersonly"}}
    reply = message([{"type": "thinking", "thinking": text, "signature": "c2ln"}, {"type": "text", "text": text}, call])
    raw = stream(reply, chunking)
    clean, offsets = REDACTOR.stream(raw, list(accumulate(map(len, sse.frames(raw)))))
    assert sse.accumulate(sse.events(clean)).message == REDACTOR.value(reply)
    assert offsets == list(accumulate(map(len, sse.frames(clean))))
    assert REDACTOR.stream(clean)[0] == clean
    assert not any(secret in REDACTOR.text(text) for secret in (TAIL, KEY, ODD_KEY, "555-0100"))


def test_a_stream_cut_in_the_middle_of_an_event_leaks_nothing():
    raw = stream(message([{"type": "text", "text": ANTHROPIC_KEY}]), 2)
    for end in range(raw.rindex(b"text_delta"), len(raw)):
        assert b"x81Z" not in Redactor().stream(raw[:end])[0]


@settings(derandomize=True, deadline=None, database=None)
@given(TEXTS, st.sampled_from([r"[A-Z]{3}", r"\S+", r"a*", r"\]a", r".{12}", r"^a", r"(?P<secret>b)?a"]))
def test_doing_it_twice_changes_nothing(text, pattern):
    once = Redactor([pattern]).text(text)
    assert Redactor([pattern]).text(once) == once


@needs_corpus
@pytest.mark.slow
def test_recordings_that_hold_no_secret_are_not_changed():
    for record in exchanges():
        for value in (record["request"], record["response"]):
            assert Redactor().value(value) == value or "authorization_token" in json.dumps(value)


@pytest.mark.parametrize("patterns", [(), [r"\bMargaret\b"]])
def test_each_of_many_tokens_is_removed_and_an_earlier_redactor_learns_nothing(patterns):
    tokens = [f"{number * 7919:08}/opaque" for number in range(500)]
    first = Redactor(patterns, tokens[:1])
    redactor = reduce(lambda known, token: known.knowing([token]), tokens, first)
    for token in tokens[::50]:
        for padding in "", "word " * 200:
            assert redactor.text(f"{padding}{token}") == f"{padding}[REDACTED]"
        assert redactor.headers({"request-id": token.replace("/", "%2F")}) == {"request-id": "[REDACTED]"}
    assert first.text(tokens[1]) == tokens[1]
