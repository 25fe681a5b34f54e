"""One client's own fake on a shared server."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from stopreason.adapters.server.incoming import Incoming, forward
from stopreason.engine import Budget, Clock, Engine, ScriptPlayer
from stopreason.engine.pacing import Pace, Pacer
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.response import Response
from stopreason.scripts.script import Script
from stopreason.transcript import Exchange, Transcript
from stopreason.transcript.journal import Journal
lazy from stopreason.checks import check
lazy from stopreason.engine.conversations import ConversationPlayer
lazy from stopreason.engine.plausible import PlausiblePlayer

if TYPE_CHECKING:
    from stopreason.checks import Finding
    from stopreason.protocol.redaction import Redactor


class Recording(Struct, frozen=True):
    """A cassette, as far as this layer knows it."""

    prepare: Callable[[Engine], object]
    secrets: frozenset[str] = frozenset()


class Setup(Struct, frozen=True):
    source: Script | Recording | None = None  # None for the plausible model
    ignore: tuple[str, ...] = ()
    per_conversation: bool = False
    pace: Pace = Pace()

    def check(self) -> None:
        """Raises `ValueError`."""
        if self.per_conversation and isinstance(self.source, Recording):
            raise ValueError("only a script can run once per conversation, not a cassette")
        if isinstance(self.source, Script) and self.source.checks:
            check(Transcript(), self.source.checks)
        if isinstance(self.source, Script) and self.per_conversation and self.source.max_requests is not None:
            raise ValueError("max_requests counts all conversations together, so it cannot go with one run for each")


class Session:
    """Raises `ValueError` for a setup that cannot be served."""

    def __init__(self, name: str, setup: Setup) -> None:
        setup.check()
        self.name = name
        self.journal = Journal()
        self.engine = Engine(ignore=setup.ignore, clock=Clock(running=True), transcript=self.journal)
        self.used_at = time.monotonic()
        self.read: set[tuple[str, str]] = set()  # the kind and code of each finding that the client has seen
        self._loaded_at = 0
        self.load(setup)

    def load(self, setup: Setup) -> None:
        """Replaces what answers. The transcript goes on."""
        setup.check()
        engine, source = self.engine, setup.source
        if isinstance(source, Script):
            engine.waive(source.ignore)
        if self.journal.total > self._loaded_at:
            self.end()
        self.setup, self._loaded_at = setup, self.journal.total
        engine.player, engine.overrule, engine.budget = ScriptPlayer(), None, Budget(guard=False)
        if source is None:
            engine.player = PlausiblePlayer()
        elif isinstance(source, Recording):
            source.prepare(engine)
        elif setup.per_conversation:
            engine.player = ConversationPlayer(source, self.journal)
        else:
            engine.player, engine.budget = ScriptPlayer(source), Budget(source.max_requests, guard=False)
        self._pacer = None if setup.pace == Pace() else Pacer(engine.player, setup.pace, engine.clock)
        engine.player = self._pacer or engine.player

    def answer(self, request: Incoming, prefix: str) -> tuple[Response, Exchange | None]:
        """There is no exchange for a batch, or for a request that the transcript leaves out."""
        journal = self.journal
        before = journal.total
        response = forward(self.engine, request, prefix)
        exchange = journal.exchanges[-1] if journal.total != before else None
        # A fault that comes again is news again.
        if response.status == 500 or (exchange and (exchange.violation or exchange.verdicts)):
            self.read.clear()
        if exchange is None or exchange.endpoint == "batch":
            return response, None
        if self._pacer:
            self._pacer.pace(exchange, response)
        return response, exchange

    def findings(self, ended: bool = True) -> list[Finding]:
        """Until the client's run has `ended`, a call that has no result yet is not abandoned."""
        transcript, source = self.journal.snapshot(), self.setup.source
        # The further checks follow a conversation from end to end, so they cannot judge what is left of one.
        whole = len(transcript.exchanges) == self.journal.total and not self.setup.per_conversation
        return check(transcript, source.checks if whole and isinstance(source, Script) else (), ended)

    def end(self) -> None:
        """Notes the turns that were never used. After any other fault some are bound to be, which is no news."""
        leftovers = self.engine.player.leftovers()
        if leftovers and not self.findings():
            self.journal.verdicts += leftovers

    def transcript_json(self, redactor: Redactor) -> JSON:
        transcript = self.journal.snapshot()
        exchanges = [
            {
                "number": exchange.number,
                "endpoint": exchange.endpoint,
                "status": exchange.status,
                "streamed": exchange.streamed,
                "reply": exchange.message,
                "error": exchange.error,
                "fault": exchange.fault,
                "rule": exchange.violation and exchange.violation.rule,
            }
            for exchange in transcript.exchanges
        ]
        fields = ("id", "name", "input", "result", "is_error")
        calls = [{name: getattr(call, name) for name in fields} for call in transcript.calls]
        usage = transcript.usage
        return {
            "requests": _redacted_requests(transcript.requests, redactor),
            "calls": redactor.value(calls),
            "exchanges": redactor.value(exchanges),
            "usage": {name: usage[name] for name in usage.__struct_fields__},
            "cost": transcript.cost,
            "dropped": self.journal.total - len(exchanges),
        }


def _redacted_requests(requests: list[JSON], redactor: Redactor) -> list[JSON]:
    """Requests share the messages that they repeat, so each of those is redacted once."""
    histories = [request["messages"] for request in requests if type(request.get("messages")) is list]
    distinct = {id(message): message for history in histories for message in history}
    clean = {key: redactor.value(message) for key, message in distinct.items()}
    return [
        redactor.value(request | {"messages": []}) | {"messages": [clean[id(each)] for each in request["messages"]]}
        if type(request.get("messages")) is list
        else redactor.value(request)
        for request in requests
    ]
