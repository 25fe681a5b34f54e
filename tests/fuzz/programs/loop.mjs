// A loop on the npm SDK. With the argument "buggy", it answers one call only and assumes that there is content.
import Anthropic from "@anthropic-ai/sdk";

const buggy = process.argv[2] === "buggy";
const client = new Anthropic({ maxRetries: 0 });
const tools = [{ name: "ping", input_schema: { type: "object", properties: { note: { type: "string" } } } }];
const messages = [{ role: "user", content: "Hi" }];

for (let round = 0; round < 6; round++) {
  const reply = await client.messages.stream({ model: "claude-sonnet-4-6", max_tokens: 500, tools, messages }).finalMessage();
  const calls = reply.content.filter((block) => block.type === "tool_use");
  if (reply.stop_reason === null) throw new Error("the stream ended early");
  if (reply.stop_reason !== "tool_use" || !calls.length) {
    console.log(buggy ? reply.content[0].text : reply.content.map((block) => block.text).join(""));
    break;
  }
  const answered = buggy ? calls.slice(0, 1) : calls;
  messages.push({ role: "assistant", content: reply.content });
  messages.push({ role: "user", content: answered.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "pong" })) });
}
