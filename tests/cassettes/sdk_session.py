"""A short session of the real SDK against a mock transport. Run it to get what the SDK logs or traces.

It runs on any SDK version.
"""

import contextlib
import json

import anthropic

if anthropic.__version__.startswith("0."):
    import httpx
else:
    import httpx2 as httpx

KEY = "planted-key-of-no-known-shape"
TOOLS = [{"name": "weather", "description": "It's live.", "input_schema": {"type": "object"}}]
THINKING = {"type": "thinking", "thinking": "Look it up.", "signature": "c2lnbmVk"}
CALL = {"type": "tool_use", "id": "toolu_01A", "name": "weather", "input": {"city": "Zürich", "days": -1.5}}
ANSWER = {"type": "text", "text": 'It\'s "sunny".\n'}
REFUSAL = {"type": "invalid_request_error", "message": "messages.4: that won't do"}


def message(number, content, stop_reason):
    return {
        "id": f"msg_0{number}",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-6",
        "content": content,
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }


def event_stream(*events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


def replies():
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    yield httpx.Response(529, json=overloaded, headers={"retry-after-ms": "1"})
    yield httpx.Response(200, json=message(1, [THINKING, CALL], "tool_use"), headers={"request-id": "req_01"})
    body = event_stream(
        {"type": "message_start", "message": message(2, [], None)},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": ANSWER["text"]}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    )
    yield httpx.Response(200, content=body, headers={"content-type": "text/event-stream"})
    yield httpx.Response(400, json={"type": "error", "error": REFUSAL})
    yield httpx.ConnectError("no route")


def run_tools(**options):
    """The tool runner, which sends only the new messages, on a thread."""

    @anthropic.beta_tool
    def weather(city: str, days: float) -> str:
        """Looks it up."""
        return "18 C"

    answers = [message(1, [CALL], "tool_use"), message(2, [ANSWER], "end_turn")]
    with client_for((httpx.Response(200, json=each) for each in answers), options) as client:
        messages = [{"role": "user", "content": "Weather?"}]
        client.beta.messages.tool_runner(
            model="claude-sonnet-4-6", max_tokens=99, tools=[weather], messages=messages
        ).until_done()


def client_for(upcoming, options):
    def answer(request):
        if isinstance(reply := next(upcoming), Exception):
            raise reply
        return reply

    http_client = httpx.Client(transport=httpx.MockTransport(answer))
    return anthropic.Anthropic(api_key=KEY, base_url="http://127.0.0.1:9", http_client=http_client, **options)


def run(**options):
    with client_for(replies(), options) as client:
        messages = [{"role": "user", "content": "Weather?"}]
        request = {"model": "claude-sonnet-4-6", "max_tokens": 99, "system": "Be brief.", "tools": TOOLS}
        first = client.messages.create(messages=messages, **request)
        messages.append({"role": "assistant", "content": first.content})
        result = {"type": "tool_result", "tool_use_id": CALL["id"], "content": "18 C"}
        messages.append({"role": "user", "content": [result]})
        with client.messages.stream(messages=messages, **request) as stream:
            messages.append({"role": "assistant", "content": stream.get_final_text()})
        messages.append({"role": "user", "content": "Thanks"})
        with contextlib.suppress(anthropic.BadRequestError):
            client.beta.messages.create(messages=messages, betas=["some-beta"], extra_body={"top_k": 3}, **request)
        with contextlib.suppress(anthropic.APIConnectionError):
            client.with_options(max_retries=0).messages.create(messages=messages, **request)


def spans(content_mode="content", session=run, **traces):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    session(open_telemetry={"tracer_provider": provider, "traces": {"content_mode": content_mode, **traces}})
    return exporter.get_finished_spans()


if __name__ == "__main__":
    run()
