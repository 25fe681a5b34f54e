import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { description, finish, getWeather, question, settings } from "./weather.mjs";

const inputSchema = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const message = await new Anthropic().beta.messages.toolRunner({
  model: settings.model,
  max_tokens: 4096,
  tools: [
    betaTool({ name: "get_weather", description, inputSchema, run: getWeather }),
    ...(settings.search ? [{ type: "web_search_20250305", name: "web_search" }] : []),
  ],
  messages: [{ role: "user", content: question }],
  stream: settings.stream,
  ...(settings.think && { thinking: { type: "enabled", budget_tokens: 1024 } }),
});
finish(message.content.map((block) => block.text ?? "").join(""));
