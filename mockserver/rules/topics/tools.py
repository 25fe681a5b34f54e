"""Tool definitions, references to them, and `tool_choice`."""

import re
from collections import Counter
from functools import cache
from typing import NoReturn

lazy from jsonschema_rs import Draft202012Validator, ReferencingError

from stopreason.protocol.jsontext import JSON
from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation, blocks_of
from stopreason.rules.options import Options
from stopreason.rules.subschemas import find_cycle, members
from stopreason.rules.table import Hits, Stage, on_conversation, on_settings

STAGE = Stage.TOOLS
_is_name = re.compile(r"[a-zA-Z0-9_-]{0,128}").fullmatch
_is_property_key = re.compile(r"[a-zA-Z0-9_.-]{1,64}").fullmatch
_METASCHEMA = "https://json-schema.org/draft/2020-12/schema"


@on_settings(
    Stage.FIELDS, "tool-name-empty", "{path}: String should have at least 1 character", "a tool has no name", "Name it."
)
def tool_name_empty(o: Options) -> Hits:
    return ({"path": f"{path}.name"} for path, tool in o.custom_tools if not tool["name"])


@on_settings(
    Stage.FIELDS,
    "tool-name-pattern",
    "{path}: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'",
    "the tool name `{name}` is too long or has characters that are not allowed",
    "Use up to 128 letters, digits, `_` and `-`.",
)
def tool_name_pattern(o: Options) -> Hits:
    return ({"path": f"{path}.name", "name": t["name"]} for path, t in o.custom_tools if not _is_name(t["name"]))


@on_settings(
    STAGE, "tool-names-duplicate", "tools: Tool names must be unique.", "two tools are named `{name}`", "Keep one."
)
def tool_names_duplicate(o: Options) -> Hits:
    if len(o.tool_names) < len(o.tools):
        names = Counter(tool["name"] for tool in o.tools if type(tool.get("name")) is str)
        yield from ({"path": "tools", "name": name} for name, times in names.items() if times > 1)


@on_settings(
    STAGE,
    "tool-type-unsupported",
    "'{model}' does not support tool types: {type}. Did you mean one of computer_toolset_20260801?",
    "`{model}` lacks the tool version `{type}`",
    "Use the version that this model has.",
)
def tool_type_unsupported(o: Options) -> Hits:
    if o.model.id == "claude-opus-5-5" and any(tool.get("type") == "computer_20251124" for tool in o.tools):
        yield {"model": o.model.id, "type": "computer_20251124"}


@on_settings(
    STAGE,
    "tool-schema-top-level-combinator",
    "{path}: input_schema does not support oneOf, allOf, or anyOf at the top level",
    "a tool's schema has `oneOf`, `allOf` or `anyOf` at its root",
    "Move the alternatives into a property.",
)
def tool_schema_top_level_combinator(o: Options) -> Hits:
    for path, tool in o.custom_tools:
        if not tool["input_schema"].keys().isdisjoint(("oneOf", "allOf", "anyOf")):
            yield {"path": f"{path}.input_schema"}


@on_settings(
    STAGE,
    "tool-property-key-pattern",
    "{path}: Property keys should match pattern '^[a-zA-Z0-9_.-]{{1,64}}$'",
    "the parameter name `{key}` is too long or has characters that are not allowed",
    "Use up to 64 letters, digits, `_`, `.` and `-`.",
)
def tool_property_key_pattern(o: Options) -> Hits:
    for path, tool in o.custom_tools:
        for key in members(tool["input_schema"], "properties"):
            if not _is_property_key(key):
                yield {"path": f"{path}.input_schema.properties", "key": key}


def _never_fetch(uri: str) -> NoReturn:
    raise LookupError(uri)


def _validator(schema: JSON) -> Draft202012Validator:
    return Draft202012Validator(schema, validate_formats=False, retriever=_never_fetch)


@cache
def _metaschema() -> Draft202012Validator:
    return _validator({"$ref": _METASCHEMA})


def _as_read(tool: JSON) -> JSON:
    """The API reads every schema as draft 2020-12, and the SDK's types allow null for the root's keywords."""
    return {key: value for key, value in tool["input_schema"].items() if value is not None and key != "$schema"}


@on_settings(
    STAGE,
    "tool-schema-invalid",
    "{path}: JSON schema is invalid. It must match JSON Schema draft 2020-12 (https://json-schema.org/draft/2020-12). "
    "Learn more about tool use at https://docs.claude.com/en/docs/tool-use.",
    "the schema of `{name}` is not valid at `{at}`",
    "Correct it; `required` is a list on the object, and types are lower-case JSON types.",
)
def tool_schema_invalid(o: Options) -> Hits:
    for path, tool in o.custom_tools:
        if not _metaschema().is_valid(schema := _as_read(tool)):
            at = ".".join(map(str, next(_metaschema().iter_errors(schema)).instance_path))
            yield {"path": f"{path}.input_schema", "name": tool["name"], "at": at}


