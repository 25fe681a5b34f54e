"""Which exchange of a recording follows from which."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from stopreason import transcript as core
from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.replay.transcripts import transcript_of
from stopreason.protocol.content import text_of
from stopreason.protocol.request import Message


@dataclass(eq=False, slots=True)
class Entry:
    """A recorded exchange, both as the file has it and as the checks see it."""

    recorded: Exchange
    seen: core.Exchange
    place: Hashable  # equal for requests at the same point of like conversations
    parent: Entry | None  # the exchange whose reply this request builds on
    conversation: int  # the number of its first exchange

    @property
    def number(self) -> int:
        return self.seen.number

    @property
    def messages(self) -> list[Message]:
        return self.seen.request.messages if self.seen.request else []

    @property
    def calls(self) -> dict[str, str]:
        """The names of the client tools that its reply calls, by the id of the call."""
        blocks = (block for block in self.seen.content if block.get("type") == "tool_use")
        return {str(block.get("id")): str(block.get("name")) for block in blocks}

    @property
    def is_broken(self) -> bool:
        """Whether sending this request again fails a test. Other recorded refusals are there to be replayed."""
        violation = self.seen.violation
        return violation is not None and (violation.kind == "pairing" or self.recorded.error is None)


def place_of(messages: list[Message], length: int | None = None) -> Hashable:
    """Tells histories apart in constant time, whatever their spelling. Equal places prove nothing."""
    length = len(messages) if length is None else length
    if not length:
        return ()
    return length, text_of(messages[0].blocks), _gist(messages[length - 1])


def _gist(message: Message) -> Hashable:
    return frozenset(message.results) or text_of(message.blocks)


def entries_of(cassette: Cassette, ignore: Iterable[str] = ()) -> list[Entry]:
    entries: list[Entry] = []
    known = Lineage()
    # Replay is exempt from retirement: the model was there when the request was made.
    for recorded, seen in zip(
        cassette.exchanges, transcript_of(cassette, ["model-retired", *ignore]).exchanges, strict=True
    ):
        messages = seen.request.messages if seen.request else []
        place = place_of(messages)
        parent = known.parent_of(messages)
        # A retry belongs with the attempt before it.
        twin = known.at_place.get(place) if messages else entries[-1] if entries else None
        retried = twin if twin and (not messages or twin.seen.stop_reason not in ("end_turn", "tool_use")) else None
        earlier = parent or retried
        entry = Entry(recorded, seen, place, parent, earlier.conversation if earlier else seen.number)
        known.add(entry)
        entries.append(entry)
    return entries


class Lineage:
    """Finds the exchange whose reply a history ends on."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.at_place: dict[Hashable, Entry] = {}
        self._made_call: dict[str, Entry] = {}
        self._said: dict[Hashable, Entry] = {}  # by the last message of the request, and the text of the reply
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self.at_place[entry.place] = entry
        self._made_call.update(dict.fromkeys(entry.calls, entry))
        if entry.messages and not entry.calls and (text := text_of(entry.seen.content)):
            self._said[_gist(entry.messages[-1]), text] = entry

    def parent_of(self, messages: list[Message]) -> Entry | None:
        end = len(messages)
        while end and messages[end - 1].role != "assistant":
            end -= 1
        # By its calls, a reply is known even in a history that was trimmed.
        for message in reversed(messages[max(end - 1, 0) :]):
            for call in message.calls or message.results:
                if call in self._made_call:
                    return self._made_call[call]
        while end and messages[end - 1].role == "assistant":
            end -= 1
            if end and (parent := self.at_place.get(place_of(messages, end))):
                return parent
            if end and (parent := self._said.get((_gist(messages[end - 1]), text_of(messages[end].blocks)))):
                return parent
        return None
