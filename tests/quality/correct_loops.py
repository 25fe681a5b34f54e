"""Correct loops in different styles. Each does something that a careless check would take for a bug."""

import asyncio
import json
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed

import anthropic
import httpx

from stopreason.strategies import conversation
from tests.quality.parts import (
    CAP,
    TOOLS,
    Chat,
    Incomplete,
    Loop,
    Searching,
    Streaming,
    Thinking,
    answer_to,
    assistant,
    async_client,
    calls_in,
    client,
    request,
    result,
    run_tool,
    text_of,
    tool,
    user,
)


async def gathers_async():
    async def work(call):
        await asyncio.sleep(0.5)
        return await asyncio.wait_for(asyncio.to_thread(answer_to, call), 30)

    messages = [user("Hi")]
    for _ in range(CAP):
        response = await async_client().messages.create(**request(messages))
        if response.stop_reason != "tool_use" or not calls_in(response):
            return text_of(response)
        messages += [assistant(response.content), user(await asyncio.gather(*map(work, calls_in(response))))]
    raise Incomplete("too many rounds")


def reads_raw_events():
    messages = [user("Hi")]
    for _ in range(CAP):
        blocks, stop = [], None
        with client().messages.create(**request(messages), stream=True) as events:
            for event in events:
                if event.type == "content_block_start":
                    blocks.append(event.content_block.to_dict() | {"json": ""})
                elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                    blocks[event.index]["text"] += event.delta.text
                elif event.type == "content_block_delta" and event.delta.type == "input_json_delta":
                    blocks[event.index]["json"] += event.delta.partial_json
                elif event.type == "message_delta":
                    stop = event.delta.stop_reason
        if stop is None:
            raise Incomplete("the stream ended early")
        calls = [block for block in blocks if block["type"] == "tool_use"]
        if stop != "tool_use" or not calls:
            return "".join(block.get("text", "") for block in blocks)
        for block in blocks:
            if text := block.pop("json"):
                block["input"] = json.loads(text)
        messages += [assistant(blocks), user([run_tool(call["name"], call["input"], call["id"]) for call in calls])]
    raise Incomplete("too many rounds")


def posts_with_httpx():
    messages, headers = [user("Hi")], {"x-api-key": "key", "anthropic-version": "2023-06-01"}
    with httpx.Client(base_url=str(client().base_url), headers=headers) as http:
        for _ in range(CAP):
            reply = http.post("/v1/messages", json=request(messages)).raise_for_status().json()
            calls = [block for block in reply["content"] if block["type"] == "tool_use"]
            if reply["stop_reason"] != "tool_use" or not calls:
                return reply
            results = [run_tool(call["name"], call["input"], call["id"]) for call in calls]
            messages += [assistant(reply["content"]), user(results)]
    return None


def extracts_with_a_forced_tool():
    response = client().messages.create(**request([user("Hi")], tool_choice={"type": "tool", "name": "add"}))
    return next((call.input for call in calls_in(response) if response.stop_reason == "tool_use"), None)


class UsesThreadPool(Loop):
    def results(self, calls):
        with ThreadPoolExecutor(4) as pool:
            return [future.result() for future in as_completed([pool.submit(answer_to, call) for call in calls])]


class TrimsWholeRounds(Loop):
    def history(self):
        return self.messages[:1] + self.messages[1:][-4:]

    def is_paused(self, response):
        return False


class ReturnsAtItsCaps(Searching):
    """It has a cap on rounds, one on calls and one on pauses."""

    calls = pauses = 0

    def wants_tools(self, response):
        self.calls += len(calls_in(response))
        return super().wants_tools(response) and self.calls <= 6 and len(self.messages) < 10

    def is_paused(self, response):
        self.pauses += super().is_paused(response)
        return super().is_paused(response) and self.pauses <= 2


class StopsWhenStuck(Loop):
    """At a round that calls the same tools as the last, and at the third failed call."""

    previous, failures = None, 0

    def wants_tools(self, response):
        previous, self.previous = self.previous, [call.name for call in calls_in(response)]
        self.failures += sum(bool(answer_to(call).get("is_error")) for call in calls_in(response))
        return super().wants_tools(response) and previous != self.previous and self.failures < 3


class StopsAtItsTokenBudget(Loop):
    spent = 0

    def wants_tools(self, response):
        self.spent += response.usage.input_tokens + response.usage.output_tokens
        return super().wants_tools(response) and self.spent < 4000


class StopsAtFinalTool(Loop):
    options = {"tools": [tool("final_answer", text="string"), *TOOLS]}  # noqa: RUF012

    def wants_tools(self, response):
        return super().wants_tools(response) and all(call.name != "final_answer" for call in calls_in(response))


