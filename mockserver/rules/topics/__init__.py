"""The rules themselves. Importing a topic adds its rows to the table."""

from stopreason.rules.topics import (
    caching,
    content,
    limits,
    media,
    pairing,
    prefill,
    schemas,
    server_tools,
    signatures,
    thinking,
    threads,
    tools,
    transport,
)

__all__ = [
    "caching",
    "content",
    "limits",
    "media",
    "pairing",
    "prefill",
    "schemas",
    "server_tools",
    "signatures",
    "thinking",
    "threads",
    "tools",
    "transport",
]
