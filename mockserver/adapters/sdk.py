"""The patches to the `anthropic` package, if the code under test has imported it: no credentials, and no back-off."""

import sys
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any

from stopreason.adapters.environment import DUMMY_KEY
from stopreason.adapters.patches import Patches

if TYPE_CHECKING:
    from stopreason.adapters.clients import Current


def patch_sdk(patches: Patches, current: Current) -> None:
    sdk = sys.modules.get("anthropic")
    if sdk is None or not hasattr(sdk, "AsyncAnthropic") or patches.has(sdk.Anthropic, "auth_headers"):
        return
    for client in (sdk.Anthropic, sdk.AsyncAnthropic):
        patches.wrap(client, "auth_headers", lambda original: _with_dummy_key(current, original))
        patches.wrap(client, "_validate_headers", lambda original: _without_key_check(current, original))
    base = sys.modules["anthropic._base_client"]
    patches.wrap(base.BaseClient, "_calculate_retry_timeout", lambda original: _without_back_off(current, original))
    for client in (*_descendants(base.SyncAPIClient), *_descendants(base.AsyncAPIClient)):
        if client.__module__.startswith("anthropic.") and "_prepare_request" in vars(client):
            patches.wrap(client, "_prepare_request", lambda original: _without_cloud_login(current, original))


def _descendants(parent: type) -> list[type]:
    children: list[type] = parent.__subclasses__()
    return [each for child in children for each in (child, *_descendants(child))]


def _is_faked(current: Current, url: Any) -> bool:
    interception = current()
    return bool(interception and interception.loopback and interception.hosts.base_of(url))


def _with_dummy_key(current: Current, original: property) -> property:
    """A client built at import time, on a machine with no key, would refuse to send anything."""

    def auth_headers(client: Any) -> Any:
        headers = original.__get__(client)
        return headers or ({"X-Api-Key": DUMMY_KEY} if _is_faked(current, client.base_url) else {})

    return property(auth_headers)


def _without_key_check(current: Current, original: Any) -> Any:
    """Early SDKs also look at the client's own key."""

    def validate(client: Any, *arguments: Any, **keywords: Any) -> None:
        if client.api_key or not _is_faked(current, client.base_url):
            original(client, *arguments, **keywords)

    return validate


def _without_back_off(current: Current, original: Any) -> Any:
    def calculate(*arguments: Any, **keywords: Any) -> Any:
        seconds, interception = original(*arguments, **keywords), current()
        if interception is None or interception.skip_wait is None:
            return seconds
        interception.skip_wait(seconds)
        return 0.0

    return calculate


def _without_cloud_login(current: Current, original: Any) -> Any:
    """Signing a request would look for AWS or Google credentials, over the network if need be."""

    def prepare(client: Any, request: Any) -> Any:
        if not _is_faked(current, request.url):
            return original(client, request)
        request.headers["Authorization"] = f"Bearer {DUMMY_KEY}"
        return None

    async def prepare_async(client: Any, request: Any) -> None:
        if signing := prepare(client, request):
            await signing

    return prepare_async if iscoroutinefunction(original) else prepare
