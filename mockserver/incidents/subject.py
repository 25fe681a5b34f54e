"""The code under test, made to answer a list of prompts from a fresh start."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from stopreason.cassettes.replay import RecordedTools
from stopreason.fake import FakeClaude
from stopreason.scripts.builders import answer
from stopreason.strategies import conversation
from stopreason.strategies.agents import Agent, Command, Function, Outcome
from stopreason.transcript import Transcript

Send = Callable[[str], Any]
Tools = Callable[[], RecordedTools]


class IncidentError(Exception):
    """The incident cannot be replayed, shrunk or fuzzed as it was given."""


@dataclass
class Subject:
    """A program's `words`, or else `start`, which gives the function that takes a prompt.

    `restart` is `start` for a function that turns out to keep its history. `holders` gives the places where its tools
    are, if stand-ins are to replace them.
    """

    start: Callable[[], Callable[..., Any]] | None = None
    words: Sequence[str] = ()
    restart: Callable[[], Callable[..., Any]] | None = None
    holders: Callable[[], Sequence[object]] | None = None
    hang_after: float = 30
    keeps_history: bool = False
    parameter: inspect.Parameter | None = None  # the one that takes the prompt, once it is known
    _first_run: tuple[int, str] | None = None  # the messages in its first request, and the prompt
    _probed: bool = False

    def agent(self, prompts: Sequence[str], tools: Tools, wrap: Callable[[Send], Send] = lambda send: send) -> Agent:
        """A program, or a function without parameters, runs once however many prompts there are."""
        if self.start is None:
            return Command(self.words, prompt=prompts[0], hang_after=self.hang_after)
        if self._first_run and not self._probed:
            self._probed = True
            self._forget_history(tools)

        def start() -> Send:
            return wrap(self._send(tools))

        run = conversation(start, *prompts) if prompts[1:] else lambda: _drained(start()(prompts[0]))
        return Function(run, hang_after=self.hang_after)

    def run(self, agent: Agent, fake: FakeClaude, prompt: str) -> Outcome:
        fake.open()
        try:
            with agent:
                outcome = agent.run(fake)
        finally:
            fake.close()
        self._first_run = self._first_run or (_opening_length(fake.transcript), prompt)
        return outcome

    @property
    def takes_prompts(self) -> bool:
        return self.parameter is not None

    def _send(self, tools: Tools) -> Send:
        start = self.restart if self.keeps_history else self.start
        assert start
        function = start()
        parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
        usable = [each for each in parameters.values() if each.kind != each.VAR_KEYWORD]
        first = self.parameter = next((each for each in usable if each.default is each.empty), next(iter(usable), None))
        if self.holders:
            function = tools().around(function, *self.holders())
        if first is None:
            return lambda _: function()
        return (lambda prompt: function(**{first.name: prompt})) if first.kind == first.KEYWORD_ONLY else function

    def _forget_history(self, tools: Tools) -> None:
        """Before a second run: one that began with the first one's history would prove nothing."""
        assert self._first_run
        length, prompt = self._first_run

        def remembers() -> bool:
            fake = FakeClaude(max_requests=20).script(then=answer())
            self.run(self.agent([prompt], tools), fake, prompt)
            return _opening_length(fake.transcript) > length

        if remembers():
            self.keeps_history = self.restart is not None
            if not self.keeps_history or remembers():
                raise IncidentError(
                    "the agent keeps its history from one run to the next, and this takes several runs. Give "
                    "start=, a function that makes a fresh one and returns the function to send prompts to."
                )


def _drained(value: Any) -> Any:
    return list(value) if inspect.isgenerator(value) else value


def _opening_length(transcript: Transcript) -> int:
    return next((len(exchange.request.messages) for exchange in transcript.exchanges if exchange.request), 0)
