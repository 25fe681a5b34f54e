"""One made-up conversation, written the way each supported tool would write it."""

import base64
import gzip
import json
import pprint
import struct
import zlib
from compression import zstd

import brotli
import yaml

from stopreason.cassettes import Cassette, Exchange
from stopreason.protocol.events import frames

KEY = "planted-key-of-no-known-shape"
URL = "https://api.anthropic.com/v1/messages"
HEADERS = {"X-Api-Key": KEY, "Anthropic-Version": "2023-06-01"}
TOOLS = [{"name": "weather", "description": "Today's weather in a city.", "input_schema": {"type": "object"}}]
CALL = {"type": "tool_use", "id": "toolu_01A", "name": "weather", "input": {"city": "Zürich", "days": 2}}
ANSWER = {"type": "text", "text": 'It\'s "sunny" ☀.\nEnjoy!'}
HISTORY = [
    {"role": "user", "content": "Weather in Zürich?"},
    {"role": "assistant", "content": [CALL]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_01A", "content": "18 °C"}]},
    {"role": "assistant", "content": [ANSWER]},
]


def request(messages, **fields):
    return {"model": "claude-sonnet-4-6", "max_tokens": 99, "tools": TOOLS, "messages": messages, **fields}


def message(content, stop_reason="end_turn", number=1):
    return {
        "id": f"msg_0{number}",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-6",
        "content": content,
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }


def dumps(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


def lines(*records):
    return "".join(dumps(record) + "\n" for record in records)


def stream(reply, chunking=3):
    return b"".join(frames(reply, chunking))


REQUESTS = [request(HISTORY[:1]), request(HISTORY[:3], stream=True)]
REPLIES = [message([CALL], "tool_use"), message([ANSWER], number=2)]
BODIES = [dumps(REPLIES[0]), stream(REPLIES[1]).decode()]


def cassette():
    pairs = zip(REQUESTS, BODIES, strict=True)
    return Cassette([Exchange.from_http(sent, HEADERS, 200, {}, body.encode()) for sent, body in pairs])


def each_call(entry):
    return [entry(dumps(sent), body) for sent, body in zip(REQUESTS, BODIES, strict=True)]


def b64(raw):
    return base64.b64encode(raw).decode()


def vcrpy(pack=str, encoding="identity", url=URL):
    def entry(sent, body):
        return {
            "request": {"method": "POST", "uri": url, "body": sent, "headers": {k: [v] for k, v in HEADERS.items()}},
            "response": {
                "status": {"code": 200, "message": "OK"},
                "headers": {"Content-Encoding": [encoding]},
                "body": {"string": pack(body)},
            },
        }

    return {"interactions": each_call(entry), "version": 1}


def vcrpy_with(change):
    document = vcrpy()
    for interaction in document["interactions"]:
        change(interaction["request"], interaction["response"])
    return yaml.safe_dump(document)


def to_parsed_body(sent, received):
    sent["parsed_body"] = json.loads(sent.pop("body"))
    if received["body"]["string"].startswith("{"):
        received["parsed_body"] = json.loads(received.pop("body")["string"])


def to_old_httpx(sent, received):
    received.update(status_code=received.pop("status")["code"], content=received.pop("body")["string"])


def to_cassetter(sent, received):
    sent["body"] = {"type": "json", "content": json.loads(sent["body"])}
    received.update(status=200, body={"type": "text", "content": received["body"]["string"]})


def vcrpy_split():
    interactions = vcrpy(str.encode)["interactions"]
    return yaml.safe_dump({f"{side}s": [each[side] for each in interactions] for side in ("request", "response")})


def vcrpy_python_tags():
    tagged = "? !!python/object/apply:multidict._multidict.istr\n      - X-Api-Key\n      :\n"
    return yaml.safe_dump(vcrpy()).replace("X-Api-Key:\n", tagged)


def ruby(body_of, status=None, **about):
    def entry(sent, body):
        return {
            "request": {"method": "post", "uri": URL, "body": {"encoding": "UTF-8", "string": sent}},
            "response": {"status": status or {"code": 200}, "body": body_of(body.encode())},
            "recorded_at": "Tue, 05 Jan 2027 09:00:00 GMT",
        }

    return yaml.safe_dump({"http_interactions": each_call(entry), **about}).replace("!!binary", "!binary")


def pair(sent, body):
    return {
        "request": {"method": "POST", "url": URL, "body": sent, "headers": HEADERS},
        "response": {"status": "200 OK", "code": 200, "body": body},
    }


def snapshot(sent, body):
    return {
        "request": {"method": "POST", "url": URL, "body": json.loads(sent)},
        "response": {"status_code": 200, "body": json.loads(body) if body.startswith("{") else body},
    }


def har(content):
    def entry(sent, body):
        headers = [{"name": name, "value": value} for name, value in HEADERS.items()]
        return {
            "startedDateTime": "2027-01-05T09:00:00.000Z",
            "time": 1500,
            "timings": {"receive": 500},
            "request": {"method": "POST", "url": URL, "headers": headers, "postData": {"text": sent}},
            "response": {"status": 200, "headers": [], "content": content(body.encode())},
        }

    return dumps({"log": {"entries": each_call(entry)}}, indent=2)


def halves(raw):
    packed = gzip.compress(raw)
    return packed[:21], packed[21:]


def nock(sent, body):
    return {
        "scope": "https://api.anthropic.com:443",
        "method": "POST",
        "path": "/v1/messages",
        "body": json.loads(sent),
        "status": 200,
        "response": [half.hex() for half in halves(body.encode())],
        "rawHeaders": ["Content-Encoding", "gzip"],
    }


def httpmock(sent, body):
    return {"when": {"path": "/v1/messages", "method": "POST", "body": sent}, "then": {"status": 200, "body": body}}


def bedrock_stream(events):
    out = b""
    for event in events:
        headers = b"\x0d:message-type\x07\x00\x05event"
        payload = dumps({"bytes": b64(dumps(event).encode())}).encode()
        out += struct.pack(">III", 16 + len(headers) + len(payload), len(headers), 0) + headers + payload + bytes(4)
    return out


def transcript_line(uuid, parent, content, reply=None, **fields):
    role = "assistant" if reply else "user"
    body = message(content, None, reply) if reply else {"role": role, "content": content}
    return {"type": role, "uuid": uuid, "parentUuid": parent, "message": body, **fields}


def transcript():
    return lines(
        {"type": "summary", "summary": "Weather"},
        transcript_line("a", None, HISTORY[0]["content"]),
        transcript_line("b", "a", [CALL], reply=1),
        transcript_line("c", "b", HISTORY[2]["content"]),
        transcript_line("d", "c", [ANSWER], reply=2),
    )


# These hold the requests and the replies exactly.
RECORDINGS = {
    "vcrpy": yaml.safe_dump(vcrpy()),
    "vcrpy-json": dumps(vcrpy(), indent=4),
    "vcrpy-gzip": yaml.safe_dump(vcrpy(lambda body: gzip.compress(body.encode()), "gzip")),
    "vcrpy-deflate": yaml.safe_dump(vcrpy(lambda body: zlib.compress(body.encode()), "deflate")),
    "vcrpy-brotli": yaml.safe_dump(vcrpy(lambda body: brotli.compress(body.encode()), "br")),
    "vcrpy-zstd": yaml.safe_dump(vcrpy(lambda body: zstd.compress(body.encode()), "zstd")),
    "vcrpy-stale-encoding": yaml.safe_dump(vcrpy(encoding="br")),
    "vcrpy-trimmed": yaml.safe_dump(vcrpy(str.rstrip)),
    "vcrpy-gateway": yaml.safe_dump(vcrpy(url="https://gateway.example/anthropic/v1/messages?beta=true")),
    "vcrpy-parsed-body": vcrpy_with(to_parsed_body),
    "vcrpy-old-httpx": vcrpy_with(to_old_httpx),
    "vcrpy-split": vcrpy_split(),
    "vcrpy-python-tags": vcrpy_python_tags(),
    "cassetter": vcrpy_with(to_cassetter),
    "ruby": ruby(lambda raw: {"encoding": "ASCII-8BIT", "string": raw}),
    "ruby-base64": ruby(lambda raw: {"encoding": "ASCII-8BIT", "base64_string": b64(raw)}),
    "r": ruby(lambda raw: {"raw_gzip": b64(zlib.compress(raw))}, {"status_code": "200"}, recorded_with="vcr/1.0"),
    "go-vcr": "---\n" + yaml.safe_dump({"version": 2, "interactions": each_call(pair)}),
    "http-snapshot": dumps(each_call(snapshot), indent=2),
    "pairs": lines(*each_call(lambda sent, body: pair(sent, "base64:" + b64(body.encode())))),
    "har": har(lambda raw: {"text": raw.decode()}),
    "har-base64": har(lambda raw: {"text": b64(raw), "encoding": "base64"}),
    "polly-base64": har(lambda raw: {"text": dumps([b64(half) for half in halves(raw)]), "encoding": "base64"}),
    "polly-hex": har(lambda raw: {"text": dumps([half.hex() for half in halves(raw)])}),
    "nock": dumps(each_call(nock), indent=2),
    "httpmock": yaml.safe_dump_all(each_call(httpmock)),
    "logged-pairs": lines(
        {"request": REQUESTS[0], "response": REPLIES[0]}, {"request": REQUESTS[1], "response": BODIES[1]}
    ),
}

# These hold the blocks of both replies.
LOGS = {
    "messages": dumps(HISTORY, indent=2),
    "messages-lines": lines(*HISTORY),
    "messages-yaml": yaml.safe_dump(HISTORY),
    "messages-repr": repr(HISTORY),
    "messages-pprint": pprint.pformat(HISTORY, width=20),
    "body": dumps(request(HISTORY), indent=2),
    "body-prefixed": f"starting\n[09:00:00] ERROR sent {dumps(request(HISTORY), indent=2)} (400)\ndone\n",
    "body-repr-prefixed": f"INFO:app:payload={request(HISTORY)!r}\n",
    "body-wrapped": lines({"level": "info"}, {"level": "error", "body": dumps(request(HISTORY))}),
    "bodies": lines(*REQUESTS, request([*HISTORY, {"role": "user", "content": "Thanks"}])),
    "sse": b"".join(map(stream, REPLIES)).decode(),
    "sse-prefixed": "".join(
        f"09:00 proxy | {line}\n" for each in REPLIES for line in stream(each).decode().split("\n")
    ),
    "event-lines": "".join(
        line[6:] + "\n" for each in REPLIES for line in stream(each).decode().split("\n") if line.startswith("data")
    ),
    "claude-code": transcript(),
}
