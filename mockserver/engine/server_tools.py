"""Server tool calls and their results, as blocks."""

from typing import Any

from stopreason.protocol import seals
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Settings
from stopreason.scripts.parts import ServerCall

_PAGE = "https://example.invalid/page"
_RAN = {"stdout": "", "stderr": "", "return_code": 0, "content": []}

# A plausible input for each name that a `server_tool_use` can have.
_INPUTS: dict[str, JSON] = {
    "web_search": {"query": "example"},
    "web_fetch": {"url": _PAGE},
    "code_execution": {"code": "print(1)"},
    "bash_code_execution": {"command": "true"},
    "text_editor_code_execution": {"command": "view", "path": "notes.txt"},
    "tool_search_tool_regex": {"pattern": "example"},
    "tool_search_tool_bm25": {"query": "example"},
    "advisor": {},
}


def declared_server_calls(settings: Settings) -> list[ServerCall]:
    """One call for each server tool and MCP server that the request offers."""
    tools = [tool for tool in settings.tools if str(tool.get("type")).startswith(tuple(_INPUTS))]
    servers = settings.data.get("mcp_servers")
    return [ServerCall(str(tool.get("name"))) for tool in tools] + [
        ServerCall("lookup", server=str(server.get("name")))
        for server in (servers if isinstance(servers, list) else ())
        if isinstance(server, dict)
    ]


def is_declared(block: JSON, settings: Settings) -> bool:
    name = str(block.get("name"))
    return ("code_execution" if name.endswith("code_execution") else name) in settings.tools_by_name


def call_block(part: ServerCall, settings: Settings, call_id: str) -> JSON:
    name, server, arguments = part.name, part.server, part.input
    if name is None:
        declared = next(iter(declared_server_calls(settings)), ServerCall("web_search"))
        name, server = declared.name, declared.server
    if server is not None:
        block = {"type": "mcp_tool_use", "id": f"mcp{call_id}", "name": name, "input": arguments or {}}
        return block | {"server_name": server}
    if name == "tool_search":
        regex = "tool_search_tool_regex" in settings.tools_by_name
        name = "tool_search_tool_regex" if regex else "tool_search_tool_bm25"
        if regex and arguments and "query" in arguments:
            arguments = {"pattern": arguments["query"]}
    arguments = _INPUTS.get(str(name), {}) if arguments is None else arguments
    return {"type": "server_tool_use", "id": f"srv{call_id}", "name": name, "input": arguments}


def result_block(call: JSON, part: ServerCall, settings: Settings) -> JSON:
    if call["type"] == "mcp_tool_use":
        given = part.error or ("Example result." if part.result is None else part.result)
        content = [{"type": "text", "text": given}] if isinstance(given, str) else given
        return {"type": "mcp_tool_result", "tool_use_id": call["id"], "is_error": bool(part.error), "content": content}
    name = str(call.get("name"))
    family = "tool_search" if name.startswith("tool_search") else name
    if part.error:
        content = {"type": f"{family}_tool_result_error", "error_code": part.error}
    else:
        content = _content(family, call, part.result, settings)
    return {"type": f"{family}_tool_result", "tool_use_id": call["id"], "content": content}


def _content(family: str, call: JSON, given: Any, settings: Settings) -> Any:
    if isinstance(given, dict) and "type" in given:
        return given
    changes = given if isinstance(given, dict) else {}
    text = given if isinstance(given, str) else "Example text."
    match family:
        case "web_search":
            pages = given if isinstance(given, list) else [changes]
            return [_search_result(page, f"{call['id']}{index}") for index, page in enumerate(pages)]
        case "web_fetch":
            source = {"type": "text", "media_type": "text/plain", "data": text}
            fetched = {"type": "web_fetch_result", "url": call.get("input", {}).get("url", _PAGE), "retrieved_at": None}
            return fetched | {"content": {"type": "document", "source": source, "title": "Example page"}} | changes
        case "code_execution" | "bash_code_execution":
            return {"type": f"{family}_result", **_RAN} | ({"stdout": given} if isinstance(given, str) else changes)
        case "text_editor_code_execution":
            return {"type": f"{family}_view_result", "file_type": "text", "content": text} | changes
        case "tool_search":
            deferred = [name for name, tool in settings.tools_by_name.items() if tool.get("defer_loading")]
            names = given if isinstance(given, list) else deferred
            references = [{"type": "tool_reference", "tool_name": name} for name in names]
            return {"type": "tool_search_tool_search_result", "tool_references": references} | changes
        case _:
            return {"type": f"{family}_result", "text": text} | changes


def _search_result(page: JSON, seed: str) -> JSON:
    usual = {"type": "web_search_result", "title": "Example page", "url": _PAGE}
    return usual | {"encrypted_content": seals.search_content(seed), "page_age": None} | page
