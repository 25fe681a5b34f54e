"""One run of the code under test through one reading of a recording."""

import asyncio
import inspect
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from stopreason.cassettes.replay import Comparison, RecordedTools
from stopreason.cassettes.replay.conversations import Entry
from stopreason.cassettes.replay.diagnosis import Diagnosis, first_prompt, prompt_of
from stopreason.cassettes.replay.tools import replaceable
from stopreason.checks import ON_REQUEST, Finding, check
from stopreason.fake import FakeClaude
from stopreason.incidents.follower import LEFT, Follower
from stopreason.incidents.readings import Reading
from stopreason.incidents.subject import Send, Subject
from stopreason.protocol.jsontext import JSON
from stopreason.scripts.inputs import call_target, is_client_tool
from stopreason.strategies.agents import Outcome
from stopreason.strategies.crashes import ending_faults
from stopreason.strategies.fuzzing import open_bench
from stopreason.strategies.judge import Judge
from stopreason.strategies.offer import Limits
from stopreason.strategies.plan import Played
from stopreason.strategies.trials import Trial
from stopreason.transcript import ToolCall, Transcript

USUAL_PROMPT = "Hello."
_SPARE_REQUESTS = 100
_FAILED = "The tool failed."


@dataclass
class Incident:
    """A recording, the code to hold it against, and how."""

    diagnosis: Diagnosis
    subject: Subject
    comparison: Comparison
    prompt: str | None = None  # in place of the first recorded one
    max_requests: int | None = None
    fails_unanswered: bool = False  # a stand-in raises for a call that the recording has no result for
    offered: dict[str, JSON] = field(default_factory=dict)  # the client tools in the runs so far, by name
    bypassed: set[str] = field(default_factory=set)  # those that seem to have run without their stand-ins

    @property
    def budget(self) -> int:
        return self.max_requests or len(self.diagnosis.entries) + _SPARE_REQUESTS

    @property
    def warning(self) -> str:
        names = ", ".join(f"`{name}`" for name in sorted(self.bypassed))
        return names and f"The real tool may have run: the loop handled a call to {names} without the stand-in."

    @cached_property
    def _recorded_calls(self) -> list[ToolCall]:
        """Those of the conversation that went wrong come first."""
        thread = dict.fromkeys(self.diagnosis.thread)
        others = [entry for entry in self.diagnosis.entries if entry not in thread]
        return [call for entries in (thread, others) for call in Transcript([each.seen for each in entries]).calls]

    @cached_property
    def _called(self) -> set[str]:
        return {name for entry in self.diagnosis.entries for name in entry.calls.values()}

    @cached_property
    def _needed(self) -> set[str]:
        return {name for entry in self.diagnosis.thread for name in entry.calls.values()}

    @property
    def avoided(self) -> list[str]:
        """With recorded tools, those that no reply may call, since no stand-in can replace them."""
        if self.subject.holders is None:
            return []
        optional = (self._called | self.offered.keys()) - self._needed
        return sorted(optional - replaceable(optional, self.subject.holders()))

    @property
    def limits(self) -> Limits:
        return Limits(avoid=[name for name in self.avoided if name in self.offered])

    @property
    def calls(self) -> list[ToolCall]:
        """What the stand-ins give. A tool with no recorded result gets one too: fuzzing may call it."""
        names = (self._called | self.offered.keys()).difference(self.avoided)
        calls = [call for call in self._recorded_calls if call.name in names]
        if self.fails_unanswered:
            calls = [call if call.answered_in else replace(call, result=_FAILED, is_error=True) for call in calls]
        return calls + [ToolCall("", name, {}) for name in sorted(names - {call.name for call in calls})]

    def tools(self) -> RecordedTools:
        return RecordedTools(self.calls)

    def prompts(self, opening: Entry | None) -> Iterator[tuple[Entry, str]]:
        """Each thing that the user said, up to a refused request."""
        diagnosis = self.diagnosis
        first, point = opening or diagnosis.thread[0], diagnosis.point
        yield first, self.prompt or first_prompt(first) or USUAL_PROMPT
        asked = {(first.conversation, first.place)}  # a retry is no new prompt
        for entry in diagnosis.thread:
            if diagnosis.violation and point and entry.number > point.number:
                return
            is_users = point is None or entry.conversation == first.conversation
            if is_users and (entry.conversation, entry.place) not in asked and (prompt := prompt_of(entry)):
                yield entry, prompt
            asked.add((entry.conversation, entry.place))


