"""The rules themselves. Importing a topic adds its rows to the table."""

from stopreason.rules.topics import content, pairing, threads, transport

__all__ = ["content", "pairing", "threads", "transport"]
