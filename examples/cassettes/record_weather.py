"""Makes weather.jsonl: `python -m examples.cassettes.record_weather`. The upstream is our own server, on loopback."""

import os
from pathlib import Path

from stopreason import FakeClaude, call, reply, say
from stopreason.cassettes import load
from stopreason.cassettes.recording import use_cassette

PATH = Path(__file__).with_name("weather.jsonl")

if __name__ == "__main__":
    server = FakeClaude().script(reply("I'll check.", call("get_weather", {"city": "Paris"})), say("It is 18 C."))
    os.environ.update(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY="not-a-real-key")
    from examples import correct_loop  # its client reads the environment on import

    with use_cassette(PATH, mode="rewrite"):
        correct_loop.run("Weather in Paris?")
    cassette = load(PATH)
    cassette.origin = (
        "Recorded against stopreason's own server on loopback, not the real API. The replies are scripted."
    )
    cassette.save(PATH)
