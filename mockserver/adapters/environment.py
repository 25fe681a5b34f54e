"""The environment that new clients and subprocesses see while a fake is active."""

import os

BASE_URL_VARIABLES = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
CLOUD_URL_VARIABLES = {  # with the path that each one's clients leave to the base URL
    "ANTHROPIC_BEDROCK_BASE_URL": "",
    "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": "/anthropic",
    "ANTHROPIC_VERTEX_BASE_URL": "/v1",
    "ANTHROPIC_FOUNDRY_BASE_URL": "/anthropic",
    "ANTHROPIC_AWS_BASE_URL": "",
    "ANTHROPIC_GOOGLE_CLOUD_BASE_URL": "",
}
DUMMY_KEY = "sk-ant-api03-stopreason-dummy-key"

_OTHER_CREDENTIALS = (
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_ADMIN_KEY",
    "ANTHROPIC_AWS_API_KEY",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
)
_PROXIES = ("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")


def redirecting_environment(url: str) -> dict[str, str]:
    """The variables to set so that a program talks to `url`, on loopback, in place of the API."""
    changes = dict.fromkeys(BASE_URL_VARIABLES, url)
    return changes | without_proxy("127.0.0.1") if any(name in os.environ for name in _PROXIES) else changes


def without_proxy(*hosts: str | None) -> dict[str, str]:
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if exempt == "*" else ",".join(filter(None, [exempt, *hosts])))


def fake_environment(url: str) -> dict[str, str]:
    """The same for the clouds' clients too, and with no real key left."""
    changes = redirecting_environment(url) | {name: url + path for name, path in CLOUD_URL_VARIABLES.items()}
    # Foundry's client refuses a base URL beside a resource, which may also be given in code.
    if "ANTHROPIC_FOUNDRY_BASE_URL" not in os.environ:
        del changes["ANTHROPIC_FOUNDRY_BASE_URL"]
    credentials = ["ANTHROPIC_API_KEY", *(name for name in _OTHER_CREDENTIALS if name in os.environ)]
    return changes | dict.fromkeys(credentials, DUMMY_KEY)


def set_variables(changes: dict[str, str] | dict[str, str | None]) -> dict[str, str | None]:
    """Returns the changes that undo these."""
    before = {name: os.environ.get(name) for name in changes}
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return before
