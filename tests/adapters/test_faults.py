import asyncio
import socket
import threading
import time

import anthropic
import anyio.to_thread
import httpx2
import pytest

from stopreason import AgentBug, FakeClaude, error, say
from tests.sdk import create, once, params, streamed

LONG = say("Héllo wörld, 日本語 😀, " * 3)


@pytest.mark.parametrize(
    ("status", "raised"),
    [
        (400, anthropic.BadRequestError),
        (401, anthropic.AuthenticationError),
        (402, anthropic.PaymentRequiredError),
        (403, anthropic.PermissionDeniedError),
        (404, anthropic.NotFoundError),
        (409, anthropic.ConflictError),
        (413, anthropic.ContentTooLargeError),
        (429, anthropic.RateLimitError),
        (500, anthropic.InternalServerError),
        (504, anthropic.GatewayTimeoutError),
        (529, anthropic.OverloadedError),
    ],
)
def test_each_error_status(claude, status, raised):
    claude.script(then=error(status))
    with pytest.raises(raised):
        streamed(client=anthropic.Anthropic())
    assert len(claude.transcript.requests) == (3 if status in (409, 429, 500, 504, 529) else 1)


def test_retry_after_is_waited_out_on_the_fakes_clock(claude):
    claude.script(error(429, retry_after=3000), LONG.cut(), say("a"))
    assert create(client=anthropic.Anthropic()).content[0].text == "a"
    assert 3000 < claude.engine.clock.now() < 3002


def test_an_error_event_comes_after_status_200():
    with pytest.raises(anthropic.APIStatusError) as caught:
        once(LONG.fail("overloaded_error"), streamed)
    assert (caught.value.status_code, caught.value.body["error"]["type"]) == (200, "overloaded_error")
    with pytest.raises(anthropic.OverloadedError):
        once(LONG.fail())


def test_a_clean_early_close_raises_nothing_and_has_no_stop_reason():
    message = once(LONG.chunks(4).cut(after=4, clean=True), streamed)
    assert (message.stop_reason, len(message.content[0].text)) == (None, 30)
    assert once(LONG.cut(after=-1, clean=True), streamed).stop_reason == "end_turn"


@pytest.mark.parametrize("turn", [LONG.packets(1), LONG.unknown_event(), LONG.stall(30), LONG.delay(30, between=30)])
def test_awkward_delivery_loses_nothing(turn):
    assert once(turn, streamed).content[0].text == once(turn).content[0].text == LONG.parts[0].text


def test_a_stall_ends_in_the_clients_time_out():
    with pytest.raises(anthropic.APITimeoutError):
        once(LONG.stall())
    with pytest.raises((httpx2.ReadTimeout, anthropic.APITimeoutError)):
        once(LONG.stall(), streamed)


def test_a_stall_with_no_time_out_is_a_hang():
    with pytest.raises(AgentBug, match="would wait for ever"):
        once(LONG.stall(), streamed, timeout=None)


def test_an_agents_own_asyncio_time_out_fires_on_virtual_time():
    async def run():
        client, loop = anthropic.AsyncAnthropic(), asyncio.get_running_loop()
        bystander = loop.call_later(100_000, print)
        with FakeClaude() as claude:
            claude.script(say("in time").delay(250), say("late").delay(350))
            assert await asyncio.wait_for(client.messages.create(**params()), 300)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.messages.create(**params()), 300)
        assert "time" not in vars(loop)
        assert bystander.when() - loop.time() == pytest.approx(100_000 - 550, abs=60)

    asyncio.run(run())


async def in_a_child(_, seconds):
    await (await asyncio.create_subprocess_exec("sleep", str(seconds))).wait()


async def on_a_socket(sleep, seconds):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        threading.Timer(seconds, theirs.send, [b"x"]).start()
        await asyncio.get_running_loop().sock_recv(ours, 1)


@pytest.mark.parametrize("outside", [asyncio.to_thread, anyio.to_thread.run_sync, in_a_child, on_a_socket])
def test_virtual_time_waits_for_real_work(claude, outside):
    claude.script(say("a").delay(500))

    async def run():
        tool = asyncio.wait_for(outside(time.sleep, 0.1), 100)
        return await asyncio.gather(anthropic.AsyncAnthropic().messages.create(**params()), tool)

    assert asyncio.run(run())[0].content[0].text == "a"


def test_the_clock_is_charged_only_for_time_that_passed(claude):
    claude.script(say("a").stall(), then=say("b").delay(20))

    async def run():
        create = anthropic.AsyncAnthropic().messages.create
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(create(**params()), 5)
        await asyncio.gather(*(create(**params()) for _ in range(20)))

    asyncio.run(run())
    assert claude.engine.clock.now() == 20


def test_real_time_really_waits():
    with FakeClaude(real_time=True) as claude:
        claude.script(say("a").delay(0.2))
        started = time.monotonic()
        create()
    assert time.monotonic() - started >= 0.2
