"""Ids with the real shape, made from a seed so that a run can be repeated byte for byte."""

from hashlib import blake2b

_BASE58 = b"123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_TO_BASE58 = bytes(_BASE58[byte % 58] for byte in range(256))


def make_id(prefix: str, seed: str) -> str:
    """`make_id("toolu", seed)` gives `toolu_01` and 22 base58 characters."""
    digits = blake2b((prefix + seed).encode(), digest_size=22).digest().translate(_TO_BASE58)
    return f"{prefix}_01{digits.decode()}"
