"""Whether a search tested anything. One that did not is an error, never a pass."""

from collections.abc import Sequence
from difflib import get_close_matches

from stopreason.checks.replies import client_calls
from stopreason.checks.results import values_in
from stopreason.protocol.request import Message
from stopreason.strategies.trials import Bench, Trial
from stopreason.transcript import Exchange


class FuzzError(Exception):
    """The agent could not be tested as it was given."""


class Reach:
    def __init__(self, bench: Bench, named_tools: Sequence[str]) -> None:
        self.spied: dict[str, None] = {}  # the tools whose spies have seen a run
        self._bench, self._named = bench, named_tools
        self._returned = self._used_a_call = False
        self._raised: Trial | None = None
        self._last_sent: list[Message] = []
        bench.after_each.append(self._observe)

    def _observe(self, trial: Trial) -> None:
        self._require_fresh_history(trial)
        self.spied |= dict.fromkeys(run.name for run in trial.tool_runs)
        outcome = trial.outcome
        self._returned |= outcome.ending == "returned"
        if outcome.ending == "raised" and self._raised is None and all(each.delivered for each in trial.exchanges):
            self._raised = trial
        if not self._used_a_call and outcome.ending == "returned":
            # An agent may want the call's input as its answer, or put it in its next prompt, and send no result.
            got = f"{outcome.value!r} {outcome.output}"
            prompts = [_prompts(exchange) for exchange in trial.exchanges[:1] + trial.exchanges[-1:]]
            inputs = [call["input"] for exchange in trial.exchanges for call in client_calls(exchange)]
            self._used_a_call = any(
                value in got or (value in prompts[-1] and value not in prompts[0])
                for value in values_in(inputs)
                if len(value) > 3
            )

    def _require_fresh_history(self, trial: Trial) -> None:
        requests = [exchange.request for exchange in trial.exchanges if exchange.request]
        if not requests or self._bench.runs > 2:
            return
        first, before = requests[0].messages, self._last_sent
        if before and len(first) > len(before) and first[: len(before)] == before:
            raise FuzzError(
                "the agent kept its history from one run to the next, so no finding could be reproduced. Build it "
                "inside the function, as in fuzz(lambda: Agent().run('Hi')). For several turns, use conversation()."
            )
        self._last_sent = requests[0].messages

    def require_request(self, trial: Trial) -> None:
        outcome = trial.outcome
        if trial.transcript.exchanges or trial.transcript.verdicts or outcome.ending == "hung":
            return
        why = f"It ended with {outcome.summary}" if outcome.ending == "raised" else "It ended without a request."
        hint = "If it calls the API through a gateway, name that in hosts=."
        raise FuzzError(f"the agent never reached the fake, so nothing was tested. {why}\n{hint}") from outcome.error

    def require_named_tools(self, final: bool = False) -> None:
        """A misspelt name in `avoid` must stop the search before the tool is called. Others may be a sub-agent's."""
        offers = self._bench.offers
        named = {*offers.limits.inputs, *offers.limits.avoid}
        offered = {name for offer in offers.seen.values() for name in offer.offered}
        for name in sorted(named - offered):
            if final or get_close_matches(name, offered - named, cutoff=0.85):
                raise FuzzError(f"the agent offers no tool named {name!r}; it has {', '.join(sorted(offered))}.")

    def require_coverage(self) -> None:
        offers = self._bench.offers
        raised = self._raised and self._raised.outcome
        why = f" One run ended with {raised.summary}" if raised else ""
        self.require_named_tools(final=True)
        optional = any(offer.tools and not offer.forced for offer in offers.seen.values())
        if optional and not (offers.answered or self.spied or self._used_a_call):
            hint = "If its tools need real inputs, pin them with inputs=."
            message = f"the agent never answered a call to a tool that it offered, so its loop was not tested.{why}"
            raise FuzzError(f"{message}\n{hint}") from (raised.error if raised else None)
        if not self._returned:
            hint = "If it needs a particular final text, give that as answer=."
            message = f"the agent never got to its end, even on a plain answer.{why}\n{hint}"
            raise FuzzError(message) from (raised.error if raised else None)
        if blind := [name for name in self._named if name in offers.answered and name not in self.spied]:
            raise FuzzError(
                f"the spy on {blind[0]!r} never saw it run, so the agent holds the function somewhere else. "
                "Give tools= the dict that it looks tools up in, or wrap the function with spy()."
            )

    def notes(self) -> list[str]:
        offers = self._bench.offers
        tools = {name: None for offer in offers.seen.values() if not offer.forced for name in offer.tools}
        stops = [f"`{name}`" for name in tools if name not in offers.answered]
        return [f"A plain call to {', '.join(stops)} was never answered."] if stops and offers.answered else []


def _prompts(exchange: Exchange) -> str:
    messages = exchange.request.messages if exchange.request else ()
    return str([message.raw for message in messages if message.role == "user"])
