"""Which URLs are the API."""

import os
import re
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from stopreason.adapters.environment import BASE_URL_VARIABLES

API_HOST = "api.anthropic.com"
# Clouds serve much else from the same hosts, so the path decides: its group is the part that belongs to the base URL.
_CLOUDS = [
    (re.compile(host), re.compile(path))
    for host, path in (
        (r"bedrock-runtime(-fips)?\.[\w-]+\.amazonaws\.com", r"()/model/(.*anthropic.*|arn:.*)/(invoke|count-tokens)"),
        (r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com", r"()/.*/publishers/anthropic/"),
        (r"[\w-]+\.(services\.ai|openai)\.azure\.com|bedrock-mantle\.[\w-]+\.api\.aws", r"()/anthropic/"),
        (r"aws-external-anthropic\.[\w-]+\.api\.aws", r"()/"),
        (r"claude\.googleapis\.com", r"(/.*?/invoke)/"),
    )
]
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Hosts:
    """The API's own host, and base URLs that stand for it. Everything else is somebody else's traffic."""

    def __init__(self, bases: list[str]) -> None:
        self.bases = list(dict.fromkeys(bases))

    def base_for(self, scheme: str, host: str, port: int | None, path: str) -> str | None:
        """The base URL that a request is under, or None if it is not for the API."""
        if is_api_host(host):
            return f"{scheme}://{API_HOST}"
        address = (host, port or (443 if scheme == "https" else 80))
        for base in self.bases if host in _LOOPBACK else self._with_latest():
            base_address, prefix, url = _parse(base)
            if base_address == address and path.startswith(f"{prefix}/"):
                return url
        for cloud, paths in _CLOUDS:
            if cloud.fullmatch(host) and (found := paths.match(path)):
                return f"{scheme}://{host}{found[1]}"
        return None

    def base_of(self, url: Any) -> str | None:
        """The same for an httpx or httpx2 URL."""
        return self.base_for(url.scheme, url.host, url.port, url.path)

    def serves_only_the_api(self, host: str) -> bool:
        gateways = (address[0] for address, prefix, _ in map(_parse, self.bases) if not prefix)
        return is_api_host(host) or (host not in _LOOPBACK and host in gateways)

    def _with_latest(self) -> list[str]:
        # The code under test may load a .env file of its own.
        return [*self.bases, *filter(None, map(os.environ.get, BASE_URL_VARIABLES))]


def is_api_host(host: str) -> bool:
    return host.rstrip(".") == API_HOST


def below(base: str, target: str) -> str:
    """A request's path and query, without the part that belongs to its base URL."""
    prefix = base.partition("://")[2].partition("/")[2]
    return target[len(prefix) + 1 :] if prefix else target


def address_of(base: str) -> tuple[str | None, int]:
    return _parse(base)[0]


@lru_cache(maxsize=64)
def _parse(base: str) -> tuple[tuple[str | None, int], str, str]:
    try:
        url = urlsplit(base.strip() if "://" in base else f"https://{base.strip()}")
        port = url.port or (443 if url.scheme == "https" else 80)
    except ValueError:
        return (None, 0), "", ""
    # Some libraries want the version, or the whole path, in their base URL.
    prefix = url.path.rstrip("/").removesuffix("/messages").removesuffix("/v1")
    if url.hostname and url.hostname.endswith(".azure.com"):
        prefix = prefix.removesuffix("/anthropic")  # which is how the engine knows that it stands for Foundry
    return (url.hostname, port), prefix, f"{url.scheme}://{url.netloc.rpartition('@')[2]}{prefix}"
