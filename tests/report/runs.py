"""Conversations to report on: through the SDK, and straight into an engine where they have to be long or odd."""

import json

import anthropic
import pytest

from stopreason import AgentBug, FakeClaude, Script
from stopreason.engine import Engine, ScriptPlayer

MODEL = "claude-sonnet-4-6"
TOOLS = [{"name": "ping", "input_schema": {"type": "object"}}]
HEADERS = {"x-api-key": "key", "anthropic-version": "2023-06-01"}
KEY = "sk-ant-api03-" + "Zq7" * 20
HOSTILE = "</script><!--<script>window.hit=1</script><img src=x onerror=window.hit=1>\x1b]0;title\x07\u202e[red]$data"


def user(content):
    return {"role": "user", "content": content}


def results(content, result="pong"):
    calls = (block for block in content if block["type"] == "tool_use")
    return [{"type": "tool_result", "tool_use_id": call["id"], "content": result} for call in calls]


def loop(prompt="Ping both.", answers=None, result="pong", history=list, **settings):
    """Answers only the first `answers` calls of a reply, and sends `history(messages)`."""
    messages = [user(prompt)]
    with anthropic.Anthropic() as client:
        while True:
            request = {"model": MODEL, "max_tokens": 4000, "tools": TOOLS, "messages": history(messages), **settings}
            with client.messages.stream(**request) as stream:
                message = stream.get_final_message()
            if message.stop_reason == "end_turn":
                return
            content = [block.to_dict() for block in message.content]
            messages += {"role": "assistant", "content": content}, user(results(content, result)[:answers] or "Go on.")


def bug(agent, *turns, **options):
    with pytest.raises(AgentBug) as caught, FakeClaude() as claude:
        claude.script(*turns, **options)
        agent()
    return caught.value


class Direct:
    def __init__(self, *turns, then=None):
        self.engine = Engine(ScriptPlayer(Script(*turns, then=then)))
        self.transcript = self.engine.transcript

    def send(self, messages, **settings):
        """The reply's content, if there is one."""
        body = {"model": MODEL, "max_tokens": 4000, "tools": TOOLS, "messages": messages, **settings}
        self.engine.handle("POST", "/v1/messages", HEADERS, json.dumps(body).encode())
        return self.transcript.exchanges[-1].content

    def rounds(self, count, messages=None, history=list, **settings):
        messages = messages or [user("Ping.")]
        for _ in range(count):
            content = self.send(history(messages), **settings)
            messages += {"role": "assistant", "content": content}, user(results(content) or "Go on.")
        return messages


def long_history(rounds):
    messages = [user("Ping.")]
    for n in range(rounds):
        content = [{"type": "tool_use", "id": f"toolu_{n}", "name": "ping", "input": {"n": n}}]
        messages += {"role": "assistant", "content": content}, user(results(content))
    return messages
