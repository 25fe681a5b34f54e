"""A turn's parts, bound to one request as content blocks."""

from stopreason.engine.script_check import output_schema
from stopreason.engine.sent import Sent
from stopreason.engine.server_tools import call_block, is_declared, result_block
from stopreason.protocol import seals
from stopreason.protocol.content import SERVER_CALLS, text_of, waiting_server_calls
from stopreason.protocol.ids import make_id
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.request import Request, Settings
from stopreason.scripts.inputs import call_target, is_client_tool, sample_input, sample_value
from stopreason.scripts.parts import (
    Answer,
    Block,
    Call,
    Cited,
    Compaction,
    Fallback,
    Part,
    RedactedThinking,
    ServerCall,
    Structured,
    Text,
    Thinking,
)
from stopreason.scripts.turn import Turn


def forced_tool(settings: Settings) -> JSON | None:
    """The tool to call when the request leaves no other way to reply."""
    choice = settings.field("tool_choice", "type")
    if choice == "tool":
        return settings.tools_by_name.get(str(settings.field("tool_choice", "name")))
    if choice != "any" or not settings.tools:
        return None
    # Frameworks that force a call offer their way out last, or name it as such.
    clients = [tool for tool in settings.tools if is_client_tool(tool)] or settings.tools
    words = ("final", "finish", "answer", "submit", "done", "respond", "result", "output")
    return next((tool for word in words for tool in clients if word in str(tool.get("name")).lower()), clients[-1])


