from strands import Agent, tool
from strands.models.anthropic import AnthropicModel

from agents import MAX_TOKENS, QUESTION, get_weather

WAYS = ("sync-stream", "async-stream")


def build(way, settings):
    model = AnthropicModel(
        model_id=settings.model, max_tokens=MAX_TOKENS, params=settings.thinking, anthropic_tools=settings.server_tools
    )
    tools = [tool(get_weather)]

    def agent():  # each keeps its history
        return Agent(model=model, tools=tools, callback_handler=None)

    def ask():
        return str(agent()(QUESTION)).strip()

    async def ask_async():
        return str(await agent().invoke_async(QUESTION)).strip()

    return ask_async if "async" in way else ask
