"""Tokens of one text, block or tool definition: a weighted sum of things that are quick to count."""

import re
import string
from pathlib import Path
from typing import Any

import msgspec

from stopreason.protocol.content import CALLS
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.models import Model
from stopreason.usage.media import image_tokens, pdf_tokens


class Weights(msgspec.Struct, frozen=True):
    """Tokens for one of each. `benchmarks/fit_tokens.py` fits them and writes `weights.json`."""

    byte: float
    run: float  # of letters, capitals, digits, punctuation or line breaks
    symbol: float  # a digit or a punctuation mark
    inner_capital: float  # a capital after a letter, as in camelCase and base64
    request: float
    message: float
    tool: float
    schema_key: float
    call: float
    argument: float
    result: float
    tool_turn: float  # a message that holds results, however many
    thinking_prompt: float
    adaptive_prompt: float
    format_prompt: float
    encrypted_byte: float  # of a search result
    signature_byte: float  # of thinking whose text is not shown
    reply: float
    reply_call: float


class Tokenizer(msgspec.Struct, frozen=True):
    name: str
    scale: float  # for prompts of Anthropic's own, whose sizes below are for the older tokenizer
    image_limits: tuple[int, int]  # longest edge in pixels, most tokens


OLDER = Tokenizer("before 4.7", 1, (1568, 1568))
NEWER = Tokenizer("from 4.7", 1.4, (2576, 4784))
WEIGHTS_FILE = Path(__file__).with_name("weights.json")

THINKING_BLOCKS = ("thinking", "redacted_thinking")

# By type without its date. Bash and the editor are from Anthropic's price list, the others from recordings.
_DEFINED_TOOLS = {
    "advisor": 540,
    "bash": 245,
    "code_execution": 1770,
    "computer": 1300,
    "memory": 1065,
    "text_editor": 700,
    "tool_search_tool_bm25": 180,
    "tool_search_tool_regex": 200,
    "web_fetch": 520,
    "web_search": 1700,
}
_OTHER_DEFINED_TOOL = 300
_DATE_SUFFIX = re.compile(r"_\d{8}\Z")
_DOCUMENT_FRAME = 35
_IMAGE_FRAME = 4
_NOT_SHOWN = frozenset({"type", "cache_control", "id", "tool_use_id", "signature", "caller", "citations"})

# For each byte of a character after its first. Not fitted: the recordings hold too little that is not English.
_WIDE_BYTE = 0.4
# A bit for each kind of character. Only letters and capitals are neighbours, which `_utf8` relies on.
_KINDS = {0: string.ascii_letters, 1: string.ascii_uppercase, 3: string.digits, 5: string.punctuation, 7: "\n"}
_KIND_BITS = bytes(sum(1 << bit for bit, kind in _KINDS.items() if chr(byte) in kind) for byte in range(256))
_SYMBOLS = (string.digits + string.punctuation).encode()
_SAMPLES, _SAMPLE_BYTES = 64, 251


def tokenizer_of(model: Model) -> Tokenizer:
    return NEWER if model.version >= 4.7 else OLDER


def defined_kind(tool: JSON) -> str | None:
    """`web_search` for a tool of type `web_search_20250305`, and None for a custom tool."""
    kind = tool.get("type")
    return _DATE_SUFFIX.sub("", kind) if type(kind) is str and kind != "custom" else None


class Estimator:
    """Values may have any shape. Results are not rounded."""

    def __init__(self, tokenizer: Tokenizer, weights: Weights) -> None:
        self.tokenizer, self.weights = tokenizer, weights

    def text(self, text: str) -> float:
        raw = text.encode(errors="replace")
        return self._utf8(raw) + _WIDE_BYTE * (len(raw) - len(text))

    def _utf8(self, raw: bytes) -> float:
        size = len(raw)
        if size > _SAMPLES * _SAMPLE_BYTES:
            starts = (size * index // _SAMPLES for index in range(_SAMPLES))
            sample = b"".join([raw[start : start + _SAMPLE_BYTES] for start in starts])
            return self._utf8(sample) * size / len(sample)
        # As one integer, each byte is compared with the one before it in a few passes of C.
        kinds = int.from_bytes(raw.translate(_KIND_BITS))
        runs = (kinds & (kinds ^ kinds >> 8)).bit_count()
        inner_capitals = (kinds & kinds >> 7).bit_count()
        symbols = size - len(raw.translate(None, _SYMBOLS))
        weights = self.weights
        return (
            weights.byte * size + weights.run * runs + weights.symbol * symbols + weights.inner_capital * inner_capitals
        )

    def schema(self, value: Any) -> float:
        raw = encode(value)
        return self.text(raw.decode()) + self.weights.schema_key * raw.count(b'":')

    def tool(self, tool: JSON) -> float:
        if kind := defined_kind(tool):
            return _DEFINED_TOOLS.get(kind, _OTHER_DEFINED_TOOL) * self.tokenizer.scale
        shown = [tool[key] for key in ("name", "description", "input_schema", "input_examples") if tool.get(key)]
        return self.weights.tool + self.schema(shown)

    def call(self, block: JSON) -> float:
        """The name and input of a call, without its frame."""
        arguments = block.get("input")
        total = self.content(block.get("name"))
        for name, value in arguments.items() if type(arguments) is dict else [("", arguments)]:
            shown = value if type(value) is str else encode(value).decode()
            total += self.weights.argument + self.text(f"{name} {shown}")
        return total

    def content(self, value: Any) -> float:
        """A string, a block or a list of blocks, as part of a prompt."""
        if type(value) is str:
            return self.text(value)
        if type(value) is list:
            return sum(map(self.content, value))
        return self.block(value) if type(value) is dict else 0

    def block(self, block: JSON) -> float:
        kind = block.get("type")
        if kind == "text":
            return self.text(text) if type(text := block.get("text")) is str else 0
        if kind in CALLS:
            return self.weights.call + self.call(block)
        if kind == "tool_result":
            return self.weights.result + self.content(block.get("content"))
        if kind in THINKING_BLOCKS:
            sealed = _length(block.get("data") or block.get("signature"))
            return self.content(block.get("thinking")) or self.weights.signature_byte * sealed
        if kind == "image":
            return _IMAGE_FRAME + image_tokens(_source(block).get("data"), *self.tokenizer.image_limits)
        if kind == "document":
            return self._document(block)
        if kind == "compaction":
            return self.content(block.get("content"))
        return sum(
            self.weights.encrypted_byte * _length(value) if key.startswith("encrypted_") else self.content(value)
            for key, value in block.items()
            if key not in _NOT_SHOWN
        )

    def _document(self, block: JSON) -> float:
        source = _source(block)
        labels = self.content([block.get("title"), block.get("context")])
        if source.get("type") in ("text", "content"):
            return _DOCUMENT_FRAME + labels + self.content(source.get("data") or source.get("content"))
        return labels + pdf_tokens(source.get("data"))


def _length(value: Any) -> int:
    return len(value) if type(value) is str else 0


def _source(block: JSON) -> JSON:
    source = block.get("source")
    return source if type(source) is dict else {}
