"""LangChain raises on a cut stream only from the API's own host, and would take the URL that we set for a gateway."""

import sys
from typing import TYPE_CHECKING, Any

from stopreason.adapters.patches import Patches

if TYPE_CHECKING:
    from stopreason.adapters.clients import Current


def patch_langchain(patches: Patches, current: Current) -> None:
    def as_in_production(original: Any) -> Any:
        def uses_anthropic_api(model: Any) -> Any:
            interception = current()
            ours = interception and model.anthropic_api_url == interception.loopback
            return original(model.model_copy(update={"anthropic_api_url": None}) if ours else model)

        return uses_anthropic_api

    chat = getattr(sys.modules.get("langchain_anthropic.chat_models"), "ChatAnthropic", None)
    if chat is not None and "_uses_anthropic_api" in vars(chat):
        patches.wrap(chat, "_uses_anthropic_api", as_in_production)
