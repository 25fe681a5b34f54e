"""Builders for the tools that the API runs itself. Each gives the call and its result."""

from collections.abc import Sequence
from typing import Any

from stopreason.protocol.jsontext import JSON, plain
from stopreason.scripts.builders import turn_of
from stopreason.scripts.parts import ServerCall
from stopreason.scripts.turn import Turn


def server_tool(
    name: str | None = None,
    input: JSON | None = None,
    result: Any = None,
    *,
    error: str | None = None,
    server: str | None = None,
    waiting: bool = False,
) -> Turn:
    """Any server tool; without a name, the one that the request declares.

    `result` is the result block's `content`, or only the fields of it that matter. `error` is an error code to
    give in its place. With `waiting`, the result opens the next reply.
    """
    return turn_of(ServerCall(name, plain(input), plain(result), error, server, waiting))


def web_search(query: str, results: Sequence[str | JSON] | None = None, *, error: str | None = None) -> Turn:
    """Each result is a URL, or a dict with `url`, `title` and so on."""
    pages = None if results is None else [{"url": page} if isinstance(page, str) else page for page in results]
    return server_tool("web_search", {"query": query}, pages, error=error)


def web_fetch(url: str, text: str | None = None, *, error: str | None = None) -> Turn:
    return server_tool("web_fetch", {"url": url}, text, error=error)


def code_execution(
    code: str, stdout: str = "", *, stderr: str = "", return_code: int = 0, error: str | None = None
) -> Turn:
    """Put calls made with `from_code=True` after it, and its result waits until they are answered."""
    output = {"stdout": stdout, "stderr": stderr, "return_code": return_code}
    given = {key: value for key, value in output.items() if value}
    return server_tool("code_execution", {"code": code}, given or None, error=error)


def tool_search(query: str, finds: Sequence[str] | None = None, *, error: str | None = None) -> Turn:
    """`finds` names the deferred tools that it turns up; by default, all of them."""
    return server_tool("tool_search", {"query": query}, None if finds is None else list(finds), error=error)


def mcp_call(
    server: str, name: str, input: JSON | None = None, result: str | None = None, *, error: str | None = None
) -> Turn:
    """A call through the MCP connector. `error` is the text of a failed result."""
    return server_tool(name, input, result, error=error, server=server)
