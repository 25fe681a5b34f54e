"""A loop written for one tool call at a time. It has a bug."""

from anthropic import Anthropic

from examples.weather import MODEL, TOOLS, run_tool, text_of

client = Anthropic()


def run(prompt):
    messages = [{"role": "user", "content": prompt}]
    for _ in range(10):
        response = client.messages.create(model=MODEL, max_tokens=1024, tools=TOOLS, messages=messages)
        call = next((block for block in response.content if block.type == "tool_use"), None)
        if response.stop_reason != "tool_use" or call is None:
            return text_of(response)
        messages.append({"role": "assistant", "content": response.content})
        messages.append({"role": "user", "content": [run_tool(call)]})
    raise RuntimeError("no answer after 10 requests")
