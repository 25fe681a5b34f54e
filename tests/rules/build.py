"""Short ways to write requests."""

import base64
import struct
from typing import NamedTuple

from stopreason.protocol import seals
from stopreason.protocol.request import request_of
from stopreason.rules import Policy, violations

OLD = {"x-api-key": "key", "anthropic-version": "2023-06-01"}
NEW = {"authorization": "Bearer key", "anthropic-version": "2026-10-21"}
HAIKU, SONNET_4_6, SONNET, OPUS = "claude-haiku-4-5", "claude-sonnet-4-6", "claude-sonnet-5", "claude-opus-5-6"
GONE = object()
MARK, HOUR = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
ENABLED, ADAPTIVE, DISABLED = {"type": "enabled", "budget_tokens": 1024}, {"type": "adaptive"}, {"type": "disabled"}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
CODE = {"type": "code_execution_20260120", "name": "code_execution"}
WAIT = {"type": "wait_20261101", "name": "wait"}


class Ask(NamedTuple):
    body: dict
    headers: dict
    endpoint: str

    @property
    def request(self):
        return request_of(self.body, self.headers)

    def judge(self, ignore=(), issued=None, **more):
        return violations(self.request, Policy(ignore, self.endpoint, issued), **more)

    def broken(self, *args, **more):
        return [found.rule for found in self.judge(*args, **more)]


def ask(*history, headers=OLD, beta=None, endpoint="messages", **fields):
    body = {"model": SONNET, "max_tokens": 2048, "messages": list(history) or [HI], **fields}
    sent = {key: value for key, value in body.items() if value is not GONE}
    return Ask(sent, {**headers, "anthropic-beta": beta} if beta else headers, endpoint)


def _message(role):
    def make(*blocks, **fields):
        if len(blocks) == 1 and isinstance(blocks[0], str):
            return {"role": role, "content": blocks[0], **fields}
        return {"role": role, "content": [text(b) if isinstance(b, str) else b for b in blocks], **fields}

    return make


user, assistant, system = map(_message, ("user", "assistant", "system"))
HI = user("Hi")


def text(words="Hello", **fields):
    return {"type": "text", "text": words, **fields}


def use(id="a", **fields):
    return {"type": "tool_use", "id": id, "name": "ping", "input": {}, **fields}


def result(id="a", **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": "pong", **fields}


def server_use(id="srvtoolu_1", name="web_search"):
    return {"type": "server_tool_use", "id": id, "name": name, "input": {}}


def search_results(content=None):
    page = {"type": "web_search_result", "title": "T", "url": "https://example.com"}
    hits = [{**page, "encrypted_content": content or seals.search_content("seed")}]
    return {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": hits}


def thought(to=None, reply="msg_1", index=0, **fields):
    signature = seals.thinking_signature((to or ask()).request, reply, index)
    return {"type": "thinking", "thinking": "Hmm.", "signature": signature, **fields}


def tool(name="ping", schema=None, **fields):
    return {"name": name, "input_schema": {"type": "object"} if schema is None else schema, **fields}


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def output(schema):
    return {"format": {"type": "json_schema", "schema": schema}}


def _inline(kind, media_type, raw, data):
    data = base64.b64encode(raw).decode() if data is None else data
    return {"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}}


def image(side=1, media_type="image/png", data=None):
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", side, 1) + bytes(12)
    return _inline("image", media_type, header, data)


def pdf(pages=1, media_type="application/pdf", data=None):
    return _inline("document", media_type, b"%PDF-1.4\n" + b"<< /Type /Page >>\n" * pages, data)


def document(**fields):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Facts."}, **fields}


def said(*blocks, **fields):
    """One user message."""
    return ask(user(*blocks), **fields)


def replied(*blocks, **fields):
    """An assistant message between two user messages."""
    return ask(HI, assistant(*blocks), HI, **fields)


def answered(*blocks, calls=None, **fields):
    """Calls, and a user message after them."""
    return ask(HI, assistant(*calls or [use()]), user(*blocks), **fields)
