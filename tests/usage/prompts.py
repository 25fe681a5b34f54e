"""Small builders for requests."""

from stopreason.protocol.request import request_of

MODEL = "claude-sonnet-5-5"
MARK = {"cache_control": {"type": "ephemeral"}}
MARK_1H = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
POLICY = "Answer questions about orders, and never promise a refund that the policy forbids. " * 300


def request(*messages, model=MODEL, **fields):
    return request_of({"model": model, "max_tokens": 100, "messages": list(messages), **fields})


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def _message(role, blocks):
    return {"role": role, "content": [text(block) if isinstance(block, str) else block for block in blocks]}


def user(*blocks):
    return _message("user", blocks)


def assistant(*blocks):
    return _message("assistant", blocks)


def tool(name, description="Looks something up.", **fields):
    schema = {"type": "object", "properties": {"query": {"type": "string"}}}
    return {"name": name, "description": description, "input_schema": schema, **fields}


def tool_use(id, **arguments):
    return {"type": "tool_use", "id": id, "name": "find", "input": arguments}


def tool_result(id, content="found", **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


def tool_turns(count, prefix="t"):
    ids = [f"{prefix}{number}" for number in range(count)]
    return [message for id in ids for message in (assistant(tool_use(id)), user(tool_result(id)))]


def thought(words="Let me think about this at some length. " * 20):
    return {"type": "thinking", "thinking": words, "signature": "c2lnbmVk"}
