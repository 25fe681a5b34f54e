"""The answer is read from the first block, which may be thinking."""

from examples.incidents.desk import ask, text_in, user

MODEL = "claude-sonnet-5-5"


def old(prompt):
    return ask([user(prompt)], model=MODEL).content[0].text


def fixed(prompt):
    return text_in(ask([user(prompt)], model=MODEL))
