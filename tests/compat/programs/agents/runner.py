import anthropic

import agents
from agents import ALL_WAYS, MAX_TOKENS, QUESTION, text_of

WAYS = ALL_WAYS


async def get_weather(city: str) -> str:
    """The weather in a city."""
    return agents.get_weather(city)


def build(way, settings):
    client = anthropic.AsyncAnthropic() if "async" in way else anthropic.Anthropic()
    tool = anthropic.beta_async_tool(get_weather) if "async" in way else anthropic.beta_tool(agents.get_weather)

    def runner():
        return client.beta.messages.tool_runner(
            model=settings.model,
            max_tokens=MAX_TOKENS,
            tools=[tool, *settings.server_tools],
            messages=[{"role": "user", "content": QUESTION}],
            stream="stream" in way,
            **settings.thinking,
        )

    def ask():
        return text_of(runner().until_done())

    async def ask_async():
        return text_of(await runner().until_done())

    return ask_async if "async" in way else ask
