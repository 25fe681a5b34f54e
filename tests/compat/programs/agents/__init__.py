"""One weather agent, written for each client as its own documentation would have it.

Each module has `WAYS`, and `build(way, settings)`, which returns a function or a coroutine function that asks the
question and returns the answer's text.
"""

import asyncio
import inspect
import os
from dataclasses import dataclass
from importlib import import_module

QUESTION = "Weather in Paris?"
MAX_TOKENS = 4096
THINKING = {"type": "enabled", "budget_tokens": 1024}
WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search"}
DESCRIPTION = "The weather in a city."
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
ALL_WAYS = ("sync", "sync-stream", "async", "async-stream")

looked_up = []


@dataclass(frozen=True)
class Settings:
    model: str = "claude-sonnet-4-6"
    think: bool = False
    search: bool = False  # offers a server tool, without which the API never pauses

    @property
    def thinking(self):
        return {"thinking": THINKING} if self.think else {}

    @property
    def server_tools(self):
        return [WEB_SEARCH] if self.search else []


def get_weather(city: str) -> str:
    """The weather in a city."""
    looked_up.append(city)
    return f"18 C in {city}"


def text_of(message):
    return "".join(block.text for block in message.content if block.type == "text")


def chosen():
    return import_module(f"agents.{os.environ['AGENT']}")


def finish(ask):
    return asyncio.run(ask()) if inspect.iscoroutinefunction(ask) else ask()