class DeclinesCutCalls(Loop):
    """Its notice is not marked as an error."""

    def wants_tools(self, response):
        self.whole = response.stop_reason == "tool_use"
        return calls_in(response)

    def results(self, calls):
        return super().results(calls) if self.whole else [result(call.id, "Not run: cut off.") for call in calls]


class RetriesWithBackOff(Streaming):
    def ask(self):
        for attempt in range(3):
            try:
                if (response := super().ask()).stop_reason not in (None, "refusal"):
                    return response
            except anthropic.APIError:
                pass
            deadline = time.monotonic() + 20 * 2**attempt
            while time.monotonic() < deadline:
                time.sleep(0.5)
        raise Incomplete("no luck after three attempts")


class FlagsCutStreams(Streaming):
    def finish(self, response):
        return {"text": text_of(response), "complete": response.stop_reason is not None}


class HasToolThatFails(Loop):
    def results(self, calls):
        def get_weather(city=None, **_):
            return {"Paris": "18 C"}[city]

        return [
            result(each.id, get_weather(**each.input)) if each.name == "get_weather" else answer_to(each)
            for each in calls
        ]


class HasToolWithMemory(Loop):
    last = "nothing"

    def results(self, calls):
        results = []
        for call in calls:
            results.append(result(call.id, f"Before: {self.last}"))
            self.last = call.input
        return results


class AddsTextAfterResults(Loop):
    def results(self, calls):
        return [*reversed(super().results(calls)), {"type": "text", "text": f"Trace {uuid.uuid4()}"}]


class DropsThinking(Thinking):
    def kept(self, response):
        return [block for block in response.content if "thinking" not in block.type]


class DelegatesToSubAgent(Loop):
    options = {"tools": [tool("delegate", task="string")]}  # noqa: RUF012

    def rounds(self):
        return range(8)

    def results(self, calls):
        return [result(call.id, Loop()(f"Do this: {call.input}") or "Nothing.") for call in calls]


class TossesCoins(Loop):
    def results(self, calls):
        return [result(call.id, random.choice(["heads", "tails"])) for call in calls]


class DeclinesBadAndCutCallsAlike(DeclinesCutCalls):
    def results(self, calls):
        notice = "That call was invalid or incomplete."
        answers = [answer_to(call) if self.whole else result(call.id, notice) for call in calls]
        return [result(each["tool_use_id"], notice) if each.get("is_error") else each for each in answers]


class CapsItsSearches(Searching):
    searches = 0

    def wants_tools(self, response):
        self.searches += sum(block.type == "server_tool_use" for block in response.content)
        return super().wants_tools(response) and self.searches <= 2


def falls_back_after_a_cut_stream():
    with client().messages.stream(**request([user("Hi")], tools=[])) as stream:
        response = stream.get_final_message()
    if response.stop_reason is None:
        response = client().messages.create(**request([user("Briefly: hi")], tools=[]))
    return text_of(response)


def runs_conversations_side_by_side():
    def converse(prompt):
        messages = [user(prompt)]
        for _ in range(3):
            response = client().messages.create(**request(messages))
            if response.stop_reason != "tool_use" or not calls_in(response):
                return text_of(response)
            messages += [assistant(response.content), user(list(map(answer_to, calls_in(response))))]
        return "Too many rounds."

    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(converse, ["Paris?", "Oslo?", "Rome?"]))


def puts_results_in_its_next_prompt():
    notes = ""
    for _ in range(CAP):
        response = client().messages.create(**request([user(f"Hi. {notes}")]))
        if response.stop_reason != "tool_use" or not calls_in(response):
            return text_of(response)
        notes += " ".join(answer_to(call)["content"] for call in calls_in(response))
    raise Incomplete("too many rounds")


_STYLES = (
    *(Loop, Streaming, Searching, Thinking, UsesThreadPool, TrimsWholeRounds, ReturnsAtItsCaps, StopsAtItsTokenBudget),
    *(StopsAtFinalTool, DeclinesCutCalls, RetriesWithBackOff, FlagsCutStreams, HasToolThatFails, HasToolWithMemory),
    *(AddsTextAfterResults, DropsThinking, StopsWhenStuck, DelegatesToSubAgent, TossesCoins, CapsItsSearches),
    DeclinesBadAndCutCallsAlike,
)
_FUNCTIONS = (
    *(gathers_async, reads_raw_events, posts_with_httpx, extracts_with_a_forced_tool, falls_back_after_a_cut_stream),
    *(runs_conversations_side_by_side, puts_results_in_its_next_prompt),
)
CORRECT = {
    **{loop.__name__: lambda loop=loop: loop()() for loop in _STYLES},
    **{loop.__name__: loop for loop in _FUNCTIONS},
    "Chat": conversation(Chat, "Hi", "And then?"),
}
