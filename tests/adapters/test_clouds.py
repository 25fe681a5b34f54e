import asyncio
import json

import anthropic
import boto3
import httpx
import pytest

from stopreason import call, error, reply, say
from stopreason.adapters.hosts import Hosts
from stopreason.protocol.clouds import cloud_route
from tests.sdk import WEATHER, assistant, bug, create, params, results, streamed, user

BEDROCK_MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
CLOUDS = {
    "Bedrock": ({"aws_region": "us-east-1"}, "", BEDROCK_MODEL, "msg_bdrk_01"),
    "Vertex": ({"region": "us-east5", "project_id": "p"}, "/v1", "claude-haiku-4-5@20251001", "msg_vrtx_01"),
    "Foundry": ({"api_key": "key"}, "/anthropic", "my-deployment", "msg_01"),
}


@pytest.fixture(autouse=True)
def no_cloud_look_ups(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")


def client_for(cloud, claude, prefix=""):
    options, path, model, _ = CLOUDS[cloud]
    base_url = claude._interception.loopback + path
    return getattr(anthropic, f"{prefix}Anthropic{cloud}")(base_url=base_url, max_retries=0, **options), model


@pytest.mark.parametrize("send", [create, streamed])
@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_tool_loop_with_no_credentials(claude, cloud, send):
    client, model = client_for(cloud, claude)
    claude.script(reply("Hé.", call("get_weather", {"city": "Paris"})).packets(7), say("Mild."))
    first = send(client=client, model=model, tools=[WEATHER])
    assert first.id.startswith(CLOUDS[cloud][3])
    assert (first.content[0].text, first.content[1].input) == ("Hé.", {"city": "Paris"})
    with pytest.raises(anthropic.BadRequestError, match="tool_result"):
        send(user(), assistant(first), user("No."), client=client, model=model)
    assert send(user(), assistant(first), results(first), client=client, model=model).content[0].text == "Mild."
    assert bug(claude).findings[0].kind == "pairing"


@pytest.mark.parametrize("cloud", CLOUDS)
def test_async_counting_betas_and_faults(claude, cloud):
    client, model = client_for(cloud, claude, "Async")
    claude.script(say("one two three").fail(), error(429), say("a"))

    async def run():
        assert (await client.messages.count_tokens(model=model, messages=[user()])).input_tokens > 0
        with pytest.raises(anthropic.APIStatusError, match="Overloaded"):
            async with client.messages.stream(**params(model=model)) as stream:
                await stream.until_done()
        with pytest.raises(anthropic.RateLimitError):
            await client.messages.create(**params(model=model))
        edits = {"edits": [{"type": "clear_tool_uses_20250919"}]}
        fields = params(model=model, betas=["context-management-2025-06-27"], context_management=edits)
        assert (await client.beta.messages.create(**fields)).context_management.applied_edits == []

    asyncio.run(run())


def test_boto3_reads_our_event_stream_over_the_socket(claude):
    claude.script(say("abc").chunks(3))
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=claude.url, **keys)
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": [user()]})
    stream = client.invoke_model_with_response_stream(modelId=BEDROCK_MODEL, body=body)["body"]
    events = [json.loads(event["chunk"]["bytes"]) for event in stream]
    client.close()
    assert [event["delta"]["text"] for event in events if event["type"] == "content_block_delta"] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("url", "ours"),
    [
        (f"https://bedrock-runtime.eu-west-1.amazonaws.com/model/{BEDROCK_MODEL}/invoke", True),
        ("https://bedrock-runtime.eu-west-1.amazonaws.com/model/amazon.titan-embed-text-v2:0/invoke", False),
        ("https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/l/publishers/anthropic/models/m:x", True),
        ("https://aiplatform.googleapis.com/v1/projects/p/locations/l/publishers/google/models/gemini:predict", False),
        ("https://mine.services.ai.azure.com/anthropic/v1/messages", True),
        ("https://mine.services.ai.azure.com/openai/v1/responses", False),
    ],
)
def test_only_claudes_share_of_a_cloud_is_intercepted(url, ours):
    assert (Hosts([]).base_of(httpx.URL(url)) is not None) == ours


@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("/model/global.anthropic.claude-opus-4-6-v1/invoke", "claude-opus-4-6"),
        ("/model/anthropic.claude-3-5-sonnet-20241022-v2%3A0/invoke", "claude-3-5-sonnet-20241022"),
        ("/v1/x/publishers/anthropic/models/claude-3-5-sonnet-v2@20241022:rawPredict", "claude-3-5-sonnet-20241022"),
    ],
)
def test_platform_model_ids(path, model):
    assert cloud_route(path).first_party({}) == {"model": model}
