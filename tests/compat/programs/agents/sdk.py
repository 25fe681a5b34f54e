"""A loop written by hand, with only what every version of the SDK has."""

import anthropic

from agents import ALL_WAYS, DESCRIPTION, MAX_TOKENS, QUESTION, SCHEMA, get_weather, text_of

WAYS = ALL_WAYS


def build(way, settings, http_client=None):
    client = anthropic.AsyncAnthropic(http_client=http_client) if "async" in way else anthropic.Anthropic()
    tools = [{"name": "get_weather", "description": DESCRIPTION, "input_schema": SCHEMA}]
    request = {"model": settings.model, "max_tokens": MAX_TOKENS, "tools": tools, "extra_body": settings.thinking}

    def ask():
        messages = [{"role": "user", "content": QUESTION}]
        while True:
            if "stream" in way:
                with client.messages.stream(messages=messages, **request) as stream:
                    message = stream.get_final_message()
            else:
                message = client.messages.create(messages=messages, **request)
            if message.stop_reason != "tool_use":
                return text_of(message)
            messages += answered(message)

    async def ask_async():
        messages = [{"role": "user", "content": QUESTION}]
        while True:
            if "stream" in way:
                async with client.messages.stream(messages=messages, **request) as stream:
                    message = await stream.get_final_message()
            else:
                message = await client.messages.create(messages=messages, **request)
            if message.stop_reason != "tool_use":
                return text_of(message)
            messages += answered(message)

    return ask_async if "async" in way else ask


def answered(message):
    calls = [block for block in message.content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": get_weather(**call.input)} for call in calls]
    return [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]
