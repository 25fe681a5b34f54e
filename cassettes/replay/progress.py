"""How far a run has got in a recording: in order within a conversation, in any order between them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from stopreason.cassettes.replay.comparison import Comparison, Difference
from stopreason.cassettes.replay.conversations import Entry, place_of
from stopreason.cassettes.replay.judging import is_routine
from stopreason.protocol.content import text_of
from stopreason.protocol.request import Message, Request
from stopreason.scripts.view import last_turn


class Progress:
    def __init__(self, entries: list[Entry], comparison: Comparison) -> None:
        self._comparison = comparison
        self.unplayed = dict.fromkeys(entries)
        self._played: dict[Hashable, Entry] = {}  # the latest at each place
        self.at_place: dict[Hashable, list[Entry]] = defaultdict(list)
        for entry in entries:
            self.at_place[entry.place].append(entry)

    def match(self, request: Request) -> Entry | None:
        """The first exchange that is due and was recorded for this request."""
        likely = (entry for entry in self.at_place.get(place_of(request.messages), ()) if self.is_due(entry))
        for entries in (likely, self.due()):
            for entry in entries:
                if not self.difference(entry, request) and (_is_threaded(request) or not is_routine(entry.recorded)):
                    return entry
        return None

    def due(self) -> Iterator[Entry]:
        return filter(self.is_due, self.unplayed)

    def is_due(self, entry: Entry) -> bool:
        parent = entry.parent
        return entry in self.unplayed and (not parent or parent.place in self._played or not parent.seen.message)

    def mark_played(self, entry: Entry) -> None:
        del self.unplayed[entry]
        self._played[entry.place] = entry

    def difference(self, entry: Entry, request: Request) -> Difference | None:
        if (recorded := entry.seen.request) is None:
            return None
        rebuilt = not entry.recorded.exact_request
        return self._comparison.difference(recorded, request, rebuilt=rebuilt, threaded=_is_threaded(recorded))

    def failed_attempt(self, request: Request) -> Entry | None:
        """Clients differ in how often they try again, so a recorded failure is given to every attempt."""
        entry = self._played.get(place_of(request.messages))
        has_failed = entry and (entry.seen.error or entry.seen.fault) and not entry.is_broken
        return entry if entry and has_failed and not self.difference(entry, request) else None


def follows(request: Request, parent: Entry) -> bool:
    """Whether a request can be the next after this exchange, however much of the history it has kept."""
    if answered_calls(request) & parent.calls.keys() or _opening(request.messages) == _opening(parent.messages):
        return True
    # A trimmed history begins elsewhere, but it still has the parent's last message or its reply.
    ending = {text_of(parent.seen.content), *(text_of(message.blocks) for message in parent.messages[-1:])} - {""}
    return any(text_of(message.blocks) in ending for message in request.messages[-3:-1])


def answered_calls(request: Request) -> set[str]:
    """Those that its last turn has results for."""
    return {str(block.get("tool_use_id")) for block in last_turn(request) if block.get("type") == "tool_result"}


def _opening(messages: list[Message]) -> str:
    return text_of(messages[0].blocks) if messages else ""


def _is_threaded(request: Request) -> bool:
    return bool(request.settings.data.get("thread"))
