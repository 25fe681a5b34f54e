"""A reply being put together, and the ways in which it is cut short."""

from typing import Any

from msgspec import Struct

from stopreason.protocol.content import CALLS, input_json
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.models import Model
from stopreason.protocol.sse import partial_input
from stopreason.scripts.turn import MIDWAY
from stopreason.usage import block_tokens, fit


class Draft(Struct):
    content: list[JSON]
    stop: str
    stop_sequence: str | None = None
    unfinished: bool = False  # the last block was cut
    partial_json: str | None = None  # what was produced of it, if it is a call
    server_work: bool = False  # it may need a container, or more in its usage
    replayed: int = 0  # how many characters of the first block an earlier reply has shown

    def cut_last_block(self, at: int) -> None:
        if not self.content:
            return
        block = self.content[-1]
        whole = payload(block)
        if whole is None:
            return
        is_call = block["type"] in CALLS
        if at == MIDWAY:
            at = _inside_first_value(block["input"]) if is_call else (len(whole) + 1) // 2
        elif at >= len(whole) and (whole or at):
            return
        self.unfinished = True
        if is_call:
            self.partial_json = whole[:at]
            self.content[-1] = block | {"input": partial_input(whole[:at])}
        elif at or block["type"] == "thinking":
            self.content[-1] = block | {block["type"]: whole[:at]}
        else:
            self.content.pop()
            self.unfinished = False

    def stop_at_sequence(self, sequences: list[str]) -> None:
        for index, block in enumerate(self.content):
            text = block.get("text") if block["type"] == "text" else None
            # Generation ends at the sequence that is complete first.
            if found := [(text.find(stop) + len(stop), stop) for stop in sequences if text and stop in text]:
                end, sequence = min(found)
                self._end_with(index, end - len(sequence), "stop_sequence")
                self.stop_sequence, self.unfinished = sequence, False
                return

    def stop_at_tokens(self, budget: int, model: Model) -> None:
        if budget <= 0:
            self._end_with(-1, 0, "max_tokens")
        for index, block in enumerate(self.content):
            tokens = block_tokens(block, model)
            if tokens > budget or index == len(self.content) - 1:
                whole = payload(block) or ""
                # Whatever the block spends outside its text, such as a call's name, comes first.
                kept = min(fit(whole, budget, model), len(whole) * budget // max(tokens, 1), max(len(whole) - 1, 0))
                self._end_with(index, kept, "max_tokens")
                return
            budget -= tokens

    def _end_with(self, index: int, characters: int, stop: str) -> None:
        del self.content[index + 1 :]
        self.stop, self.stop_sequence, self.unfinished, self.partial_json = stop, None, False, None
        self.cut_last_block(characters)


def payload(block: JSON) -> str | None:
    """The text that is streamed in deltas, or None for a block that arrives whole."""
    if block["type"] in CALLS:
        return input_json(block)
    text = block.get(block["type"]) if block["type"] in ("text", "thinking") else None
    return text if isinstance(text, str) else None


def _inside_first_value(arguments: Any) -> int:
    """A cut there leaves `input: {}`, as in the recorded unstreamed reply."""
    if not isinstance(arguments, dict) or not arguments:
        return 0
    key, value = next(iter(arguments.items()))
    opening = len(f"{{{encode(key).decode()}: ")
    return opening + (len(encode(value).decode()) // 2 if isinstance(value, str) else 0)
