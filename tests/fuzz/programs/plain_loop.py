"""A loop on the standard library alone, so that it starts quickly. Its argument names a bug."""

import json
import os
import subprocess
import sys
from http.client import HTTPConnection

BUG = sys.argv[1]
TOOLS = [{"name": "ping", "input_schema": {"type": "object"}}]
HEADERS = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}


def ask(messages):
    connection = HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    body = {"model": "claude-sonnet-4-6", "max_tokens": 500, "tools": TOOLS, "messages": messages}
    connection.request("POST", "/v1/messages", json.dumps(body), HEADERS | {"content-type": "application/json"})
    return json.load(connection.getresponse())


if BUG == "hangs":
    print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid, flush=True)
    os.wait()
messages = [{"role": "user", "content": input()}]
for _ in range(10**9 if BUG == "retries" else 5):
    reply = ask(messages)
    if reply["type"] == "error":
        if BUG == "retries":
            continue
        sys.exit("the request failed")
    calls = [block for block in reply["content"] if block["type"] == "tool_use"]
    if reply["stop_reason"] != "tool_use" or not calls:
        print(reply["content"][0] if BUG == "indexes" else reply["content"])
        break
    results = [{"type": "tool_result", "tool_use_id": call["id"], "content": "pong"} for call in calls]
    messages += [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": results}]
