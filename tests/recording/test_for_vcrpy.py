import asyncio
from copy import deepcopy

import anthropic
import pytest
import requests
import vcr

from stopreason import call, say
from stopreason.cassettes import for_vcrpy, load
from tests.recording.agents import KEY, agent, ask, ask_async, question, send, texts


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cassette.yaml"


def cassette(path, **options):
    return for_vcrpy.configure(vcr.VCR(), **options).use_cassette(path)


@pytest.mark.parametrize("stream", [False, True])
def test_a_loop_replays_with_another_key(upstream, path, stream):
    upstream.script(call("look", {}), say("Done."))
    for key in (KEY, "the-dummy-key-in-ci"):
        with cassette(path), anthropic.Anthropic(api_key=key) as client:
            assert agent(client, tool=lambda: f"my key is {client.api_key}", stream=stream) == "Done."
    assert len(upstream.transcript.requests) == 2


def test_each_request_gets_its_own_reply_whatever_the_order_or_spelling(upstream, path):
    upstream.script(say("One."), say("Two."))
    with cassette(path):
        ask("First?"), ask("Second?")
    with cassette(path), anthropic.Anthropic() as client:
        assert asyncio.run(ask_async("Second?")) == "Two."
        assert send(client, question([{"type": "text", "text": "First?"}])).content[0].text == "One."


@pytest.mark.parametrize(
    ("changed", "reason"), [({"prompt": "Changed?"}, "messages.0.content"), ({"stream": True}, "is streamed")]
)
def test_a_changed_request_is_refused_with_the_reason(upstream, path, changed, reason):
    upstream.script(say("One."))
    with cassette(path):
        ask()
    with cassette(path), pytest.raises(anthropic.APIConnectionError) as raised:
        ask(max_retries=0, **changed)
    assert reason in str(raised.value.__cause__)


def test_ignored_text_may_differ(upstream, path):
    upstream.script(say("One."))
    for day in (5, 6):
        with cassette(path, ignore_patterns=[r"\d+"]):
            assert ask(f"It is day {day}.") == "One."


def test_other_traffic_and_the_users_own_filter_still_work(upstream, path):
    seen = []
    recorder = for_vcrpy.configure(vcr.VCR(before_record_request=lambda request: seen.append(request.uri) or request))
    url, headers = f"{upstream.url}/v1/models", {"x-api-key": KEY, "anthropic-version": "2023-06-01"}
    replies = []
    for _ in range(2):
        with recorder.use_cassette(path) as played:
            replies.append(requests.get(url, headers=headers).json())
    assert (replies[0], played.play_count, set(seen)) == (replies[1], 1, {url})
    assert KEY not in path.read_text()


def test_the_filters_work_after_pytest_recording_has_copied_them(upstream, path):
    scrubber = for_vcrpy.Scrubber()
    filters = {
        "before_record_request": deepcopy(scrubber.request),
        "before_record_response": deepcopy(scrubber.response),
    }
    upstream.script(say(f"Your key is {KEY}."))
    with vcr.use_cassette(path, **filters):
        ask()
    assert texts(load(path)) == ["Your key is [REDACTED]."]
