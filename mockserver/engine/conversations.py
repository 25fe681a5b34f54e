"""A script that runs once for each conversation."""

from collections import OrderedDict
from copy import copy

from msgspec import Struct

from stopreason.engine.player import ScriptPlayer
from stopreason.protocol.content import text_of
from stopreason.protocol.request import Message, Request
from stopreason.scripts.parts import Block, Call
from stopreason.scripts.script import Script
from stopreason.scripts.turn import Turn
from stopreason.transcript import Exchange, Transcript, Verdict

_MOST_REMEMBERED = 30_000


class _Attempts(Struct):
    """The failed attempts at one request, by conversations that cannot be told apart."""

    waiting: list[ScriptPlayer]  # where each stands that has not come back yet
    by_retry: dict[int, ScriptPlayer]  # where one stands after that many retries by the SDK
    counted: bool = False  # these clients say which of their requests are retries


class ConversationPlayer:
    """Finds where a request's conversation stands from the replies in its history.

    A call's id is issued once, so from its first call on a conversation has a player of its own. Until then, many may
    have the very same history: they stand at the same place, and each goes on from a copy of the player there.
    """

    def __init__(self, script: Script, transcript: Transcript) -> None:
        self._start, self._transcript = ScriptPlayer(script), transcript
        self._by_call: OrderedDict[str, ScriptPlayer] = OrderedDict()
        self._by_history: OrderedDict[int, ScriptPlayer] = OrderedDict()
        self._failed: OrderedDict[int, _Attempts] = OrderedDict()
        self._latest: tuple[Exchange, ScriptPlayer, list[int]] | None = None

    def turn_for(self, request: Request) -> Turn:
        if self._latest:
            self._file(*self._latest)
        exchange = self._transcript.exchanges[-1]
        player, trails = self._own_player(request.messages), []
        if player is None:
            trails = _trails(request.messages)
            player = copy(self._retrying(exchange, trails[-1]) or self._following(request.messages, trails))
        self._latest = exchange, player, trails
        return player.turn_for(request)

    def leftovers(self) -> list[Verdict]:
        """A load test ends with conversations under way, and that is no fault."""
        return []

    def _own_player(self, messages: list[Message]) -> ScriptPlayer | None:
        for message in reversed(messages):
            for call_id in message.calls:
                if player := self._by_call.get(call_id):
                    self._by_call.move_to_end(call_id)
                    return player
        return None

    def _following(self, messages: list[Message], trails: list[int]) -> ScriptPlayer:
        for index in range(len(messages) - 1, 0, -1):
            if messages[index].role == "assistant":
                for key in _keys(trails[index], messages[index - 1], text_of(messages[index].blocks)):
                    if player := self._by_history.get(key):
                        return player
        return self._start

    def _retrying(self, exchange: Exchange, trail: int) -> ScriptPlayer | None:
        attempts = self._failed.get(trail)
        if attempts is None:
            return None
        if exchange.retry:
            attempts.counted = True
            attempts.waiting.clear()
            return attempts.by_retry.get(exchange.retry)
        return attempts.waiting.pop() if attempts.waiting else None

    def _file(self, exchange: Exchange, player: ScriptPlayer, trails: list[int]) -> None:
        """Notes how the conversation of the request before will be known again, now that its reply is made."""
        turn, request, self._latest = exchange.turn, exchange.request, None
        if turn is None or request is None:
            return
        if exchange.message and (call_id := _issued_id(turn, exchange)):
            _remember(self._by_call, call_id, player)
        elif exchange.message and trails and request.messages:
            for key in _keys(trails[-1], request.messages[-1], text_of(exchange.content)):
                _remember(self._by_history, key, player)
        if trails and not (exchange.delivered and exchange.content):
            attempts = self._failed.get(trails[-1]) or _Attempts([], {})
            attempts.by_retry[min(exchange.retry, 100) + 1] = player
            if not attempts.counted and len(attempts.waiting) < _MOST_REMEMBERED:
                attempts.waiting.append(player)
            _remember(self._failed, trails[-1], attempts)


def _issued_id(turn: Turn, exchange: Exchange) -> str | None:
    """The id of a call in the reply, unless the script gives every conversation the same."""
    given = {part.id for part in turn.parts if isinstance(part, Call)}
    given |= {str(part.block.get("id")) for part in turn.parts if isinstance(part, Block)}
    ids = (str(block.get("id")) for block in exchange.content if block.get("type") == "tool_use")
    return None if turn.recorded else next((call_id for call_id in ids if call_id not in given), None)


def _trails(messages: list[Message]) -> list[int]:
    """A hash of the first n messages, for each n. Cache marks and the like move about, so only text counts."""
    trails = [0]
    for message in messages:
        trails.append(hash((trails[-1], text_of(message.blocks).strip())))
    return trails


def _keys(trail: int, question: Message, reply: str) -> tuple[int, ...]:
    """From the surest on: the later ones allow for an agent that drops old messages, or rewords replies."""
    return hash((trail, reply.strip())), hash((text_of(question.blocks).strip(), reply.strip())), trail


def _remember[K, V](table: OrderedDict[K, V], key: K, value: V) -> None:
    table[key] = value
    table.move_to_end(key)
    if len(table) > _MOST_REMEMBERED:
        table.popitem(last=False)
