"""Readable differences between what a test expected and what happened."""

from difflib import ndiff, unified_diff
from pprint import pformat


def diff(expected: object, actual: object) -> str:
    """Lines marked `-` were expected, and those marked `+` happened."""
    before, after = (pformat(value, width=100, sort_dicts=False).splitlines() for value in (expected, actual))
    # ndiff points at the differing characters, but takes cubic time.
    lines = ndiff(before, after) if len(before) + len(after) < 200 else unified_diff(before, after, lineterm="")
    return "\n".join(f"  {line.rstrip()}" for line in lines)
