"""Keeps web pages out. Any page can make its browser send requests to loopback, or to a name that it points there."""

from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


def is_own_host(host: str, names: Collection[str] = ()) -> bool:
    """Whether a Host header is an address, or a name that no stranger can point here. `names` are further ones."""
    name = _name(f"//{host}")
    return name in _LOCAL_NAMES or name in names or name.endswith(".localhost") or _is_address(name)


def is_local_origin(origin: str) -> bool:
    """Whether an Origin header is that of a page served from this machine."""
    name = _name(origin)
    return name == "localhost" or name.endswith(".localhost") or (_is_address(name) and ip_address(name).is_loopback)


def _name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
