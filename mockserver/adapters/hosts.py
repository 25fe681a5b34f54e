"""Which URLs are the API."""

import os
from functools import lru_cache
from urllib.parse import urlsplit

from stopreason.adapters.environment import BASE_URL_VARIABLES

API_HOST = "api.anthropic.com"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Hosts:
    """The API's own host, and base URLs that stand for it. Everything else is somebody else's traffic."""

    def __init__(self, bases: list[str]) -> None:
        self.bases = list(dict.fromkeys(bases))

    def base_for(self, scheme: str, host: str, port: int | None, path: str) -> str | None:
        """The base URL that a request is under, or None if it is not for the API."""
        if host.rstrip(".") == API_HOST:
            return f"{scheme}://{API_HOST}"
        address = (host, port or (443 if scheme == "https" else 80))
        for base in self.bases if host in _LOOPBACK else self._with_latest():
            base_address, prefix, url = _parse(base)
            if base_address == address and path.startswith(f"{prefix}/"):
                return url
        return None

    def is_api_host(self, host: str) -> bool:
        """Whether nothing but the API lives there."""
        return host.rstrip(".") == API_HOST

    def _with_latest(self) -> list[str]:
        # The code under test may load a .env file of its own.
        return [*self.bases, *filter(None, map(os.environ.get, BASE_URL_VARIABLES))]


@lru_cache(maxsize=64)
def _parse(base: str) -> tuple[tuple[str | None, int], str, str]:
    try:
        url = urlsplit(base.strip() if "://" in base else f"https://{base.strip()}")
        port = url.port or (443 if url.scheme == "https" else 80)
    except ValueError:
        return (None, 0), "", ""
    # Some libraries want the version, or the whole path, in their base URL.
    prefix = url.path.rstrip("/").removesuffix("/messages").removesuffix("/v1")
    return (url.hostname, port), prefix, f"{url.scheme}://{url.netloc.rpartition('@')[2]}{prefix}"
