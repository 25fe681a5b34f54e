from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic

from agents import ALL_WAYS, MAX_TOKENS, QUESTION, get_weather

WAYS = ALL_WAYS


def build(way, settings):
    model = ChatAnthropic(model=settings.model, max_tokens=MAX_TOKENS, streaming="stream" in way, **settings.thinking)
    agent = create_agent(model, [get_weather, *settings.server_tools])

    def ask():
        return agent.invoke({"messages": [QUESTION]})["messages"][-1].text

    async def ask_async():
        return (await agent.ainvoke({"messages": [QUESTION]}))["messages"][-1].text

    return ask_async if "async" in way else ask
