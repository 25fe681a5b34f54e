"""The clients and frameworks under test, at the versions in docs/compatibility.md."""

from dataclasses import dataclass

SDK = "anthropic[aiohttp]==2.25.0"
NODE = 26


@dataclass(frozen=True)
class Stack:
    agent: str  # its module in programs/agents
    requirements: tuple[str, ...] = (SDK,)
    packages: tuple[str, ...] = ()  # from npm


STACKS = {
    "sdk-0.40": Stack("sdk", ("anthropic==0.40.0",)),
    "sdk-0.72": Stack("sdk", ("anthropic==0.72.1",)),
    "sdk-0.125": Stack("sdk", ("anthropic==0.125.0",)),
    "sdk-1.17": Stack("sdk", ("anthropic==1.17.0",)),
    "sdk-2.25": Stack("sdk"),
    "aiohttp-0.125": Stack("sdk_aiohttp", ("anthropic[aiohttp]==0.125.0",)),
    "aiohttp-2.25": Stack("sdk_aiohttp"),
    "runner-1.0": Stack("runner", ("anthropic==1.0.0",)),
    "runner-1.1": Stack("runner", ("anthropic==1.1.0",)),
    "runner-2.25": Stack("runner"),
    "pydantic-ai": Stack("pydantic_ai", (SDK, "pydantic-ai-slim[anthropic]==2.85.0")),
    "langchain": Stack(
        "langchain",
        (SDK, "langchain==1.7.2", "langchain-anthropic==1.9.3", "langchain-core==1.9.9", "langgraph==1.3.7"),
    ),
    "litellm": Stack("litellm", (SDK, "litellm==1.116.0")),
    "strands": Stack("strands", (SDK, "strands-agents[anthropic]==1.72.0")),
    "agno": Stack("agno", (SDK, "agno==3.3.7")),
    "npm-sdk": Stack("npm_sdk", packages=("@anthropic-ai/sdk@1.25.0",)),
    "vercel": Stack("vercel", packages=("ai@7.1.25", "@ai-sdk/anthropic@4.0.129", "zod@4.7.3")),
}
