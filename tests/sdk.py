"""Shorthand for calling the real SDK."""

import anthropic
import pytest

from stopreason import AgentBug, FakeClaude

MODEL = "claude-sonnet-4-6"
WEATHER = {
    "name": "get_weather",
    "description": "The weather in a city.",
    "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search"}


def user(content="hi"):
    return {"role": "user", "content": content}


def assistant(message):
    return {"role": "assistant", "content": message.content}


def results(message, content="18 C"):
    calls = [block for block in message.content if block.type == "tool_use"]
    return user([{"type": "tool_result", "tool_use_id": call.id, "content": content} for call in calls])


def params(*messages, **fields):
    return {"model": MODEL, "max_tokens": 4096, "messages": list(messages) or [user()], **fields}


def create(*messages, client=None, **fields):
    client = client or anthropic.Anthropic(max_retries=0)
    return (client.beta if "betas" in fields else client).messages.create(**params(*messages, **fields))


def streamed(*messages, client=None, **fields):
    client = client or anthropic.Anthropic(max_retries=0)
    with (client.beta if "betas" in fields else client).messages.stream(**params(*messages, **fields)) as stream:
        return stream.get_final_message()


def once(turn, send=create, *messages, **fields):
    with FakeClaude() as claude:
        claude.script(turn)
        return send(*messages, **fields)


def plain(message):
    return message.model_dump(mode="json", exclude_none=True, by_alias=True, warnings=False)


def kinds(message):
    return [block.type for block in message.content]


def bug(claude):
    """The failure that the test would have ended in."""
    with pytest.raises(AgentBug) as caught:
        claude.verify()
    return caught.value