class Run:
    def __init__(self, incident: Incident, reading: Reading) -> None:
        self.incident, self.reading = incident, reading
        diagnosis, subject = incident.diagnosis, incident.subject
        self.follower = Follower(diagnosis, reading, incident.comparison, incident.prompt is not None, incident.avoided)
        self.prompts: list[str] = []  # those that were sent
        self._waiting = dict(incident.prompts(reading.opening))
        prompts = list(self._waiting.values())
        prompts = ["\n".join(prompts)] if reading.all_prompts else prompts
        fake = FakeClaude(player=self.follower, max_requests=incident.budget, ignore=diagnosis.waived)
        fake.engine.overrule = self.follower.overrule
        self.follower.is_sdk_retry = lambda: fake.transcript.exchanges[-1].retry > 0
        made: list[RecordedTools] = []

        def tools() -> RecordedTools:
            made.append(incident.tools())
            return made[-1]

        self.outcome: Outcome = subject.run(subject.agent(prompts, tools, self._when_due), fake, prompts[0])
        self.prompts = self.prompts or prompts[:1]
        self.transcript = fake.transcript
        for settings in dict.fromkeys(each.request.settings for each in self.transcript.exchanges if each.request):
            incident.offered |= {call_target(tool)[0]: tool for tool in settings.tools if is_client_tool(tool)}
        incident.bypassed.update(self._tools_run() - made[-1].used if made else ())
        self.findings = [each for each in self._judged(fake.engine.budget.over > 0) if each.kind != LEFT]

    def _when_due(self, send: Send) -> Send:
        """Leaves out a prompt that the loop has sent by itself, such as a nudge to go on."""
        entries, is_async = iter(self._waiting), False

        def send_if_due(prompt: str) -> Any:
            nonlocal is_async
            entry, follower = next(entries), self.follower
            is_due = self.incident.subject.takes_prompts and follower.progress.is_due(entry) and not follower.departure
            if self.prompts and not is_due:
                return asyncio.sleep(0) if is_async else None
            self.prompts.append(prompt)
            value = send(prompt)
            is_async = inspect.isawaitable(value)
            return value

        return send_if_due

    def _judged(self, ran_away: bool) -> list[Finding]:
        incident, transcript = self.incident, self.transcript
        seen = check(transcript)
        if self.follower.departure or len(check(transcript, ON_REQUEST, self.outcome.ending == "returned")) == len(
            seen
        ):
            return seen + ending_faults(self.outcome, transcript) if not seen or self.outcome.ending == "hung" else seen
        # A suspect becomes a finding only by comparing the loop with itself, as the fuzzer does.
        played = list(map(Played, self.follower.played))
        trial = Trial(transcript, self.outcome, played, None, True, ran_away, None, [])
        agent = incident.subject.agent(self.prompts, incident.tools)
        with open_bench(agent, incident.limits, incident.budget, [*incident.diagnosis.waived]) as bench:
            return Judge(bench).findings(trial)

    def _tools_run(self) -> set[str]:
        """Those that have a result or are in the traceback. A loop may decline a call that the recording never ran."""
        error, exchanges = self.outcome.error, self.transcript.exchanges
        frames = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__ if error else None)}
        whole = {each.number for each in exchanges if each.stop_reason == "tool_use"}
        worked = {call.id for call in self.incident.calls if call.answered_in and not call.is_error}
        return {
            call.name
            for call in self.transcript.calls
            if call.asked_in in whole
            and ((not call.is_error or call.id in worked) if call.answered_in else call.name in frames)
        }
