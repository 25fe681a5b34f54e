"""A whole request as the rules read it. The API merges consecutive messages of one role into a turn."""

from collections.abc import Iterator
from functools import cached_property

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Message, Request
from stopreason.rules.options import Options


class Turn:
    __slots__ = ("blocks", "calls", "first", "index", "results", "role", "sent")

    def __init__(self, index: int, first: int, role: str) -> None:
        self.index, self.role = index, role
        self.first = first  # the index of its first message
        self.blocks: list[JSON] = []  # of a sound shape
        self.sent: list[JSON] = []  # the same blocks, of any shape
        self.calls: list[str] = []
        self.results: list[str] = []

    @property
    def path(self) -> str:
        return f"messages.{self.index}"


class Conversation:
    def __init__(self, request: Request, options: Options, features: int, stored: int, resumed: bool | None) -> None:
        self.request, self.messages, self.options = request, request.messages, options
        self.features, self.stored, self.resumed = features, stored, resumed
        self._places: list[tuple[int, int]] = []
        self._having: dict[int, list[tuple[int, int, str, JSON]]] = {}

    @cached_property
    def turns(self) -> list[Turn]:
        """Without directives, which may stand anywhere."""
        turns: list[Turn] = []
        turn = None
        for i, message in enumerate(self.messages):
            if message.role == "system" and is_directive(message):
                self._places.append((i, 0))
                continue
            if turn is None or turn.role != message.role:
                turn = Turn(len(turns), i, message.role)
                turns.append(turn)
            self._places.append((turn.index, len(turn.sent)))
            turn.blocks += blocks_of(message)
            turn.sent += message.blocks
            turn.calls += message.calls
            turn.results += message.results
        return turns

    def place(self, i: int, j: int = 0) -> tuple[int, int]:
        """The turn's index and the block's index in it, for block `j` of message `i`."""
        index, offset = self._places[i] if self.turns else (i, 0)
        return index, offset + j

    def path(self, i: int, j: int, below: str = "") -> str:
        return "messages.{}.content.{}".format(*self.place(i, j)) + below

    def having(self, feature: int) -> list[tuple[int, int, str, JSON]]:
        """Each block with this feature: its message's index, its own, the path down to it if nested, and itself."""
        if feature not in self._having:
            self._having[feature] = [
                (i, j, below, block)
                for i, message in enumerate(self.messages)
                if message.checked.features & feature
                for bits, j, below, block in message.checked.notable
                if bits & feature
            ]
        return self._having[feature]

    @cached_property
    def first_calls(self) -> dict[str, int]:
        """For each call's id, the index of the first turn that holds it."""
        return {id: turn.index for turn in reversed(self.turns) for id in turn.calls}

    def system_messages(self) -> Iterator[tuple[int, Message]]:
        return ((i, message) for i, message in enumerate(self.messages) if message.role == "system")

    @cached_property
    def added_tools(self) -> dict[str, JSON]:
        """Tools that system messages define, by name."""
        changes = (block for _, message in self.system_messages() for block in blocks_of(message))
        added = (block["tool"] for block in changes if block["type"] == "tool_addition")
        definitions = (tool["definition"] for tool in added if tool["type"] == "tool_definition")
        return {tool["name"]: tool for tool in definitions if type(tool.get("name")) is str}

    @cached_property
    def tools(self) -> dict[str, JSON]:
        return self.request.settings.tools_by_name | self.added_tools

    @property
    def resumes_by_token(self) -> bool:
        options = self.options
        return bool(options.part("resumption").get("token") or options.fields.get("fallback_credit_token"))


def blocks_of(message: Message) -> list[JSON]:
    blocks: list[JSON] | None = message.checked.blocks
    return message.blocks if blocks is None else blocks


def is_directive(message: Message) -> bool:
    """Whether a system message only changes settings."""
    return not message.blocks and message.data.get("output_config") is not None
