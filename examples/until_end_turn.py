"""`while True`, leaving only on `end_turn`. It has bugs."""

from anthropic import Anthropic

from examples.weather import MODEL, TOOLS, run_tool, text_of

client = Anthropic()


def run(prompt):
    messages = [{"role": "user", "content": prompt}]
    while True:
        response = client.messages.create(model=MODEL, max_tokens=1024, tools=TOOLS, messages=messages)
        if response.stop_reason == "end_turn":
            return text_of(response)
        if response.stop_reason == "tool_use":
            results = [run_tool(block) for block in response.content if block.type == "tool_use"]
            messages.append({"role": "assistant", "content": response.content})
            messages.append({"role": "user", "content": results})
