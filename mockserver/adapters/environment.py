"""The environment that new clients and subprocesses see while a fake is active."""

import os

BASE_URL_VARIABLES = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
DUMMY_KEY = "sk-ant-api03-stopreason-dummy-key"

_OTHER_CREDENTIALS = (
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_ADMIN_KEY",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
)
_PROXIES = ("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")


def fake_environment(url: str) -> dict[str, str]:
    """The variables to set so that a program talks to `url`, and holds no real key."""
    changes = dict.fromkeys(BASE_URL_VARIABLES, url) | {"ANTHROPIC_API_KEY": DUMMY_KEY}
    changes |= {name: DUMMY_KEY for name in _OTHER_CREDENTIALS if name in os.environ}
    if any(name in os.environ for name in _PROXIES):
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        if exempt != "*":
            changes |= dict.fromkeys(("NO_PROXY", "no_proxy"), f"{exempt},127.0.0.1" if exempt else "127.0.0.1")
    return changes


def set_variables(changes: dict[str, str] | dict[str, str | None]) -> dict[str, str | None]:
    """Returns the changes that undo these."""
    before = {name: os.environ.get(name) for name in changes}
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return before
