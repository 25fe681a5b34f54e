"""Dollars for a `usage` object, at list prices."""

from typing import Any

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.models import Model, find_model
from stopreason.usage.prompt import member

# Multiples of the usual price.
_WRITE_5M, _WRITE_1H, _BATCH = 1.25, 2, 0.5
_WEB_SEARCH_DOLLARS = 0.01
# Entries of `usage.iterations` that the counts beside it leave out.
_BILLED_APART = ("compaction", "advisor_message")


def cost(model: Model, usage: JSON) -> float:
    """Counts that are missing or null are 0, as in recordings from before they existed."""
    dollars = _tokens_cost(model, usage)
    iterations = usage.get("iterations")
    for step in iterations if type(iterations) is list else ():
        if member(step, "type") in _BILLED_APART:
            dollars += _tokens_cost(find_model(str(step["model"])) if step.get("model") else model, step)
    if usage.get("service_tier") == "batch":
        dollars *= _BATCH
    return dollars + _count(usage.get("server_tool_use"), "web_search_requests") * _WEB_SEARCH_DOLLARS


def _tokens_cost(model: Model, usage: JSON) -> float:
    uncached, output = _count(usage, "input_tokens"), _count(usage, "output_tokens")
    read, written = _count(usage, "cache_read_input_tokens"), _count(usage, "cache_creation_input_tokens")
    for_an_hour = min(written, _count(usage.get("cache_creation"), "ephemeral_1h_input_tokens"))
    input_price, output_price, read_price = model.price
    at_input_price = uncached + (written - for_an_hour) * _WRITE_5M + for_an_hour * _WRITE_1H
    dollars = (at_input_price * input_price + read * read_price + output * output_price) / 1_000_000
    if model.long_prompt_price and uncached + read + written > model.long_prompt_price[0]:
        dollars *= model.long_prompt_price[1]
    return dollars


def _count(counts: Any, name: str) -> int:
    count = member(counts, name)
    return count if type(count) is int else 0
