"""Running an agent: hangs, sleeps, event loops and prints."""

import asyncio
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pytest

from stopreason import FakeClaude, Script, answer, call, error, fuzz, say
from stopreason.strategies.agents import Function
from tests.fuzz.support import findings_of
from tests.quality.correct_loops import gathers_async
from tests.quality.parts import Loop

ONE_ROUND = Script(call("get_weather"), then=answer())


def outcome_of(function, **options):
    fake = FakeClaude().script(then=answer()).open()
    try:
        with Function(function, **options) as agent:
            return agent.run(fake)
    finally:
        fake.close()


def spins():
    while True:
        pass


def polls():
    while True:
        time.sleep(1)


async def awaits_nothing():
    await asyncio.Event().wait()


async def sleeps_a_day():
    await asyncio.sleep(86_400)


@pytest.mark.parametrize("hang", [spins, polls, awaits_nothing, sleeps_a_day, lambda: time.sleep(3600)])
def test_a_hang_is_stopped_and_located(hang):
    outcome = outcome_of(hang, hang_after=0.1)
    assert outcome.ending == "hung"
    assert "test_running.py" in outcome.location
    assert "stopreason-agent" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.slow
def test_a_hang_after_one_kind_of_reply_is_a_runaway_with_its_script():
    class WaitsAfterRefusal(Loop):
        def finish(self, response):
            if response.stop_reason == "refusal":
                time.sleep(10_000)
            return super().finish(response)

    [finding] = findings_of(lambda: WaitsAfterRefusal()())
    assert (finding.kind, repr(finding.script)) == ("runaway", "Script(refuse(), then=answer())")


@pytest.mark.slow
def test_a_reply_that_hangs_the_loop_is_not_tried_again_at_later_turns():
    hangs = []

    class WaitsAfterUnknownStop(Loop):
        def finish(self, response):
            if response.stop_reason == "future_reason":
                hangs.append(len(self.messages))
                time.sleep(10_000)
            return super().finish(response)

    assert [finding.kind for finding in findings_of(lambda: WaitsAfterUnknownStop()())] == ["runaway"]
    assert set(hangs) == {1}


def test_a_blocked_thread_cannot_reach_a_later_fake():
    gate, threads = threading.Event(), []

    def blocked():
        threads.append(threading.current_thread())
        try:
            gate.wait()
        finally:
            Loop()()

    assert outcome_of(blocked, hang_after=0.1).ending == "hung"
    with FakeClaude() as later:
        gate.set()
        threads[0].join(10)
    assert not threads[0].is_alive()
    assert not later.transcript.requests


def test_a_loop_that_swallows_everything_is_still_stopped(pytester):
    # In a process of its own, since nothing can end that thread.
    program = pytester.makepyfile("""
        import httpx, stopreason
        body = {"model": "claude-sonnet-4-6", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
        headers = {"x-api-key": "key", "anthropic-version": "2023-06-01"}
        def agent():
            while True:
                try:
                    httpx.post("https://api.anthropic.com/v1/messages", json=body, headers=headers)
                except:
                    pass
        stopreason.fuzz(agent, only=stopreason.Script(), max_requests=5)
    """)
    pytester.run(sys.executable, program, timeout=120).stderr.fnmatch_lines(["*runaway: *after 5 requests*"])


def test_sleeps_take_no_time_and_move_every_clock():
    def agent():
        before = time.monotonic(), time.time()
        time.sleep(100)
        sleep(100)
        asyncio.run(asyncio.sleep(100))
        return time.monotonic() - before[0], time.time() - before[1]

    assert outcome_of(agent).value == pytest.approx((300, 300), abs=20)


def test_sleepers_in_threads_wake_in_their_real_order():
    def agent():
        woken = []

        def nap(seconds):
            time.sleep(seconds)
            woken.append(seconds)

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(nap, (300, 100, 200)))
        return woken

    assert outcome_of(agent).value == [100, 200, 300]


def test_the_clock_waits_for_a_job_that_a_pool_has_not_picked_up_yet():
    def agent():
        woken = []

        def nap(seconds):
            time.sleep(seconds)
            woken.append(seconds)

        # Its thread looks idle while it runs this built-in, as it does while it waits for a core.
        with ThreadPoolExecutor(1, initializer=real_sleep, initargs=(0.1,)) as pool:
            pool.submit(nap, 100)
            nap(300)
        return woken

    real_sleep = time.sleep
    assert outcome_of(agent).value == [100, 300]


def test_a_time_out_around_real_work_does_not_fire():
    async def agent():
        return await asyncio.wait_for(asyncio.to_thread(sum, range(2_000_000)), 30)

    assert outcome_of(agent).ending == "returned"


def test_back_off_after_an_error_is_no_hang():
    def agent():
        try:
            return Loop()()
        except Exception:
            time.sleep(3600)
            return Loop()()

    assert fuzz(agent, only=Script(error(400))).requests == 2


def test_nothing_stays_patched():
    def patched():
        return time.sleep, time.monotonic, time.time, sleep, asyncio.BaseEventLoop._run_once, sys.stdout, sys.stdin

    before = patched()
    fuzz(gathers_async, only=ONE_ROUND)
    assert patched() == before


def test_inside_a_running_event_loop_and_beside_the_fixture(claude):
    async def test():
        return fuzz(gathers_async, only=ONE_ROUND)

    claude.script(say("Mine."))
    assert asyncio.run(test()).requests == 2
    assert Loop()() == "Mine."


def test_prints_are_kept_from_the_report(capsys):
    assert outcome_of(lambda: print("noise")).output == "noise\n"
    assert capsys.readouterr().out == ""


def test_without_a_hang_limit_it_runs_in_the_callers_thread():
    assert outcome_of(threading.current_thread, hang_after=None).value is threading.current_thread()


def test_generators_are_run_to_their_end():
    async def chunks():
        yield "a"
        yield "b"

    assert outcome_of(chunks).value == outcome_of(lambda: (chunk for chunk in "ab")).value == ["a", "b"]
