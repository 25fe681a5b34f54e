"""What a request counts and costs: token estimates, the prompt cache and prices. No I/O, no clock."""

from stopreason.usage.cache import CacheUse, PromptCache
from stopreason.usage.prices import cost
from stopreason.usage.tokens import block_tokens, fit, input_tokens, output_tokens, text_tokens

__all__ = ["CacheUse", "PromptCache", "block_tokens", "cost", "fit", "input_tokens", "output_tokens", "text_tokens"]
