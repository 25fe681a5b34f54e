"""Tokens of a whole prompt, block by block. Each message and each set of settings is weighed once."""

from collections.abc import Iterator
from typing import Any

import msgspec

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.models import Model
from stopreason.protocol.request import Message, Request, Settings
from stopreason.usage.estimator import THINKING_BLOCKS, Estimator, defined_kind

# What a message holds that bears on the rest of the prompt.
IMAGE, CITATIONS, THINKING, TOOL_REFERENCE, COMPACTION = 1, 2, 4, 8, 16
_CITATIONS_PROMPT = 560
REPLY_OPENING = 3  # comes after the last block, so it is never cached
# Claude Code and the Agent SDK put a block in `system` that differs in every request. Recordings show it ignored.
_BILLING_BLOCK = "x-anthropic-billing-header:"


class Weight(msgspec.Struct, gc=False):
    estimator: Estimator
    tokens: int
    blocks: list[int]
    holds: int


class Head(msgspec.Struct):
    """What comes before the messages. `tools` and `system` map an index in the request to its tokens."""

    estimator: Estimator
    tools: dict[int, int]
    before_system: int
    system: dict[int, int]
    before_messages: int
    total: int
    irregular: int  # a message that holds one of these makes the prompt more than the sum of its parts


def member(value: Any, key: str) -> Any:
    return value.get(key) if type(value) is dict else None


def system_blocks(settings: Settings) -> list[JSON]:
    system = settings.data.get("system")
    if type(system) is list:
        return [block if type(block) is dict else {} for block in system]
    return [{"type": "text", "text": system}] if system else []


def output_format(settings: Settings) -> Any:
    return member(settings.data.get("output_config"), "format") or settings.data.get("output_format")


def is_web_tool(tool: JSON) -> bool:
    """These are described in the system prompt, not among the tools."""
    return defined_kind(tool) in ("web_search", "web_fetch")


def nested_blocks(blocks: Any) -> Iterator[JSON]:
    """The blocks, and those inside their results."""
    for block in blocks if type(blocks) is list else [blocks]:
        if type(block) is dict:
            yield block
            if inner := block.get("content") or block.get("tool_references"):
                yield from nested_blocks(inner)


def weigh_head(settings: Settings, estimator: Estimator) -> Head:
    data, weights = settings.data, estimator.weights
    tools, before_system, before_messages = {}, 0.0, 0.0
    for index, tool in enumerate(settings.tools):
        if is_web_tool(tool):
            before_system += estimator.tool(tool)
        elif not tool.get("defer_loading"):
            tools[index] = round(estimator.tool(tool))
    if settings.tools or data.get("mcp_servers"):
        # `tool_choice` leaves cached tools alone, so the part that depends on it comes later.
        free, forced = settings.model.tool_prompt
        common = min(free, forced)
        before_messages += (forced if member(data.get("tool_choice"), "type") in ("any", "tool") else free) - common
        if tools:
            tools[next(iter(tools))] += common
        else:
            before_system += common
    if wanted := output_format(settings):
        before_system += weights.format_prompt + estimator.schema(member(wanted, "schema"))
    thinking = member(data.get("thinking"), "type")
    if thinking in ("enabled", "adaptive"):
        before_messages += weights.thinking_prompt if thinking == "enabled" else weights.adaptive_prompt
    system = {
        index: round(estimator.block(block))
        for index, block in enumerate(system_blocks(settings))
        if not str(block.get("text")).startswith(_BILLING_BLOCK)
    }
    hidden = round(before_system), round(before_messages + weights.request)
    total = sum(tools.values()) + sum(system.values()) + sum(hidden) + REPLY_OPENING
    irregular = CITATIONS | TOOL_REFERENCE | COMPACTION | (0 if _keeps_thinking(settings) else THINKING)
    return Head(estimator, tools, hidden[0], system, hidden[1], total, irregular)


def _keeps_thinking(settings: Settings) -> bool:
    edits = member(settings.data.get("context_management"), "edits")
    return _keeps_thinking_by_default(settings.model) or (
        type(edits) is list and any(member(edit, "keep") in ("all", {"type": "all"}) for edit in edits)
    )


def _keeps_thinking_by_default(model: Model) -> bool:
    return model.version > 4.5 or (model.version == 4.5 and "opus" in model.id)


def _weigh(message: Message, estimator: Estimator) -> Weight:
    frame = estimator.weights.message + (estimator.weights.tool_turn if message.results else 0)
    counts, holds = [], 0
    for block in message.blocks:
        kind, tokens = block.get("type"), estimator.block(block)
        if kind in THINKING_BLOCKS:
            holds |= THINKING
        else:
            tokens += frame
            frame = 0
            if kind != "text":
                holds |= _holds(block)
        counts.append(round(tokens) or 1)
    weight = message.weight = Weight(estimator, sum(counts), counts, holds)
    return weight


def _holds(outer: JSON) -> int:
    holds = 0
    for block in nested_blocks(outer):
        kind = block.get("type")
        if kind == "image":
            holds |= IMAGE
        elif kind == "tool_reference":
            holds |= TOOL_REFERENCE
        elif kind == "compaction" and block.get("content"):
            holds |= COMPACTION
        elif member(block.get("citations"), "enabled"):
            holds |= CITATIONS
    return holds


def prompt_tokens(request: Request, head: Head) -> int:
    estimator, total, holds = head.estimator, head.total, 0
    for message in request.messages:
        weight = message.weight
        if weight is None or weight.estimator is not estimator:
            weight = _weigh(message, estimator)
        total += weight.tokens
        if weight.holds:
            holds |= weight.holds
    if holds & head.irregular:
        return head.total + citations_tokens(head, holds) + sum(block_counts(request, head)[0])
    return total


def citations_tokens(head: Head, holds: int) -> int:
    return round(_CITATIONS_PROMPT * head.estimator.tokenizer.scale) if holds & CITATIONS else 0


def block_counts(request: Request, head: Head) -> tuple[list[int], int]:
    """The tokens of each block of each message, with 0 for one that the API drops, and what the messages hold."""
    estimator, holds, summarized = head.estimator, 0, 0
    counts: list[int] = []
    thoughts: list[int] = []  # where the thinking of the turn in progress is, on a model that keeps no other
    for message in request.messages:
        weight = message.weight
        if weight is None or weight.estimator is not estimator:
            weight = _weigh(message, estimator)
        if thoughts and message.role == "user" and not message.results:
            for position in thoughts:
                counts[position] = 0
            thoughts = []
        counts += weight.blocks
        holds |= weight.holds
        if irregular := weight.holds & head.irregular:
            for position, block in enumerate(message.blocks, len(counts) - len(message.blocks)):
                kind = block.get("type")
                if kind in THINKING_BLOCKS and irregular & THINKING:
                    thoughts.append(position)
                elif kind == "compaction" and block.get("content"):
                    summarized = position
                elif irregular & TOOL_REFERENCE:
                    counts[position] += _loaded_tools(block, request.settings, estimator)
    counts[:summarized] = [0] * summarized
    return counts, holds


def _loaded_tools(block: JSON, settings: Settings, estimator: Estimator) -> int:
    """A deferred tool is counted where a reference brings it in."""
    names = [inner.get("tool_name") for inner in nested_blocks(block) if inner.get("type") == "tool_reference"]
    tools = [settings.tools_by_name.get(name) for name in names if type(name) is str]
    return round(sum(estimator.tool(tool) for tool in tools if tool))
