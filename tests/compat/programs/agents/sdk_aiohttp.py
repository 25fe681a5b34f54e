from anthropic import DefaultAioHttpClient

from agents import sdk

WAYS = ("async", "async-stream")


def build(way, settings):
    return sdk.build(way, settings, DefaultAioHttpClient())
