"""A stream reader ignores signature_delta, and sends thinking back unsigned."""

import json

from examples.incidents.desk import STEPS, assistant, client, request, result, user


def read_stream(messages, deltas):
    blocks, stop_reason = [], None
    thinking = {"type": "enabled", "budget_tokens": 1024}
    for event in client.messages.create(**request(messages, thinking=thinking), stream=True):
        if event.type == "content_block_start":
            blocks.append(event.content_block.to_dict())
        elif event.type == "content_block_delta" and (field := deltas.get(event.delta.type)):
            blocks[-1][field] = blocks[-1].get(field, "") + getattr(event.delta, field)
        elif event.type == "message_delta":
            stop_reason = event.delta.stop_reason
    return blocks, stop_reason


def run(prompt, deltas):
    messages = [user(prompt)]
    for _ in STEPS:
        blocks, stop_reason = read_stream(messages, deltas)
        if stop_reason != "tool_use":
            return "".join(block.get("text", "") for block in blocks), stop_reason
        calls = [block for block in blocks if block["type"] == "tool_use"]
        for call in calls:
            call["input"] = json.loads(call.pop("partial_json") or "{}")
        messages += assistant(blocks), user([result(call["id"], call["name"], call["input"]) for call in calls])
    raise RuntimeError("too many steps")


DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


def old(prompt):
    return run(prompt, DELTAS)


def fixed(prompt):
    return run(prompt, DELTAS | {"signature_delta": "signature"})
