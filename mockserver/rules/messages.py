"""What can be worked out from one message alone. It is kept in `Message.checked`."""

from collections.abc import Iterator

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Message
from stopreason.rules import features as f
from stopreason.rules.options import UNREADABLE, lifetime
from stopreason.rules.problems import found_of
from stopreason.rules.request_shape import BLOCK, MESSAGE, SYSTEM_MESSAGE
from stopreason.rules.table import BLOCK_CHECKS, ROLES, RULES, Hit, Rule

# A rule, its hit, the block's index, and the path from that block down to a nested one.
Fault = tuple[Rule, Hit, int, str]
# A block's features, its index, the path down to it if it is nested, and the block.
Notable = tuple[int, int, str, JSON]

_FEATURES = {
    **{kind: f.SERVER_TOOLS for kind in BLOCK.members if kind.endswith(("_tool_use", "_tool_result"))},
    "thinking": f.THINKING,
    "redacted_thinking": f.THINKING,
    "compaction": f.COMPACTION,
    "image": f.MEDIA,
    "document": f.MEDIA | f.CITABLE,
    "search_result": f.CITABLE,
    "tool_reference": f.TOOL_REFERENCE,
}


class Checked:
    __slots__ = ("blocks", "faults", "features", "notable")

    def __init__(self, blocks: list[JSON] | None) -> None:
        self.blocks = blocks  # with unreadable ones replaced; None for a message of plain text
        self.features = 0
        self.faults: list[Fault] = []
        self.notable: list[Notable] = []


_PLAIN = Checked(None)


def check_message(message: Message) -> Checked:
    data, role = message.data, message.role
    if role in ("user", "assistant") and len(data) == 2:
        content = data.get("content")
        if type(content) is str and content and not content.isspace():
            message.checked = _PLAIN
            return _PLAIN
    checked = Checked(message.blocks)
    blocks = _readable_blocks(message, checked)
    blank = True
    for j, block in enumerate(blocks):
        kind = block["type"]
        blank = blank and kind == "text" and not block["text"].strip()
        _check_block(checked, role, j, "", block)
        if type(block.get("content")) is list or kind == "document":
            for below, inner in _nested(block):
                _check_block(checked, role, j, below, inner)
    if role not in ROLES and type(data) is dict and type(data.get("role")) is str:
        checked.faults.append((RULES["role-unknown"], {"path": "", "role": role}, 0, ""))
    if message.calls or message.results:
        checked.features |= f.CLIENT_TOOLS if _is_orderly(message) else f.CLIENT_TOOLS | f.OUT_OF_STEP
    if checked.features & f.THINKING and sum(bool(each[0] & f.THINKING) for each in checked.notable) > 1:
        checked.features |= f.MANY_THOUGHTS
    if blank or role == "system" or checked.faults:
        checked.features |= f.BLANK * blank | f.SYSTEM_ROLE * (role == "system") | f.FAULT * bool(checked.faults)
    message.checked = checked
    return checked


def _readable_blocks(message: Message, checked: Checked) -> list[JSON]:
    problems = (SYSTEM_MESSAGE if message.role == "system" else MESSAGE).check(message.data)
    if not problems:
        return message.blocks
    blocks = checked.blocks = list(message.blocks)
    for problem in problems:
        if found := found_of(problem, "{message}."):
            checked.faults.append((*found, 0, ""))
        match problem.path:
            case ("content", int(j), *_) if problem.unreadable:
                blocks[j] = UNREADABLE
            case ("content",) | () if problem.unreadable:
                blocks.append(UNREADABLE)  # so that the message is not also called empty
    return blocks


def _check_block(checked: Checked, role: str, j: int, below: str, block: JSON) -> None:
    kind = block["type"]
    for rule, check in BLOCK_CHECKS.get((role, kind), ()):
        for hit in check(block, below):
            checked.faults.append((rule, hit, j, below))
    bits = _FEATURES.get(kind, 0)
    if block.get("cache_control") and not bits & f.THINKING and _is_marker(block["cache_control"]):
        bits |= f.CACHE | f.CACHE_HOUR * (lifetime(block) == "1h")
    if kind == "tool_use":
        if block.get("toolset_name"):
            bits |= f.TOOLSET
        if (caller := block.get("caller")) and caller.get("type") != "direct":
            bits |= f.PROGRAMMATIC
    elif kind == "tool_result" and block.get("status") == "running":
        bits |= f.RUNNING
    if bits:
        checked.features |= bits
        checked.notable.append((bits, j, below, block))


def _is_marker(value: object) -> bool:
    """A block that cannot have a marker may still have the key, with any value."""
    return type(value) is dict and type(value.get("ttl") or "") is str


def _nested(block: JSON, above: str = "") -> Iterator[tuple[str, JSON]]:
    kind = block["type"]
    if kind in ("tool_result", "search_result"):
        steps, content = f"{kind}.content", block.get("content")
    elif kind == "document" and block["source"]["type"] == "content":
        steps, content = "document.source.content.content", block["source"]["content"]
    else:
        return
    for k, inner in enumerate(content if type(content) is list else ()):
        yield f"{above}.{steps}.{k}", inner
        yield from _nested(inner, f"{above}.{steps}.{k}")


def _is_orderly(message: Message) -> bool:
    """Whether its ids are distinct and in the right role, and its results come first."""
    ids = message.calls or message.results
    if len(ids) > 1 and len(set(ids)) < len(ids):
        return False
    if message.role == "assistant":
        return not message.results
    for block in message.blocks[: len(ids)]:
        if block.get("type") != "tool_result":
            return False
    return message.role == "user" and not message.calls
