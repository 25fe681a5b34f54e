import { anthropic } from "@ai-sdk/anthropic";
import { ToolLoopAgent, tool } from "ai";
import { z } from "zod";
import { description, finish, getWeather, question, settings } from "./weather.mjs";

const agent = new ToolLoopAgent({
  model: anthropic(settings.model),
  maxOutputTokens: 4096,
  tools: {
    get_weather: tool({ description, inputSchema: z.object({ city: z.string() }), execute: getWeather }),
    ...(settings.search && { web_search: anthropic.tools.webSearch_20250305() }),
  },
  providerOptions: { anthropic: settings.think ? { thinking: { type: "enabled", budgetTokens: 1024 } } : {} },
});

if (settings.stream) {
  const result = await agent.stream({ prompt: question });
  for await (const part of result.fullStream) {
    if (part.type === "error") throw part.error;
  }
  finish(await result.text);
} else {
  finish((await agent.generate({ prompt: question })).text);
}
