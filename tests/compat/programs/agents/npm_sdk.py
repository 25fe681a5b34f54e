from functools import partial

from agents.in_node import build_from

WAYS = ("async", "async-stream")
build = partial(build_from, "npm_sdk")
