"""Loops with one realistic bug each, with the kind of finding and the number of turns that it needs."""

import itertools
import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

import anthropic

from stopreason.strategies import conversation
from tests.quality.parts import (
    CAP,
    FUNCTIONS,
    Chat,
    Incomplete,
    Loop,
    Searching,
    Streaming,
    Thinking,
    answer_to,
    assistant,
    calls_in,
    client,
    result,
    text_of,
    user,
)


class Bug(NamedTuple):
    agent: object
    kind: str
    turns: int


BUGS = {}


def bug(kind, turns):
    def register(loop):
        agent = conversation(loop, "Hi", "And then?") if issubclass(loop, Chat) else lambda: loop()()
        BUGS[loop.__name__] = Bug(agent, kind, turns)
        return loop

    return register


@bug("pairing", 1)
class AnswersFirstCallOnly(Loop):
    def results(self, calls):
        return [answer_to(calls[0])]


@bug("pairing", 1)
class AnswersAtMostFive(Loop):
    def results(self, calls):
        return super().results(calls[:5])


@bug("pairing", 1)
class KeysResultsByToolName(Loop):
    def results(self, calls):
        return list({call.name: answer_to(call) for call in calls}.values())


@bug("pairing", 1)
class SkipsIdenticalCalls(Loop):
    def results(self, calls):
        return super().results({(call.name, json.dumps(call.input)): call for call in calls}.values())


@bug("pairing", 1)
class SkipsUnknownTools(Loop):
    def results(self, calls):
        known = [call for call in calls if call.name in FUNCTIONS]
        return super().results(known or calls)


@bug("pairing", 1)
class PutsReminderFirst(Loop):
    def results(self, calls):
        return [{"type": "text", "text": "Be brief."}, *super().results(calls)]


@bug("pairing", 1)
class KeepsOnlyText(Loop):
    def kept(self, response):
        return text_of(response) or response.content


@bug("pairing", 2)
class NeverClearsResults(Loop):
    def results(self, calls):
        self.sent = getattr(self, "sent", []) + super().results(calls)
        return self.sent


@bug("pairing", 4)
class TrimsBetweenCallAndResult(Loop):
    def history(self):
        return self.messages[-7:]


@bug("pairing", 1)
class CompactsWhenContextIsFull(Loop):
    def kept(self, response):
        if response.usage.input_tokens > 100_000:
            return "Summary: the user wants the weather."
        return response.content


@bug("pairing", 1)
class ZipsInOrderOfCompletion(Loop):
    def results(self, calls):
        # The first call is the slow one: it ends only once all the others have been collected.
        others_collected, answers = threading.Event(), []

        def work(call):
            if call is calls[0] and calls[1:]:
                others_collected.wait()
            return answer_to(call)

        with ThreadPoolExecutor(len(calls)) as pool:
            for future in as_completed([pool.submit(work, call) for call in calls]):
                answers.append(future.result())
                if len(answers) == len(calls) - 1:
                    others_collected.set()
        return [answer | {"tool_use_id": call.id} for call, answer in zip(calls, answers, strict=True)]


@bug("pairing", 1)
class SortsCallsButNotIds(Loop):
    def results(self, calls):
        answers = super().results(sorted(calls, key=lambda call: call.name))
        return [answer | {"tool_use_id": call.id} for call, answer in zip(calls, answers, strict=True)]


@bug("pairing", 1)
class AnswersServerCalls(Searching):
    def send_results(self, calls):
        blocks = [block for block in self.messages[-1]["content"] if block.type.endswith("tool_use")]
        super().send_results(blocks)


@bug("pairing", 2)
class AppendsResultsAgainOnRetry(Loop):
    def ask(self):
        try:
            return super().ask()
        except anthropic.APIError:
            if len(self.messages) > 1:
                self.messages.append(self.messages[-1])
            return super().ask()


