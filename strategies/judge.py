"""The faults in one trial. How a run ended is judged by comparing the loop with itself, never by its words."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeAlias

from msgspec import structs

from stopreason.checks import Finding, check
from stopreason.checks.endings import abandoned_turns, cut_streams
from stopreason.checks.replies import client_calls, results_for, sequel
from stopreason.checks.results import swapped_results, truncated_calls
from stopreason.protocol.content import is_from_code
from stopreason.protocol.jsontext import JSON
from stopreason.scripts.builders import call, say
from stopreason.scripts.inputs import schema_error
from stopreason.scripts.turn import Turn
from stopreason.strategies.crashes import Allowed, ending_faults
from stopreason.strategies.offer import Offer
from stopreason.strategies.reach import FuzzError
from stopreason.strategies.spied_runs import spied_faults
from stopreason.strategies.trials import Bench, Trial
from stopreason.transcript import Exchange, Transcript

Invariant: TypeAlias = Callable[[Transcript], object]

KINDS = ("runaway", "pairing", "invalid", "crash", "abandoned", "truncated-call", "cut-stream", "repeated-call")

_OTHER_TEXT = "Something else entirely."
_VOLATILE = re.compile(r"[0-9a-f]{8}[0-9a-f-]*|toolu_\w+|\d+")  # ids, times and counters
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


class Judge:
    def __init__(
        self, bench: Bench, allow: Allowed = (), invariants: Sequence[Invariant] = (), accepted: Collection[str] = ()
    ) -> None:
        """`accepted` has kinds of finding that the user puts up with, or "truncated-call:TOOL" for one tool."""
        self._accepted = accepted
        self.notes: dict[str, None] = {}
        self._bench, self._allow, self._invariants = bench, tuple(allow), invariants
        self._controls: dict[str, Trial] = {}

    def findings(self, trial: Trial, wanted: Callable[[Finding], bool] = lambda _: True) -> list[Finding]:
        """Comparisons cost runs, so only the suspects that are `wanted` get them."""
        if not trial.real:
            return []
        transcript = trial.transcript
        seen = check(transcript)
        found = [*seen, *(spied_faults(trial) if trial.tool_runs else ())]
        if not any(played.turn.usage for played in trial.played):  # inflated usage would break any budget
            found += self._broken_invariants(transcript)
        if not seen or trial.outcome.ending == "hung":  # or else it may have died of the refusal
            found += ending_faults(trial.outcome, transcript, self._allow)
        confirmations: list[tuple[Iterator[Finding], Callable[[Trial, Exchange, Finding], bool]]] = []
        if trial.fault is None:
            confirmations += (truncated_calls(transcript), self._ran), (swapped_results(transcript), self._swapped)
            if trial.outcome.ending == "returned" and not seen:
                confirmations += (abandoned_turns(transcript), self._abandoned), (cut_streams(transcript), self._took)
        for suspects, confirms in confirmations:
            for suspect in suspects:
                if self._counts(suspect) and wanted(suspect) and confirms(trial, _subject(trial, suspect), suspect):
                    found.append(suspect)
                    break
        return [finding for finding in found if self._counts(finding) and wanted(finding)]

    def _counts(self, finding: Finding) -> bool:
        if not self._accepted or finding.transcript is None:
            return True
        calls = (block for exchange in finding.transcript.exchanges for block in client_calls(exchange))
        names = [f"{finding.kind}:{block['name']}" for block in calls if block["id"] in finding.ids]
        return not any(name in self._accepted for name in (finding.kind, *names))

    def _broken_invariants(self, transcript: Transcript) -> Iterator[Finding]:
        for index, invariant in enumerate(self._invariants):
            name = getattr(invariant, "__name__", "<lambda>").replace("<lambda>", f"invariant {index + 1}")
            try:
                holds, why = invariant(transcript) is not False, ""
            except AssertionError as error:
                holds, why = False, str(error).partition("\n")[0]
            except Exception as error:
                raise FuzzError(f"the invariant `{name}` raised {type(error).__name__}: {error}") from error
            if not holds:
                message = f"`{name}` does not hold: {why}" if why else f"`{name}` does not hold."
                fix = "Enforce it in the loop, since the model can ask for anything."
                yield Finding("invariant", message, fix, name, transcript=transcript)

    def _control(self, trial: Trial, exchange: Exchange, *turns: Turn) -> tuple[Trial, list[int]]:
        """The same run with other turns in place of one reply, and the positions of those that it got to."""
        before = trial.turns_before(exchange.number)
        opening = self._bench.opening
        self._bench.opening = ()  # the reply may be part of it
        try:
            script = self._bench.script([*before, *turns])
            key = repr(script)
            if key not in self._controls:
                self._controls[key] = self._bench.run(script)
        finally:
            self._bench.opening = opening
        control = self._controls[key]
        numbers = [reply.number for reply, _ in control.replies()][len(before) : len(before) + len(turns)]
        return control, [index for index, reply in enumerate(control.exchanges) if reply.number in numbers]

    def _result_alone(self, trial: Trial, exchange: Exchange, block: JSON) -> Any:
        """What a plain call with the same input gets in the same place; None if it gets an error or nothing."""
        control, positions = self._control(trial, exchange, _plain(block))
        results = results_for(control.exchanges, positions[0]) if positions else {}
        return next((result.get("content", "") for result in results.values() if not result.get("is_error")), None)

    def _ran(self, trial: Trial, exchange: Exchange, suspect: Finding) -> bool:
        block, result = _call_and_result(trial, exchange, suspect.ids[0])
        alone = self._result_alone(trial, exchange, block)
        return alone is not None and _VOLATILE.sub("", str(alone)) == _VOLATILE.sub("", str(result))

    def _swapped(self, trial: Trial, exchange: Exchange, suspect: Finding) -> bool:
        (block, result), (other, others_result) = (_call_and_result(trial, exchange, each) for each in suspect.ids)
        own, others = (self._result_alone(trial, exchange, each) for each in (block, other))
        if None in (own, others) or not others == result != own:
            return False
        # A tool with a memory can give any result. Then the same calls, one after the other, give it too.
        in_order = [each for each in client_calls(exchange) if each["id"] in suspect.ids]
        control, positions = self._control(trial, exchange, *map(_plain, in_order))
        results = [each.get("content", "") for at in positions for each in results_for(control.exchanges, at).values()]
        return results != ([result, others_result] if in_order[0] is block else [others_result, result])

    def _abandoned(self, trial: Trial, exchange: Exchange, suspect: Finding) -> bool:
        assert exchange.request and exchange.message
        offers = self._bench.offers
        offer = offers.of(exchange.request.settings)
        earlier = [other for other in trial.exchanges if other.number < exchange.number]
        if _shape(exchange) in map(_shape, earlier):
            return False  # it has gone on after such a reply, so this is a cap or a guard against repeats
        if exchange.stop_reason == "pause_turn":
            tools = [name for name in offers.answered if name in offer.tools] or list(offer.tools)
            if not tools:
                return not any(other.request and other.request.settings is offer.settings for other in earlier)
            plain = [offer.call(tools[0], 0)]
        else:
            # One by one, so that a cap on calls, or a tool at which it always stops, shows in the control too. Inputs
            # stay, since it may stop to ask about a large amount; and so do bad ones, if it may be counting those.
            first = not any(map(client_calls, earlier))
            plain = [
                offer.call(block["name"], 0) if first and _lacks_input(block, offer) else _plain(block)
                for block in client_calls(exchange)
            ]
        usage = {key: exchange.message["usage"][key] for key in ("input_tokens", "output_tokens")}
        control, positions = self._control(trial, exchange, *(turn.with_usage(**usage) for turn in plain))
        return len(positions) == len(plain) and all(results_for(control.exchanges, at) for at in positions)

    def _took(self, trial: Trial, exchange: Exchange, suspect: Finding) -> bool:
        if exchange.turn is None or exchange.turn.stop != "end_turn" or not exchange.content:
            return False
        whole, positions = self._control(trial, exchange, structs.replace(exchange.turn, faults=()))
        if not positions or sequel(whole.exchanges, positions[0]) or _received(whole) != _received(trial):
            return False
        assert exchange.request
        if self._bench.offers.of(exchange.request.settings).has_format:
            return trial.outcome.value is not None
        if _received(self._control(trial, exchange, say(_OTHER_TEXT))[0]) != _received(whole):
            return True
        self.notes["Cut streams were not judged: the agent neither returns nor prints the model's answer."] = None
        return False


def _subject(trial: Trial, suspect: Finding) -> Exchange:
    """The reply that a suspect is about."""
    for exchange in trial.exchanges:
        if suspect.ids and any(block["id"] == suspect.ids[0] for block in client_calls(exchange)):
            return exchange
    return next(exchange for exchange in trial.exchanges if exchange.number == suspect.exchange)


def _shape(exchange: Exchange) -> object:
    if exchange.stop_reason != "tool_use":
        return exchange.stop_reason
    return [block["name"] for block in client_calls(exchange)], len(exchange.content)


def _lacks_input(block: JSON, offer: Offer) -> bool:
    tool = offer.tools.get(block["name"])
    return bool(tool and (not block["input"] or schema_error(tool.get("input_schema", {}), block["input"])))


def _plain(block: JSON) -> Turn:
    return call(block["name"], block["input"], from_code=is_from_code(block))


def _call_and_result(trial: Trial, exchange: Exchange, call_id: str) -> tuple[JSON, Any]:
    position = next(index for index, other in enumerate(trial.exchanges) if other is exchange)
    block = next(block for block in client_calls(exchange) if block["id"] == call_id)
    return block, results_for(trial.exchanges, position).get(call_id, {}).get("content", "")


def _received(trial: Trial) -> tuple[str, str]:
    """All that the caller got: the value or, from a program or a function that returns nothing, what it printed."""
    outcome = trial.outcome
    only_a_status = outcome.value is None or isinstance(outcome.value, int)
    return outcome.ending, _state(outcome.value) + (outcome.output if only_a_status else "")


def _state(value: Any, depth: int = 3) -> str:
    if depth and repr(value) == object.__repr__(value) and hasattr(value, "__dict__"):
        return repr({name: _state(member, depth - 1) for name, member in vars(value).items()})
    return _ADDRESS.sub("", repr(value))
