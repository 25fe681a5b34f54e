"""A fault is the same to a client whether it crosses a socket or not."""

import asyncio

import anthropic
import pytest

from stopreason import FakeClaude, error, say
from tests.server.serving import client, question

TEXT = say("Grüße, and then some more text.").chunks(4)
FAULTS = {
    "none": TEXT,
    "drop before the body": TEXT.cut(0),
    "drop midway": TEXT.cut(),
    "drop at the end": TEXT.cut("message_stop"),
    "drop of an error": error(400).cut(),
    "clean close": TEXT.cut(clean=True),
    "clean close at once": TEXT.cut(0, clean=True),
    "stall": TEXT.stall(),
    "late start": TEXT.delay(30),
    "short stall": TEXT.stall(0.001).delay(0.001, 0.001),
    "packets": TEXT.packets(7),
    "error event": TEXT.fail(529),
    "unknown event": TEXT.unknown_event(),
    "error": error(429),
}


def sync_call(options, stream, seen):
    with client(**options) as sdk:
        answer = sdk.messages.create(**question(), stream=stream)
        seen.extend(answer if stream else [answer])


def async_call(options, stream, seen):
    async def run():
        async with client(kind=anthropic.AsyncAnthropic, **options) as sdk:
            answer = await sdk.messages.create(**question(), stream=stream)
            if stream:
                async for event in answer:
                    seen.append(event)
            else:
                seen.append(answer)

    asyncio.run(run())


def outcome(call, turn, stream, over_socket, timeout):
    seen, raised = [], []
    with FakeClaude() as claude:
        claude.script(turn)
        try:
            call({"url": claude.url if over_socket else None, "max_retries": 0, "timeout": timeout}, stream, seen)
        except Exception as failure:
            raised = [type(failure), type(failure.__cause__) if isinstance(failure, anthropic.APIError) else None]
    return [each.to_dict() for each in seen], raised


@pytest.mark.parametrize("call", [sync_call, async_call])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_socket_gives_what_the_process_does(fault, stream, call):
    timeout = 0.25 if fault in ("stall", "late start") else 20
    expected = outcome(call, FAULTS[fault], stream, False, timeout)
    assert expected != ([], []) or fault == "clean close at once"
    assert outcome(call, FAULTS[fault], stream, True, timeout) == expected