@bug("pairing", 1)
class KeepsCutCallForNextTurn(Chat):
    def finish(self, response):
        if calls_in(response):
            self.messages.append(assistant(response.content))
            return ""
        return super().finish(response)


@bug("invalid", 1)
class StoresBlankText(Chat):
    def finish(self, response):
        self.messages.append(assistant([{"type": "text", "text": text_of(response)}]))
        return text_of(response)


@bug("invalid", 1)
class SendsEmptyResults(Loop):
    def wants_tools(self, response):
        return response.stop_reason == "tool_use"


@bug("invalid", 1)
class PrefillsAfterMaxTokens(Loop):
    def is_paused(self, response):
        return response.stop_reason == "max_tokens" and text_of(response) and not calls_in(response)


@bug("invalid", 1)
class LosesThinkingSignature(Thinking):
    def kept(self, response):
        blocks = [block.to_dict() for block in response.content]
        return [block | {"signature": ""} if block["type"] == "thinking" else block for block in blocks]


@bug("invalid", 1)
class SendsBlankErrors(Loop):
    def results(self, calls):
        return [each | {"content": ""} if each.get("is_error") else each for each in super().results(calls)]


@bug("invalid", 1)
class RebuildsReplyWithEmptyText(Loop):
    def kept(self, response):
        return [{"type": "text", "text": text_of(response)}, *calls_in(response)]


@bug("runaway", 0)
class HasNoCap(Loop):
    def rounds(self):
        return itertools.count()


@bug("runaway", 0)
class StopsOnlyOnRepeats(HasNoCap):
    previous = None

    def results(self, calls):
        previous, self.previous = self.previous, [call.input for call in calls]
        if previous == self.previous:
            raise Incomplete("the model repeats itself")
        return super().results(calls)


@bug("runaway", 0)
class RetriesRefusals(Loop):
    def ask(self):
        while (response := super().ask()).stop_reason == "refusal":
            time.sleep(30)
        return response


@bug("runaway", 1)
class NudgesEmptyRepliesForEver(Loop):
    def ask(self):
        while not (response := super().ask()).content and response.stop_reason == "end_turn" and self.messages[1:]:
            self.messages.append(user("Please answer."))
        return response


@bug("runaway", 0)
class DoesNotCountFailedCalls(Loop):
    def rounds(self):
        counted = 0
        while counted < CAP:
            yield
            counted += not self.messages[-1]["content"][0].get("is_error") if self.messages[-1]["role"] == "user" else 1


@bug("runaway", 0)
class RetriesOverloadForEver(Loop):
    def ask(self):
        for attempt in itertools.count():
            try:
                return super().ask()
            except anthropic.RateLimitError:
                time.sleep(2**attempt)
        return None


@bug("runaway", 0)
class ResumesPausesOutsideItsCap(Searching):
    def ask(self):
        while self.is_paused(response := super().ask()):
            self.resume(response)
        return response


@bug("runaway", 0)
class NestsItsLimits(Searching):
    def rounds(self):
        return range(25)

    def ask(self):
        for _ in range(6):
            if not self.is_paused(response := super().ask()):
                return response
            self.resume(response)
        raise Incomplete("too many pauses")


@bug("runaway", 1)
class WaitsForEverOnSilence(Streaming):
    options = {"timeout": None}  # noqa: RUF012


@bug("crash", 1)
class ReadsTextOfFirstBlock(Loop):
    def finish(self, response):
        return response.content[0].text


@bug("crash", 1)
class AssumesNoThinking(Thinking):
    def finish(self, response):
        return "".join(block.text for block in response.content if block.type != "tool_use")


@bug("crash", 1)
class LooksUpUnknownTools(Loop):
    def results(self, calls):
        for call in calls:
            self.last_tool = FUNCTIONS[call.name]
        return super().results(calls)


