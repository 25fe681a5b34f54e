"""The `histories` strategy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from stopreason.protocol import seals
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import request_of
from stopreason.scripts.inputs import call_target, is_client_tool, marker_text, sample_input

_LOOKUP: JSON = {
    "name": "lookup",
    "input_schema": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}
_MAX_PARALLEL = 4
# Code that trims by size needs some long text to have anything to do.
_TAILS = ("", " Voilà, 日本語 🙂", " And more." * 40, " And much more." * 300)
# Thinking that is not bound to the messages before it stays valid when they are trimmed.
_UNBOUND = request_of({"thinking": {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}})


def histories(
    *,
    tools: Sequence[JSON] = (_LOOKUP,),
    min_size: int = 1,
    max_size: int | None = None,
    thinking: bool = True,
    server_tools: bool = True,
) -> st.SearchStrategy[list[JSON]]:
    """Message lists that the API accepts, for testing code that trims, compacts or repairs history.

    Each starts and ends with a user message, so it can be sent as it is, and its length is odd. Calls go to the client
    tools among `tools`. Sizes count messages; `max_size` is 40 more than `min_size` unless given.
    """
    fewest = max(min_size, 0) // 2
    most = ((min_size + 40 if max_size is None else max_size) - 1) // 2
    if most < fewest:
        raise InvalidArgument(f"a history has an odd number of messages; none lies from {min_size} to {max_size}")
    offered = [tool for tool in tools if is_client_tool(tool)]
    steps = st.lists(_steps(len(offered), thinking, server_tools), min_size=fewest, max_size=most)

    def write(opening: _Style, steps: list[tuple[list[_Call], _Extras]]) -> list[JSON]:
        writer = _Writer(offered)
        return [writer.prompt(opening), *(message for step in steps for message in writer.exchange(*step))]

    return st.tuples(_STYLES, steps).map(lambda drawn: write(*drawn))


class _Style(NamedTuple):
    """How a piece of text is written."""

    as_blocks: bool = False
    tail: str = ""


class _Call(NamedTuple):
    tool: int
    result: str
    style: _Style


class _Extras(NamedTuple):
    """How an assistant message and the user message after it differ from the plainest."""

    thinking: tuple[str, ...] = ()
    searches: bool = False
    text_before_calls: bool = False
    results_reversed: bool = False
    text_after_results: bool = False
    answer: _Style = _Style()
    prompt: _Style = _Style()


_STYLES = st.sampled_from([_Style(as_blocks, tail) for tail in _TAILS for as_blocks in (False, True)])
_THINKING = st.sampled_from([(), ("shown",), ("omitted",), ("redacted",), ("shown", "redacted")])
_RESULTS = st.sampled_from(["text", "text", "text", "error", "empty"])


def _steps(tools: int, thinking: bool, server_tools: bool) -> st.SearchStrategy[tuple[list[_Call], _Extras]]:
    calls: st.SearchStrategy[list[_Call]] = st.builds(list)
    if tools:
        call = st.builds(_Call, st.integers(0, tools - 1), _RESULTS, _STYLES)
        calls |= st.lists(call, min_size=1, max_size=_MAX_PARALLEL)
    flag = st.booleans()
    thoughts, searches = _THINKING if thinking else st.just(()), flag if server_tools else st.just(False)
    # A plain step takes only two choices. The shrinker fails to delete list items that take many.
    return st.tuples(
        calls, st.just(_Extras()) | st.builds(_Extras, thoughts, searches, flag, flag, flag, _STYLES, _STYLES)
    )


class _Writer:
    """Numbers every part of one history, so that no two are alike."""

    def __init__(self, tools: list[JSON]) -> None:
        self._tools = tools
        self._numbers: defaultdict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def prompt(self, style: _Style) -> JSON:
        return {"role": "user", "content": self._content("Question", style)}

    def exchange(self, calls: list[_Call], extras: _Extras) -> tuple[JSON, JSON]:
        reply_id = self._label("Reply")
        blocks = [self._thought(kind, reply_id, index) for index, kind in enumerate(extras.thinking)]
        if extras.searches:
            blocks += self._search()
        if not calls:
            content = (
                [*blocks, self._text("Answer", extras.answer)] if blocks else self._content("Answer", extras.answer)
            )
            return {"role": "assistant", "content": content}, self.prompt(extras.prompt)
        if extras.text_before_calls:
            blocks.append(self._text("Remark", extras.answer))
        pairs = [self._call(call) for call in calls]
        blocks += [use for use, _ in pairs]
        results = [result for _, result in (reversed(pairs) if extras.results_reversed else pairs)]
        if extras.text_after_results:
            results.append(self._text("Question", extras.prompt))
        return {"role": "assistant", "content": blocks}, {"role": "user", "content": results}

    def _label(self, noun: str) -> str:
        return f"{noun} {next(self._numbers[noun])}."

    def _text(self, noun: str, style: _Style) -> JSON:
        return {"type": "text", "text": self._label(noun) + style.tail}

    def _content(self, noun: str, style: _Style) -> str | list[JSON]:
        return [self._text(noun, style)] if style.as_blocks else self._label(noun) + style.tail

    def _thought(self, kind: str, reply_id: str, index: int) -> JSON:
        if kind == "redacted":
            return {"type": "redacted_thinking", "data": seals.redacted_data(_UNBOUND, reply_id, index)}
        text = self._label("Thought") if kind == "shown" else ""
        return {"type": "thinking", "thinking": text, "signature": seals.thinking_signature(_UNBOUND, reply_id, index)}

    def _call(self, call: _Call) -> tuple[JSON, JSON]:
        number, tool = next(self._numbers["call"]), self._tools[call.tool]
        name, toolset = call_target(tool)
        use = {"type": "tool_use", "id": f"toolu_{number:02}", "name": name, "input": sample_input(tool, number)}
        result: JSON = {"type": "tool_result", "tool_use_id": use["id"]}
        if toolset:
            use["toolset_name"] = result["toolset_name"] = toolset
        if call.result != "empty":
            result["content"] = self._content("Error" if call.result == "error" else "Result", call.style)
        if call.result == "error":
            result["is_error"] = True
        return use, result

    def _search(self) -> list[JSON]:
        number = next(self._numbers["search"])
        call_id, query = f"srvtoolu_{number:02}", marker_text(number)
        page = {
            "type": "web_search_result",
            "title": self._label("Page"),
            "url": f"https://{query}.invalid/",
            "encrypted_content": seals.search_content(call_id),
        }
        return [
            {"type": "server_tool_use", "id": call_id, "name": "web_search", "input": {"query": query}},
            {"type": "web_search_tool_result", "tool_use_id": call_id, "content": [page]},
        ]
