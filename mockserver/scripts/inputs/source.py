"""The values of one schema: made, checked against it, and remembered."""

from functools import lru_cache
from random import Random
from typing import Any

from stopreason.protocol.jsontext import BadJSON, decode, encode
from stopreason.scripts.inputs.choices import Choose, always
from stopreason.scripts.inputs.shapes import Shapes
from stopreason.scripts.inputs.validation import per_schema, validator_of
from stopreason.scripts.inputs.values import MAX_PARTS, Maker

_RETRIES = 60
_SIMPLEST = always()


class Source:
    """`tool` is the name of the tool that will get the value, or `None` if no tool will."""

    def __init__(self, text: bytes) -> None:
        try:
            self.schema = decode(text)
        except BadJSON:
            self.schema = {}
        self._validator = validator_of(self.schema)
        self.shapes = Shapes(self.schema)
        self._sample = lru_cache(maxsize=256 if len(text) < 4096 else 16)(self._search)

    def fits(self, value: Any) -> bool:
        return self._validator is None or self._validator.is_valid(value)

    def make(self, choose: Choose, tool: str | None, marker: int) -> Any:
        """One attempt, which need not fit. It may share parts with the schema."""
        return Maker(self.shapes, choose, tool).make(self.schema, marker)

    def sample(self, tool: str | None, marker: int) -> Any:
        return decode(self._sample(tool, marker))

    def _search(self, tool: str | None, marker: int) -> bytes:
        maker = Maker(self.shapes, _SIMPLEST, tool)
        simplest = maker.make(self.schema, marker)
        if not maker.marked:
            marked = Maker(self.shapes, _SIMPLEST, tool, seek_marker=True).make(self.schema, marker)
            if self.fits(marked):
                return encode(marked)
        if self.fits(simplest):
            return encode(simplest)
        # `not`, `if` and overlapping `oneOf` branches are met by trial.
        random, parts = Random(0), maker.parts
        for attempt in range(_RETRIES):
            if parts > MAX_PARTS:
                break
            maker = Maker(self.shapes, lambda _, count: random.randrange(count), tool)
            value = maker.make(self.schema, marker + attempt // 20 * 1009)
            if self.fits(value):
                return encode(value)
            parts += maker.parts
        return encode(simplest)


source_of = per_schema(Source)
