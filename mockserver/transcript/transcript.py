"""Everything that passed between an agent and the fake."""

from collections.abc import Iterator, MutableSequence
from typing import Any

from msgspec import Struct

from stopreason.protocol.jsontext import JSON, decode, plain
from stopreason.protocol.models import find_model
from stopreason.protocol.request import Message
from stopreason.scripts.parts import Call
from stopreason.scripts.turn import Turn
from stopreason.transcript.calls import ToolCall, tool_calls
from stopreason.transcript.diffs import diff
from stopreason.transcript.exchange import Exchange, Verdict
from stopreason.usage import cost


class Usage(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens

    def __getitem__(self, name: str) -> int:
        count: int = getattr(self, name)
        return count


class Transcript:
    def __init__(self, exchanges: MutableSequence[Exchange] | None = None) -> None:
        self.exchanges: MutableSequence[Exchange] = [] if exchanges is None else exchanges
        self.verdicts: list[Verdict] = []  # those that belong to no one exchange
        self._bodies: dict[int, JSON] = {}
        self._copies: dict[Message, Any] = {}

    def add(self, exchange: Exchange) -> None:
        """Called when the request arrives; the engine fills in the rest."""
        self.exchanges.append(exchange)

    @property
    def requests(self) -> list[JSON]:
        """The bodies of the Messages requests as sent, refused ones included. They share their repeated messages."""
        return [self._body(exchange) for exchange in self._messages_exchanges() if exchange.sent]

    @property
    def replies(self) -> list[JSON]:
        return [plain(message) for message in self._replies()]

    @property
    def calls(self) -> list[ToolCall]:
        return tool_calls(self._messages_exchanges())

    @property
    def usage(self) -> Usage:
        counts = [message.get("usage") or {} for message in self._replies()]
        return Usage(*(sum(usage.get(name) or 0 for usage in counts) for name in Usage.__struct_fields__))

    @property
    def cost(self) -> float:
        """In US dollars, at list prices."""
        return sum(map(cost_of, self._replies()), 0.0)

    @property
    def cache_misses(self) -> list[str]:
        return [exchange.cache_miss for exchange in self._messages_exchanges() if exchange.cache_miss]

    def assert_calls(self, *expected: str | tuple[Any, ...] | Turn) -> None:
        """The calls made, in order. Each is a name, `(name, input)`, `(name, input, result)` or a turn with calls."""
        __tracebackhide__ = True
        wanted = [each for entry in expected for each in _expected_calls(entry)]
        made = [(call.name, call.input, call.result) for call in self.calls]
        actual = [call[: len(wanted[index]) if index < len(wanted) else None] for index, call in enumerate(made)]
        if actual != wanted:
            raise AssertionError(f"the tool calls differ (- expected, + actual):\n{diff(wanted, actual)}")

    def assert_results(self, *expected: Any) -> None:
        """The results that the agent returned, in the order of the calls."""
        __tracebackhide__ = True
        actual = [call.result for call in self.calls]
        if actual != list(expected):
            raise AssertionError(f"the tool results differ (- expected, + actual):\n{diff(list(expected), actual)}")

    def assert_cached(self) -> None:
        """The loop uses the prompt cache, and no request missed what an earlier one wrote."""
        __tracebackhide__ = True
        if misses := self.cache_misses:
            raise AssertionError("\n".join(misses))
        usage = self.usage
        if not usage.cache_creation_input_tokens + usage.cache_read_input_tokens:
            notes = (exchange.cache_note for exchange in self._messages_exchanges() if exchange.cache_note)
            raise AssertionError(f"nothing was cached: {next(notes, 'no request has a cache_control marker')}")
        writes = sum(
            bool((message.get("usage") or {}).get("cache_creation_input_tokens")) for message in self._replies()
        )
        if writes > 1 and not usage.cache_read_input_tokens:
            raise AssertionError(f"{writes} requests wrote to the cache and none read from it: each has another prefix")

    def assert_within(self, tokens: int | None = None, cost: float | None = None, requests: int | None = None) -> None:
        """A budget for the whole run: tokens of every kind, dollars, requests."""
        __tracebackhide__ = True
        if tokens is None and cost is None and requests is None:
            raise TypeError("assert_within needs a budget: tokens=, cost= or requests=")
        count = sum(1 for _ in self._messages_exchanges())
        spent = [
            (self.usage.total, tokens, "{:,} tokens"),
            (self.cost, cost, "${:.6g}"),
            (count, requests, "{} requests"),
        ]
        over = [
            f"the run took {unit.format(used)}, over its budget of {unit.format(budget)}"
            for used, budget, unit in spent
            if budget is not None and used > budget
        ]
        if over:
            raise AssertionError("\n".join(over))

    def _messages_exchanges(self) -> Iterator[Exchange]:
        return (exchange for exchange in list(self.exchanges) if exchange.endpoint in ("messages", "batch"))

    def _replies(self) -> Iterator[JSON]:
        return (exchange.message for exchange in self._messages_exchanges() if exchange.message)

    def _body(self, exchange: Exchange) -> JSON:
        # Tests get copies, since the parsed parts are shared with every other fake in the process.
        body = self._bodies.get(exchange.number)
        if body is None:
            assert exchange.sent
            body = self._bodies[exchange.number] = decode(exchange.sent.settings.raw)
            if messages := exchange.sent.messages:
                self._copies.update({message: decode(message.raw) for message in set(messages) - self._copies.keys()})
                body["messages"] = list(map(self._copies.__getitem__, messages))
        return body


def _expected_calls(entry: str | tuple[Any, ...] | Turn) -> list[tuple[Any, ...]]:
    if not isinstance(entry, Turn):
        return [(entry,) if isinstance(entry, str) else tuple(entry)]
    calls = [part for part in entry.parts if isinstance(part, Call)]
    return [(call.name,) if call.input is None else (call.name, call.input) for call in calls]


def cost_of(message: JSON) -> float:
    return cost(find_model(str(message.get("model"))), message.get("usage") or {})
