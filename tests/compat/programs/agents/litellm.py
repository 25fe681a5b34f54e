"""LiteLLM has no loop. This one is careful, so that a fault is LiteLLM's: it trusts only `finish_reason`."""

import json

import litellm

from agents import ALL_WAYS, DESCRIPTION, MAX_TOKENS, QUESTION, SCHEMA, get_weather

WAYS = ALL_WAYS
MAX_STEPS = 10
TOOL = {"type": "function", "function": {"name": "get_weather", "description": DESCRIPTION, "parameters": SCHEMA}}


def build(way, settings):
    request = {
        "model": f"anthropic/{settings.model}",
        "max_tokens": MAX_TOKENS,
        "tools": [TOOL, *settings.server_tools],
        "stream": "stream" in way,
        **settings.thinking,
    }

    def ask():
        messages = [{"role": "user", "content": QUESTION}]
        for _ in range(MAX_STEPS):
            response = litellm.completion(messages=messages, **request)
            if "stream" in way:
                response = litellm.stream_chunk_builder(list(response))
            if (answer := take(response, messages)) is not None:
                return answer
        raise RuntimeError("too many steps")

    async def ask_async():
        messages = [{"role": "user", "content": QUESTION}]
        for _ in range(MAX_STEPS):
            response = await litellm.acompletion(messages=messages, **request)
            if "stream" in way:
                response = litellm.stream_chunk_builder([chunk async for chunk in response])
            if (answer := take(response, messages)) is not None:
                return answer
        raise RuntimeError("too many steps")

    return ask_async if "async" in way else ask


def take(response, messages):
    """The answer, or None once the reply and its results have been added to `messages`."""
    if response is None:
        raise RuntimeError("the stream was empty")
    (choice,) = response.choices
    if choice.finish_reason != "tool_calls" or not choice.message.tool_calls:
        return choice.message.content or ""
    messages.append(choice.message)
    for call in choice.message.tool_calls:
        if not call.id.startswith("srvtoolu_"):
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result_of(call.function)})
    return None


def result_of(function):
    try:
        return {"get_weather": get_weather}[function.name](**json.loads(function.arguments))
    except (KeyError, TypeError, ValueError) as error:
        return f"Error: {error!r}"
