from agno.agent import Agent
from agno.models.anthropic import Claude
from agno.run.agent import RunOutput
from agno.run.base import RunStatus

from agents import ALL_WAYS, MAX_TOKENS, QUESTION, get_weather

WAYS = ALL_WAYS


def build(way, settings):
    model = Claude(id=settings.model, max_tokens=MAX_TOKENS, **settings.thinking)
    agent = Agent(model=model, tools=[get_weather, *settings.server_tools], telemetry=False)

    def ask():
        if "stream" in way:
            return answer_in(list(agent.run(QUESTION, stream=True, yield_run_output=True))[-1])
        return answer_in(agent.run(QUESTION))

    async def ask_async():
        if "stream" in way:
            return answer_in([event async for event in agent.arun(QUESTION, stream=True, yield_run_output=True)][-1])
        return answer_in(await agent.arun(QUESTION))

    return ask_async if "async" in way else ask


def answer_in(output):
    """Agno returns a failure where others raise it."""
    if not isinstance(output, RunOutput) or output.status != RunStatus.completed:
        raise RuntimeError(output.content)
    return output.content or ""
