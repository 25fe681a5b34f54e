"""Tools that the server runs: its own, MCP servers', and calls made from code in a container."""

import re
from collections.abc import Iterator

from stopreason.protocol import seals
from stopreason.protocol.jsontext import JSON
from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation, Turn
from stopreason.rules.options import Options
from stopreason.rules.subschemas import find_cycle
from stopreason.rules.table import Hit, Hits, Stage, on_block, on_conversation, on_settings
from stopreason.rules.topics.pairing import is_all_text, repeats

STAGE = Stage.CONTAINERS
_is_server_id = re.compile(r"srvtoolu_[a-zA-Z0-9_]+").fullmatch
_LET_IT_FINISH = "Send a paused reply back as the last message, and only tool results while a server tool is waiting."


@on_block(
    "server_tool_use",
    Stage.FIELDS,
    "server-tool-id-pattern",
    "{path}: String should match pattern '^srvtoolu_[a-zA-Z0-9_]+$'",
    "a server tool call's id does not begin with `srvtoolu_`",
    "Send the call back as the model made it.",
)
def server_tool_id_pattern(block: JSON, below: str) -> Hits:
    if not _is_server_id(block["id"]):
        yield {"path": "{block}.server_tool_use.id", "ids": [block["id"]], "opaque": block["id"]}


@on_conversation(
    f.SERVER_TOOLS,
    Stage.PAIRING,
    "server-tool-id-duplicate",
    "{path}: `server_tool_use` ids must be unique per assistant turn",
    "the server tool call {id} appears twice in one assistant turn",
    "Append each reply to the history once.",
)
def server_tool_id_duplicate(c: Conversation) -> Hits:
    ids = [block["id"] for *_, block in c.having(f.SERVER_TOOLS) if block["type"] == "server_tool_use"]
    if len(set(ids)) < len(ids):
        for turn in c.turns:
            yield from repeats(turn, "server_tool_use", "id")


def _answers_code(c: Conversation) -> tuple[Turn, set[str]] | None:
    """The last user turn, if it answers calls made from code, and their ids."""
    turn = next((turn for turn in reversed(c.turns) if turn.role != "system"), None)
    ids = {block["id"] for *_, block in c.having(f.PROGRAMMATIC)}.intersection(turn.results if turn else ())
    return (turn, ids) if turn and ids else None


@on_conversation(
    f.PROGRAMMATIC,
    Stage.PAIRING,
    "programmatic-results-only",
    None,
    "the answer to a call made from code holds something other than text results",
    "Send only tool_result blocks with text until the code has finished.",
)
def programmatic_results_only(c: Conversation) -> Hits:
    if answer := _answers_code(c):
        turn, ids = answer
        results = (block for block in turn.blocks if block["type"] == "tool_result" and block["tool_use_id"] in ids)
        if _ends_the_turn(turn) or not all(map(is_all_text, results)):
            # Ranked with the assistant's turn, ahead of the server call that this also leaves unfinished.
            yield {"path": turn.path, "ids": sorted(ids), "order": turn.index - 1}


def _ends_the_turn(turn: Turn) -> bool:
    return turn.role == "user" and any(block["type"] not in ("tool_result", "") for block in turn.blocks)


def _unfinished(c: Conversation, kind: str) -> Iterator[tuple[Hit, bool]]:
    """Calls of one type that have no result block, and whether a user message has ended their turn."""
    waiting: dict[str, tuple[int, JSON]] = {}
    for i, _, _, block in c.having(f.SERVER_TOOLS):
        if block["type"] == kind:
            waiting[block["id"]] = i, block
        elif block["type"].endswith("_result"):
            waiting.pop(block["tool_use_id"], None)
    if not waiting:
        return
    sent = (block for turn in c.turns if turn.role == "assistant" for block in turn.sent)
    answered = {str(block["tool_use_id"]) for block in sent if "tool_use_id" in block}
    last_end = max((turn.index for turn in c.turns if _ends_the_turn(turn)), default=-1)
    for id, (i, block) in waiting.items():
        index = c.place(i)[0]
        if id not in answered:  # by a result block that is malformed, which is another rule's business
            hit = {"path": f"messages.{index}", "name": block["name"], "id": id, "ids": [id], "opaque": id}
            yield {**hit, "order": index}, index < last_end


@on_conversation(
    f.SERVER_TOOLS,
    Stage.PAIRING,
    "server-tool-result-missing",
    "{path}: `{name}` tool use with id `{id}` was found without a corresponding `{name}_tool_result` block",
    "a user message ended the turn while `{name}` had no result",
    _LET_IT_FINISH,
)
def server_tool_result_missing(c: Conversation) -> Hits:
    return (hit for hit, is_ended in _unfinished(c, "server_tool_use") if is_ended)


@on_conversation(
    f.SERVER_TOOLS,
    Stage.PAIRING,
    "mcp-tool-result-missing",
    "{path}: `mcp_tool_use` with id `{id}` was found without a corresponding `mcp_tool_result` block",
    "a user message ended the turn while the MCP tool `{name}` had no result",
    _LET_IT_FINISH,
)
def mcp_tool_result_missing(c: Conversation) -> Hits:
    return (hit for hit, is_ended in _unfinished(c, "mcp_tool_use") if is_ended)


