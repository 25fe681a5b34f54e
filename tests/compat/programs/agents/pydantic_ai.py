from pydantic_ai import Agent
from pydantic_ai.capabilities import WebSearch

from agents import MAX_TOKENS, QUESTION, THINKING, get_weather

WAYS = ("sync", "async", "async-stream")


def build(way, settings):
    agent = Agent(
        f"anthropic:{settings.model}",
        tools=[get_weather],
        capabilities=[WebSearch()] if settings.search else [],
        model_settings={"max_tokens": MAX_TOKENS} | ({"anthropic_thinking": THINKING} if settings.think else {}),
        defer_model_check=True,  # or it wants a key at once
    )

    async def listen(context, events):
        async for _ in events:
            pass

    def ask():
        return agent.run_sync(QUESTION).output

    async def ask_async():
        return (await agent.run(QUESTION, event_stream_handler=listen if "stream" in way else None)).output

    return ask_async if "async" in way else ask
