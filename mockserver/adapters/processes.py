"""Children of `multiprocessing`'s fork server get the environment that it started with, not the current one."""

import sys
from typing import TYPE_CHECKING, Any

from stopreason.adapters.patches import Patches

if TYPE_CHECKING:
    from stopreason.adapters.clients import Current


def patch_multiprocessing(patches: Patches, current: Current) -> None:
    """While a fake is active they are spawned. So none keeps a real key, and no fork server keeps the dummy one."""
    context: Any = sys.modules.get("multiprocessing.context")

    def spawning(original: Any) -> Any:
        return staticmethod(lambda process: (context.SpawnProcess._Popen if current() else original)(process))

    if hasattr(context, "ForkServerProcess"):
        patches.wrap(context.ForkServerProcess, "_Popen", spawning)
