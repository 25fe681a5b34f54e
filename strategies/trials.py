"""One run of the agent against one plan or script."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from stopreason.checks.replies import conversation_of
from stopreason.fake import FakeClaude
from stopreason.scripts.script import Script
from stopreason.scripts.turn import Turn
from stopreason.strategies.agents import Agent, Outcome
from stopreason.strategies.plan import FuzzPlayer, Offers, Plan, Played, ToolFault
from stopreason.strategies.spies import ToolRun, watching
from stopreason.transcript import Exchange, Transcript


@dataclass(frozen=True)
class Trial:
    transcript: Transcript
    outcome: Outcome
    played: list[Played]  # the opening included
    tail_start: int | None
    real: bool  # the API could have sent every reply
    ran_away: bool
    fault: ToolFault | None
    tool_runs: list[ToolRun]

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return conversation_of(self.transcript)

    def replies(self) -> Iterable[tuple[Exchange, Played]]:
        answered = (exchange for exchange in self.transcript.exchanges if exchange.turn is not None)
        return zip(answered, self.played, strict=False)

    def turns_before(self, number: int | None) -> list[Turn]:
        """Those that were played before the exchange with this number; by default, all."""
        return [played.turn for exchange, played in self.replies() if number is None or exchange.number < number]


class Bench:
    """Runs trials, and counts them. Every trial starts with the `opening` turns."""

    def __init__(
        self,
        agent: Agent,
        offers: Offers,
        *,
        max_requests: int,
        ignore: Iterable[str] = (),
        hosts: Sequence[str] = (),
        opening: Sequence[Turn] = (),
    ) -> None:
        self.agent, self.offers, self.max_requests, self.opening = agent, offers, max_requests, tuple(opening)
        self.ignore = list(ignore)
        self.trusting = False  # the turns are the user's, or come from a recording
        self.runs = self.requests = 0
        self.after_each: list[Callable[[Trial], None]] = []
        self.hosts = hosts

    def run(self, source: Plan | Script, fault: ToolFault | None = None) -> Trial:
        fault = source.fault if isinstance(source, Plan) else fault
        player = FuzzPlayer(self.offers, self.opening, source)
        fake = FakeClaude(player=player, max_requests=self.max_requests, ignore=self.ignore, hosts=self.hosts)
        transcript = player.transcript = fake.transcript
        fake.open()
        try:
            with watching(transcript, fault) as tool_runs:
                outcome = self.agent.run(fake)
        finally:
            fake.close()
        objected = any(verdict.kind == "script" for exchange in transcript.exchanges for verdict in exchange.verdicts)
        real, ran_away = self.trusting or (player.real and not objected), fake.engine.budget.over > 0
        trial = Trial(transcript, outcome, player.played, player.tail_start, real, ran_away, fault, tool_runs)
        self.runs += 1
        self.requests += len(trial.exchanges)
        for observe in self.after_each:
            observe(trial)
        return trial

    def script(self, turns: Sequence[Turn]) -> Script:
        """From turns that include the opening."""
        return Script(turns[len(self.opening) :], then=self.offers.limits.closing)