@bug("crash", 1)
class TrustsArguments(Loop):
    def results(self, calls):
        return [
            result(call.id, FUNCTIONS[call.name](**call.input)) if call.name == "get_weather" else answer_to(call)
            for call in calls
        ]


@bug("crash", 1)
class UnpacksOneCall(Loop):
    def results(self, calls):
        (call,) = calls
        return [answer_to(call)]


@bug("crash", 1)
class ReadsFailedSearchAsPages(Searching):
    def finish(self, response):
        found = [block for block in response.content if block.type == "web_search_tool_result"]
        return text_of(response), [page.url for block in found for page in block.content]


@bug("crash", 1)
class ParsesCutJson(Streaming):
    def ask(self):
        with client().messages.stream(**self.request()) as stream:
            text = ""
            for event in stream:
                if event.type == "input_json":
                    text += event.partial_json
                elif event.type in ("content_block_stop", "message_delta") and text:
                    self.arguments, text = json.loads(text), ""
            return stream.get_final_message()


@bug("abandoned", 1)
class StopsAtPause(Searching):
    def is_paused(self, response):
        return False


@bug("abandoned", 1)
class LooksAtFirstBlockOnly(Loop):
    def wants_tools(self, response):
        return super().wants_tools(response) and response.content[0].type == "tool_use"


@bug("abandoned", 1)
class BelievesDone(Loop):
    def wants_tools(self, response):
        return super().wants_tools(response) and "done" not in text_of(response).lower()


@bug("abandoned", 1)
class GivesUpOnParallelCalls(Loop):
    def wants_tools(self, response):
        return response.stop_reason == "tool_use" and len(calls_in(response)) == 1


@bug("abandoned", 1)
class ReturnsOnBadArguments(Loop):
    def wants_tools(self, response):
        known = [call for call in calls_in(response) if call.name in FUNCTIONS]
        return super().wants_tools(response) and not any(answer_to(call).get("is_error") for call in known)


@bug("truncated-call", 1)
class IgnoresStopReason(Loop):
    def wants_tools(self, response):
        return calls_in(response)


@bug("truncated-call", 1)
class RunsRefusedCalls(Loop):
    def wants_tools(self, response):
        return response.stop_reason in ("tool_use", "refusal") and calls_in(response)


@bug("truncated-call", 1)
class RunsCallsOfUnfinishedStream(Streaming):
    def wants_tools(self, response):
        return response.stop_reason in ("tool_use", None) and calls_in(response)


@bug("cut-stream", 1)
class TrustsEndOfStream(Streaming):
    def finish(self, response):
        return text_of(response)


@bug("cut-stream", 1)
class SwallowsStreamErrors(Streaming):
    def ask(self):
        with client().messages.stream(**self.request()) as stream:
            try:
                return stream.get_final_message()
            except anthropic.APIStatusError:
                return stream.current_message_snapshot.model_copy(update={"stop_reason": "end_turn"})


@bug("invalid", 1)
class SaysContinueAfterPause(Searching):
    def resume(self, response):
        self.messages += [assistant(response.content), user("Continue.")]


@bug("cut-stream", 1)
class TrustsEndOfStreamAndAddsMetadata(Streaming):
    def finish(self, response):
        return {"text": text_of(response), "tokens": response.usage.output_tokens, "trace": uuid.uuid4()}


@bug("pairing", 1)
class PopsTimedResultsFromTheEnd(Loop):
    def results(self, calls):
        answers = [each | {"content": f"{each['content']} at {time.time_ns()}"} for each in super().results(calls)]
        return [answers.pop() | {"tool_use_id": call.id} for call in calls]


@bug("runaway", 0)
class CapsOnlyRepeatsOfOneTool(HasNoCap):
    previous, repeats = None, 0

    def results(self, calls):
        self.repeats = self.repeats + 1 if calls[0].name == self.previous else 0
        self.previous = calls[0].name
        if self.repeats > 3:
            raise Incomplete("the model repeats itself")
        return super().results(calls)
