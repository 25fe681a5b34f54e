"""The faults in one trial. How a run ended is judged by comparing the loop with itself, never by its words."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import count, pairwise
from typing import Any

from msgspec import structs

from stopreason.checks import Finding, check
from stopreason.checks.endings import abandoned_turns, cut_streams
from stopreason.checks.replies import client_calls, results_for, sequel
from stopreason.checks.results import echoes_other, swapped_results, truncated_calls
from stopreason.protocol.content import CALLS, is_from_code
from stopreason.protocol.jsontext import JSON
from stopreason.scripts.builders import call, say
from stopreason.scripts.inputs import schema_error
from stopreason.scripts.turn import Turn
from stopreason.strategies.crashes import Allowed, ending_faults
from stopreason.strategies.likeness import is_among, is_steady
from stopreason.strategies.offer import Offer
from stopreason.strategies.reach import FuzzError
from stopreason.strategies.spied_runs import spied_faults
from stopreason.strategies.trials import Bench, Trial
from stopreason.transcript import Exchange, Transcript

type Invariant = Callable[[Transcript], object]

KINDS = ("runaway", "pairing", "invalid", "crash", "abandoned", "truncated-call", "cut-stream", "repeated-call")

_OTHER_TEXT = "Something else entirely."
_FAN_OUT = "Its tools send requests of their own, so enough parallel calls take it past `max_requests`."
_EARLY_USAGE = {"output_tokens": 1}  # the final count comes with the stop reason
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
        self._controls: dict[tuple[str, int], Trial] = {}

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
        if trial.ran_away and not self._bench.trusting and _fans_out(trial.exchanges):
            self.notes[_FAN_OUT] = None
            found = [finding for finding in found if finding.kind != "runaway"]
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

    def _control(self, trial: Trial, exchange: Exchange, *turns: Turn, repeat: int = 0) -> tuple[Trial, list[int]]:
        """The same run with other turns in place of one reply, and the positions of those that it got to."""
        before = trial.turns_before(exchange.number)
        opening = self._bench.opening
        self._bench.opening = ()  # the reply may be part of it
        try:
            script = self._bench.script([*before, *turns])
            key = repr(script), repeat
            if key not in self._controls:
                self._controls[key] = self._bench.run(script)
        finally:
            self._bench.opening = opening
        control = self._controls[key]
        numbers = [reply.number for reply, _ in control.replies()][len(before) : len(before) + len(turns)]
        positions = [index for index, reply in enumerate(control.exchanges) if reply.number in numbers]
        # Conversations that run side by side share out the replies differently each time.
        return control, positions if positions and _place(control.exchanges[positions[0]]) == _place(exchange) else []

    def _results(self, trial: Trial, exchange: Exchange, turn: Turn) -> Iterator[str]:
        """What one call gets in the same place, run after run, for as long as that is no error."""
        for repeat in count():
            control, positions = self._control(trial, exchange, turn, repeat=repeat)
            results = results_for(control.exchanges, positions[0]).values() if positions else ()
            good = [str(result.get("content", "")) for result in results if not result.get("is_error")]
            if not good:
                return
            yield good[0]

    def _ran(self, trial: Trial, exchange: Exchange, suspect: Finding) -> bool:
        def gets(turn: Turn) -> bool:
            results = (_VOLATILE.sub("", each) for each in self._results(trial, exchange, turn))
            return is_among(_VOLATILE.sub("", result), results)

        block, result = _call_and_result(trial, exchange, suspect.ids[0])
        if not gets(_plain(block)):
            return False
        assert exchange.request
        offer = self._bench.offers.of(exchange.request.settings)
        if not _breaks_schema(block, offer):
            return True
        # One notice may decline bad calls and cut ones alike. Then a good call gets it too, but only when it is cut.
        good = offer.call(block["name"], 0)
        return gets(good) or not gets(structs.replace(good, stop="max_tokens"))

    def _swapped(self, trial: Trial, exchange: Exchange, suspect: Finding) -> bool:
        (block, result), (other, others_result) = (_call_and_result(trial, exchange, each) for each in suspect.ids)
        own, others = (partial(self._results, trial, exchange, _plain(each)) for each in (block, other))
        if next(own(), None) is None or is_among(result, own()) or not is_among(result, others()):
            return False
        # Unless the result quotes the other call, a tool that answers at random could have given it.
        if not (echoes_other(result, block["input"], other["input"]) or (is_steady(own()) and is_steady(others()))):
            return False
        # A tool with a memory can give any result. Then the same calls, one after the other, give it too.
        in_order = [each for each in client_calls(exchange) if each["id"] in suspect.ids]
        control, positions = self._control(trial, exchange, *map(_plain, in_order))
        results = [
            str(each.get("content", "")) for at in positions for each in results_for(control.exchanges, at).values()
        ]
        return results != ([result, others_result] if in_order[0] is block else [others_result, result])

    def _abandoned(self, trial: Trial, exchange: Exchange, suspect: Finding) -> bool:
        assert exchange.request and exchange.message
        offers = self._bench.offers
        offer = offers.of(exchange.request.settings)
        earlier = [other for other in trial.exchanges if other.number < exchange.number]
        if _shape(exchange) in map(_shape, earlier):
            return False  # it has gone on after such a reply, so this is a cap or a guard against repeats
        if _uses_server(exchange) and any(map(_uses_server, earlier)):
            return False  # it may have a cap on those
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
        in_turn = all(_answers(control.exchanges[at], control.exchanges[last]) for last, at in pairwise(positions))
        return len(positions) == len(plain) and in_turn and all(results_for(control.exchanges, at) for at in positions)

    def _took(self, trial: Trial, exchange: Exchange, suspect: Finding) -> bool:
        if exchange.turn is None or exchange.turn.stop != "end_turn" or not exchange.content:
            return False

        def gives_the_same(turn: Turn) -> bool:
            runs = (self._control(trial, exchange, turn, repeat=repeat)[0] for repeat in count())
            return is_among(_received(trial), map(_received, runs))

        turn = structs.replace(exchange.turn, faults=()).with_usage(**_EARLY_USAGE)
        whole, positions = self._control(trial, exchange, turn)
        # A request that the whole reply does not lead to shows that it noticed.
        if not positions or sequel(whole.exchanges, positions[0]) or len(whole.exchanges) != len(trial.exchanges):
            return False
        if not gives_the_same(turn):
            return False
        assert exchange.request
        if self._bench.offers.of(exchange.request.settings).has_format:
            return trial.outcome.value is not None
        if not gives_the_same(say(_OTHER_TEXT).with_usage(**_EARLY_USAGE)):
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


def _fans_out(exchanges: Sequence[Exchange]) -> bool:
    """Whether parallel calls led to requests of their own. Enough of those pass any budget, whatever the caps."""
    return any(
        len(client_calls(exchange)) > 1 and exchange.delivered and sequel(exchanges, index) is not later
        for index, (exchange, later) in enumerate(pairwise(exchanges))
    )


def _place(exchange: Exchange) -> object:
    return exchange.request and (len(exchange.request.messages), exchange.request.settings.tools)


def _answers(later: Exchange, exchange: Exchange) -> bool:
    ids = {block["id"] for block in client_calls(exchange)}
    return bool(later.request and any(ids.intersection(message.results) for message in later.request.messages))


def _uses_server(exchange: Exchange) -> bool:
    return any(block["type"] in CALLS and block["type"] != "tool_use" for block in exchange.content)


def _breaks_schema(block: JSON, offer: Offer) -> bool:
    tool = offer.tools.get(block["name"])
    return bool(tool and schema_error(tool.get("input_schema", {}), block["input"]))


def _lacks_input(block: JSON, offer: Offer) -> bool:
    return _breaks_schema(block, offer) or (block["name"] in offer.tools and not block["input"])


def _plain(block: JSON) -> Turn:
    return call(block["name"], block["input"], from_code=is_from_code(block))


def _call_and_result(trial: Trial, exchange: Exchange, call_id: str) -> tuple[JSON, str]:
    position = next(index for index, other in enumerate(trial.exchanges) if other is exchange)
    block = next(block for block in client_calls(exchange) if block["id"] == call_id)
    return block, str(results_for(trial.exchanges, position).get(call_id, {}).get("content", ""))


def _received(trial: Trial) -> str:
    """All that the caller got: the value or, from a program or a function that returns nothing, what it printed."""
    outcome = trial.outcome
    only_a_status = outcome.value is None or isinstance(outcome.value, int)
    return f"{outcome.ending} {_state(outcome.value)} {outcome.output if only_a_status else ''}"


def _state(value: Any, depth: int = 3) -> str:
    if depth and repr(value) == object.__repr__(value) and hasattr(value, "__dict__"):
        return repr({name: _state(member, depth - 1) for name, member in vars(value).items()})
    return _ADDRESS.sub("", repr(value))