class Binder:
    """Binds one reply."""

    def __init__(self, request: Request, message_id: str, sent: Sent) -> None:
        self._request, self._settings, self._message_id = request, request.settings, message_id
        self._sent, self._waiting = sent, sent.waiting
        self._blocks: list[JSON] = []
        self._running_code: str | None = None
        self._calls = 0

    def bind(self, turn: Turn) -> list[JSON]:
        parts = turn.parts
        if self._waiting:
            self._resume(parts)
        for index, part in enumerate(parts):
            if isinstance(part, ServerCall):
                last = index == len(parts) - 1
                held = turn.cut_at is not None if last else _is_from_code(parts[index + 1])
                self._server_call(part, part.waiting or held)
            else:
                self._add(part)
        for call in waiting_server_calls(self._blocks):
            self._waiting[call["id"]] = self._waiting.get(call["id"], ServerCall())
            self._sent.undeclared_tool |= not is_declared(call, self._settings)
        return self._blocks

    def _resume(self, parts: tuple[Part, ...]) -> None:
        scripted = {part.block.get("tool_use_id") for part in parts if isinstance(part, Block)}
        for call in waiting_server_calls(_current_turn(self._request)):
            call_id = str(call.get("id"))
            if call.get("name") == "code_execution" and parts and _is_from_code(parts[0]):
                self._running_code = call_id
            elif call_id in self._waiting and call_id not in scripted:
                self._blocks.append(result_block(call, self._waiting[call_id], self._settings))

    def _add(self, part: Part) -> None:
        request, index = self._request, len(self._blocks)
        block: JSON
        match part:
            case Text(text):
                block = {"type": "text", "text": text}
            case Call():
                block = self._call(part)
            case Thinking(text):
                shown = "" if self._settings.field("thinking", "display") == "omitted" else text
                block = self._complete({"type": "thinking", "thinking": shown})
            case RedactedThinking():
                block = {"type": "redacted_thinking", "data": seals.redacted_data(request, self._message_id, index)}
            case Cited(text):
                block = {"citations": [self._citation(part)], "type": "text", "text": text}
            case Structured(value):
                value = sample_value(output_schema(self._settings) or {"type": "object"}) if value is None else value
                block = {"type": "text", "text": encode(value).decode()}
            case Answer(text):
                return self._answer(text)
            case Compaction(summary):
                block = {"type": "compaction", "content": summary}
                if summary is not None and self._settings.data.get("compaction"):
                    block["signature"] = seals.search_content(self._message_id)
            case Fallback(model, category):
                earlier = (block["to"] for block in reversed(self._blocks) if block["type"] == "fallback")
                block = {"type": "fallback", "from": next(earlier, {"model": self._settings.model.id})}
                block |= {"to": {"model": model}, "trigger": {"type": "refusal", "category": category}}
            case Block(given):
                block = self._complete(given)
            case ServerCall():
                return self._server_call(part, part.waiting)
        return self._blocks.append(block)

    def _answer(self, text: str) -> None:
        if (tool := forced_tool(self._settings)) is None:
            self._add(Structured() if output_schema(self._settings) else Text(text))
        elif is_client_tool(tool):
            self._add(Call(call_target(tool)[0]))
        else:
            self._add(ServerCall(tool.get("name")))
            self._add(Text(text))

    def _call(self, part: Call) -> JSON:
        tool, toolset = self._tool_named(part.name)
        arguments = part.input if part.input is not None else sample_input(tool, self._calls) if tool else {}
        self._calls += 1
        caller = self._code_caller(tool) if part.from_code else {"type": "direct"}
        block = {"type": "tool_use", "id": part.id or self._call_id(client=True), "name": part.name, "input": arguments}
        return block | ({"toolset_name": toolset} if toolset else {}) | {"caller": caller}

    def _tool_named(self, name: str) -> tuple[JSON | None, str | None]:
        if tool := self._request.tools_by_name().get(name):
            return tool, None
        for tool in self._settings.tools:
            if "name" not in tool and is_client_tool(tool):
                usual_name, toolset = call_target(tool)
                return tool if name == usual_name else None, toolset
        return None, None

    def _code_caller(self, tool: JSON | None) -> JSON:
        if self._running_code is None:
            self._server_call(ServerCall("code_execution"), waiting=True)
        old = "code_execution_20250825"
        return {"type": old if old in (tool or {}).get("allowed_callers", ()) else "code_execution_20260120"} | {
            "tool_id": self._running_code
        }

    def _server_call(self, part: ServerCall, waiting: bool) -> None:
        call = call_block(part, self._settings, self._call_id())
        self._blocks.append(call)
        if not waiting:
            self._blocks.append(result_block(call, part, self._settings))
            return
        self._waiting[call["id"]] = part
        if call["name"] == "code_execution":
            self._running_code = call["id"]

    def _complete(self, block: JSON) -> JSON:
        kind = block["type"]
        if kind == "thinking" and "signature" not in block:
            return block | {"signature": seals.thinking_signature(self._request, self._message_id, len(self._blocks))}
        if kind in ("tool_use", *SERVER_CALLS):
            prefix = {"server_tool_use": "srv", "mcp_tool_use": "mcp"}.get(kind, "")
            return {"type": kind, "id": prefix + self._call_id(), **block, "input": block.get("input", {})}
        return block

    def _call_id(self, client: bool = False) -> str:
        platform = self._message_id[3:].rpartition("_")[0] if client else ""  # such as "_bdrk"
        return make_id(f"toolu{platform}", f"{self._message_id}{len(self._blocks)}")

    def _citation(self, part: Cited) -> JSON:
        quote = part.quote or part.text
        if part.url is not None:
            found = {"type": "web_search_result_location", "cited_text": quote, "url": part.url, "title": None}
            return found | {"encrypted_index": seals.search_content(f"{self._message_id}{len(self._blocks)}")}
        blocks = (block for message in self._request.messages for block in message.blocks)
        documents = [block for block in blocks if block.get("type") == "document"]
        document = documents[part.document] if part.document < len(documents) else {}
        source = document.get("source") or {}
        citation = {"cited_text": quote, "document_index": part.document, "document_title": document.get("title")}
        if source.get("type") == "content":
            texts = [text_of([block]) for block in source.get("content") or ()]
            at = next((index for index, text in enumerate(texts) if quote in text), 0)
            return {"type": "content_block_location", **citation, "start_block_index": at, "end_block_index": at + 1}
        if source.get("type") in ("base64", "url", "file"):
            return {"type": "page_location", **citation, "start_page_number": 1, "end_page_number": 2}
        at = max(str(source.get("data", "")).find(quote), 0)
        return {"type": "char_location", **citation, "start_char_index": at, "end_char_index": at + len(quote)}


def _is_from_code(part: Part) -> bool:
    return isinstance(part, Call) and part.from_code


def _current_turn(request: Request) -> list[JSON]:
    """The assistant's blocks since the user last said anything but tool results."""
    blocks: list[JSON] = []
    for message in reversed(request.messages):
        if message.role == "user" and not message.results:
            break
        if message.role == "assistant":
            blocks += reversed(message.blocks)
    return blocks[::-1]