@on_settings(
    STAGE,
    "tool-example-invalid",
    "{path}: Example at index {n} is invalid: {reason}. Each example must match the tool's input_schema.",
    "an entry of `input_examples` does not fit the tool's schema",
    "Correct the example.",
)
def tool_example_invalid(o: Options) -> Hits:
    for path, tool in o.custom_tools:
        if tool.get("input_examples") and not find_cycle(tool["input_schema"]):
            try:
                validator = _validator(_as_read(tool))
            except ValueError, ReferencingError:
                continue  # a schema that cannot be compiled judges nothing
            for n, example in enumerate(tool["input_examples"]):
                if error := next(validator.iter_errors(example), None):
                    yield {"path": path, "n": n, "reason": error.message}


@on_settings(
    STAGE,
    "tools-all-deferred",
    "At least one tool must have defer_loading=false. All tools cannot be deferred.",
    "every tool is deferred",
    "Add a tool search tool that is not deferred.",
)
def tools_all_deferred(o: Options) -> Hits:
    if o.tools and all(tool.get("defer_loading") for tool in o.tools):
        yield {}


@on_settings(
    STAGE,
    "tool-deferred-with-cache",
    "Tool '{name}' cannot have both defer_loading=true and cache_control set. Tools with defer_loading cannot use "
    "prompt caching.",
    "the deferred tool `{name}` has a cache marker",
    "Mark the last tool that is not deferred.",
)
def tool_deferred_with_cache(o: Options) -> Hits:
    return ({"name": tool.get("name")} for tool in o.tools if tool.get("defer_loading") and tool.get("cache_control"))


def _names_every_tool(o: Options) -> bool:
    """Toolsets and MCP servers bring tools whose names are not in the request."""
    return o.knows_tools and not o.mcp_servers and all("name" in tool for tool in o.tools)


@on_conversation(
    f.TOOL_REFERENCE | f.SETTINGS,
    STAGE,
    "tool-reference-unknown",
    "Tool reference '{name}' not found in available tools",
    "a tool result refers to `{name}`, which is not in `tools`",
    "Keep every tool that the history refers to, deferred if need be.",
)
def tool_reference_unknown(c: Conversation) -> Hits:
    if _names_every_tool(c.options) and not c.features & f.COMPACTION:
        names = (block["tool_name"] for *_, block in c.having(f.TOOL_REFERENCE))
        yield from ({"name": name} for name in names if name not in c.tools)


@on_conversation(
    f.SYSTEM_ROLE | f.SETTINGS,
    STAGE,
    "tool-change-unresolved",
    None,
    "a tool change names `{name}`, which is not defined at that point",
    "Define it in `tools`, `mcp_servers` or an earlier `tool_addition`.",
    code="tool_reference_unresolved",
)
def tool_change_unresolved(c: Conversation) -> Hits:
    if c.features & f.COMPACTION:
        return  # the block carries the definitions from the messages that it replaces
    defined, servers = set(c.options.tool_names), c.options.mcp_servers
    knows_all = _names_every_tool(c.options)
    for i, message in c.system_messages():
        for j, block in enumerate(blocks_of(message)):
            tool: JSON = block["tool"] if block["type"] in ("tool_addition", "tool_removal") else {"type": ""}
            if tool["type"] == "tool_definition":
                defined.add(str(tool["definition"].get("name")))
                knows_all = knows_all and "name" in tool["definition"]
            elif tool["type"] == "tool_reference" and knows_all and tool["name"] not in defined:
                yield {"path": f"messages.{i}.content.{j}", "name": tool["name"]}
            elif tool["type"].startswith("mcp_") and tool["server_name"] not in servers:
                yield {"path": f"messages.{i}.content.{j}", "name": tool["server_name"]}


@on_settings(
    STAGE,
    "tool-choice-unknown-tool",
    "Tool '{name}' not found in provided tools",
    "`tool_choice` forces `{name}`, which is not in `tools`",
    "Send the tool, or drop `tool_choice`.",
)
def tool_choice_unknown_tool(o: Options) -> Hits:
    choice = o.part("tool_choice")
    if choice.get("type") == "tool" and choice["name"] not in o.tool_names and _all_tools_are_listed(o):
        yield {"name": choice["name"]}


@on_settings(
    STAGE,
    "tool-choice-any-without-tools",
    "tool_choice.any may only be specified while providing tools",
    "`tool_choice` forces a tool, and there are none",
    "Send tools, or drop `tool_choice`.",
)
def tool_choice_any_without_tools(o: Options) -> Hits:
    if o.part("tool_choice").get("type") == "any" and not o.tools and _all_tools_are_listed(o):
        yield {}


def _all_tools_are_listed(o: Options) -> bool:
    return _names_every_tool(o) and not o.has_beta("inline-tools-")


@on_settings(
    STAGE,
    "tool-choice-forced-unsupported",
    'tool_choice: type "tool" and "any" are not supported for this model.',
    "`{model}` cannot be forced to call a tool",
    "Use `tool_choice: auto` and ask for the call, or use an output format.",
)
def tool_choice_forced_unsupported(o: Options) -> Hits:
    if o.forces_tool and not o.model.forced_tool:
        yield {"path": "tool_choice", "model": o.model.id}


@on_settings(
    STAGE,
    "web-search-both-domain-lists",
    None,
    "a web tool has both `allowed_domains` and `blocked_domains`",
    "Send one of the two lists.",
)
def web_search_both_domain_lists(o: Options) -> Hits:
    for t, tool in enumerate(o.tools):
        if tool.get("allowed_domains") and tool.get("blocked_domains"):
            yield {"path": f"tools.{t}"}