@on_conversation(
    f.SERVER_TOOLS | f.SETTINGS,
    Stage.PAIRING,
    "server-tool-not-provided",
    None,
    "a `{name}` call is still waiting, but no `{name}` tool was provided",
    "Send the same `tools` until the turn is over.",
)
def server_tool_not_provided(c: Conversation) -> Hits:
    for hit, is_ended in _unfinished(c, "server_tool_use"):
        runs_code = hit["name"].endswith("code_execution") and any(map(_runs_code, c.tools.values()))
        if not is_ended and hit["name"] not in c.tools and not runs_code:
            yield hit


@on_block(
    "web_search_tool_result",
    Stage.PAIRING,
    "search-result-tampered",
    "{path}: Invalid `encrypted_content` in `search_result` block",
    "the `encrypted_content` of a web search result was changed",
    "Send search results back untouched, or drop the whole search.",
)
def search_result_tampered(block: JSON, below: str) -> Hits:
    for result in block["content"] if type(block["content"]) is list else ():
        if not seals.is_genuine(result["encrypted_content"], seals.SEARCH):
            yield {"opaque": result["encrypted_content"]}


def _filters_with_code(tool: JSON) -> bool:
    """From 2026 the web tools bring a code execution tool of their own."""
    family, _, date = str(tool.get("type")).rpartition("_")
    return family in ("web_search", "web_fetch") and date >= "20260209"


def _runs_code(tool: JSON) -> bool:
    """A tool that code may call brings code execution with it."""
    return str(tool.get("type")).startswith("code_execution") or _filters_with_code(tool) or _is_called_from_code(tool)


def _is_called_from_code(tool: JSON) -> bool:
    callers = tool.get("allowed_callers")
    return any(caller != "direct" for caller in callers) if type(callers) is list else _filters_with_code(tool)


@on_settings(
    STAGE,
    "container-without-code-execution",
    "container: Container identifier can only be provided when using the code execution tool",
    "`container` is sent without a code execution tool",
    "Add the tool, or leave `container` out.",
)
def container_without_code_execution(o: Options) -> Hits:
    if (container := o.fields.get("container")) and o.knows_tools and not any(map(_runs_code, o.tools)):
        yield {"path": "container", "opaque": container if type(container) is str else container.get("id")}


@on_conversation(
    f.PROGRAMMATIC | f.SETTINGS,
    STAGE,
    "container-required",
    "container_id is required when there are pending tool uses generated by code execution with tools.",
    "the request answers a call made from code, and does not name the container that is waiting",
    "Send the reply's `container.id` as `container`.",
)
def container_required(c: Conversation) -> Hits:
    if not c.options.sent.get("container") and not c.stored and (answer := _answers_code(c)):
        yield {"ids": sorted(answer[1])}


@on_settings(
    STAGE,
    "programmatic-unsupported",
    "'{model}' does not support programmatic tool calling.",
    "`{name}` can be called from code, which `{model}` cannot do",
    'Set `allowed_callers: ["direct"]` on it, or use another model.',
)
def programmatic_unsupported(o: Options) -> Hits:
    if o.model.id.startswith("claude-haiku-4-5-") and (tool := next(filter(_is_called_from_code, o.tools), None)):
        yield {"model": o.model.id, "name": tool.get("name")}


@on_settings(
    STAGE,
    "programmatic-tool-choice",
    None,
    "`tool_choice` forces `{name}`, which only code may call",
    "Add `direct` to its `allowed_callers`.",
)
def programmatic_tool_choice(o: Options) -> Hits:
    if name := o.part("tool_choice").get("name"):
        for _, tool in o.custom_tools:
            if tool["name"] == name and "direct" not in (tool.get("allowed_callers") or ["direct"]):
                yield {"path": "tool_choice", "name": name}


@on_settings(
    STAGE,
    "programmatic-recursive-schema",
    None,
    "Circular $ref detected in a tool that code may call",
    "Unroll the schema, or allow only direct calls.",
)
def programmatic_recursive_schema(o: Options) -> Hits:
    for path, tool in o.custom_tools:
        if _is_called_from_code(tool) and find_cycle(tool["input_schema"]):
            yield {"path": path}


def _toolset_servers(o: Options) -> list[str]:
    return [tool["mcp_server_name"] for tool in o.tools if tool.get("type") == "mcp_toolset"]


@on_settings(
    STAGE,
    "mcp-server-unreferenced",
    "MCP server '{name}' is defined but not referenced by any `mcp_toolset` in `tools`.",
    "no toolset uses the MCP server `{name}`",
    "Add an `mcp_toolset` for it to `tools`.",
)
def mcp_server_unreferenced(o: Options) -> Hits:
    if "mcp-client-2025-11-20" in o.betas and o.knows_tools:
        yield from ({"name": name} for name in sorted(o.mcp_servers.difference(_toolset_servers(o))))


@on_settings(
    STAGE,
    "mcp-toolset-unknown-server",
    None,
    "the MCP server `{name}` is not in `mcp_servers`, or has two toolsets",
    "Give each server in `mcp_servers` exactly one toolset.",
)
def mcp_toolset_unknown_server(o: Options) -> Hits:
    unused = o.mcp_servers
    for name in _toolset_servers(o):
        if name not in unused:
            yield {"path": "tools", "name": name}
        unused.discard(name)
