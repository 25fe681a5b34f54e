"""What `stopreason fuzz` is pointed at: the agent that $AGENT names, called in the way that $WAY names."""

import os
from functools import cache

from agents import Settings, chosen

agent = chosen()


@cache
def built():
    return agent.build(os.environ["WAY"], Settings(think=True, search=True))


def ask():
    return built()()
