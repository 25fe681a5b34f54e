"""Small agents on the real SDK, and what the tests ask of their recordings."""

import anthropic

KEY = "planted-gateway-credential"  # no pattern knows this shape
MODEL = "claude-sonnet-4-6"
TOOLS = [{"name": "look", "description": "Looks.", "input_schema": {"type": "object"}}]


def question(prompt="Hello?", **fields):
    return {"model": MODEL, "max_tokens": 1000, "messages": [{"role": "user", "content": prompt}], **fields}


def send(client, request, stream=False):
    if not stream:
        return client.messages.create(**request)
    with client.messages.stream(**request) as events:
        return events.get_final_message()


def ask(prompt="Hello?", stream=False, **options):
    with anthropic.Anthropic(**options) as client:
        return send(client, question(prompt), stream).content[0].text


async def ask_async(prompt="Hello?", stream=False, **options):
    async with anthropic.AsyncAnthropic(**options) as client:
        if not stream:
            return (await client.messages.create(**question(prompt))).content[0].text
        async with client.messages.stream(**question(prompt)) as events:
            return await events.get_final_text()


def agent(client, prompt="Hello?", tool=lambda: "seen", stream=False, **fields):
    request = question(prompt, tools=TOOLS, **fields)
    while (reply := send(client, request, stream)).stop_reason == "tool_use":
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": tool()} for call in calls]
        request["messages"] += {"role": "assistant", "content": reply.content}, {"role": "user", "content": results}
    return reply.content[0].text


def prompts(cassette):
    return [exchange.request["messages"][0]["content"] for exchange in cassette.exchanges]


def texts(cassette):
    return [exchange.message["content"][0]["text"] for exchange in cassette.exchanges]
