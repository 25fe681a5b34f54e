"""Model limits and prices, from `models.json`."""

import re
from pathlib import Path
lazy from difflib import get_close_matches

import msgspec


class Model(msgspec.Struct, frozen=True):
    """The defaults are generous: they describe a model that is newer than the table."""

    id: str
    version: float = 99.0  # the generation whose behaviour it has, whatever its own number
    aliases: tuple[str, ...] = ()
    listed: bool = True
    malformed: bool = False  # neither in the table nor a possible id of a newer model
    retired: str | None = None
    context: int = 1_000_000
    max_output: int = 128_000
    thinking: tuple[str, ...] = ("adaptive", "enabled", "disabled", "between_tools")
    thinking_default: bool = False
    binds_thinking: bool = False  # refuses thinking that is sent back after a changed prefix
    prefill: bool = True
    forced_tool: bool = True
    system_role: bool = True
    min_cache: int = 512
    tool_prompt: tuple[int, int] = (286, 406)  # hidden tokens when tools are set: free choice, forced choice
    price: tuple[float, float, float] = (4, 20, 0.2)  # dollars per million tokens: input, output, cache read
    # Above this many input tokens, prices are this many times higher.
    long_prompt_price: tuple[int, float] | None = None

    def between(self, oldest: float = 0, newest: float = 99) -> bool:
        """Whether it is served today and of these generations. No other model is held to a generation's limits."""
        return self.listed and not self.retired and oldest <= self.version <= newest


MODELS = msgspec.json.decode(Path(__file__).with_name("models.json").read_bytes(), type=list[Model])
_BY_NAME = {name: model for model in MODELS for name in (model.id, *model.aliases)}
_ID = re.compile(r"claude-(?P<family>[a-z]+)-(?:preview|(?P<major>\d\d?)(?:-(?P<minor>\d\d?))?)(?:-[a-z0-9]+)*\Z")


def _family_and_number(name: str) -> tuple[str, tuple[int, int]] | None:
    """`("opus", (4, 8))` for `claude-opus-4-8`. A preview counts as newer than any number."""
    match = _ID.match(name)
    return (match["family"], (int(match["major"] or 100), int(match["minor"] or 0))) if match else None


_NEWEST = dict(sorted(filter(None, map(_family_and_number, _BY_NAME))))


def find_model(name: str) -> Model:
    """The table's entry for an id or an alias, or else a stand-in with `listed=False`."""
    return _BY_NAME.get(name) or Model(name, listed=False, malformed=not _could_be_newer(name))


def _could_be_newer(name: str) -> bool:
    parts = _family_and_number(name)
    if parts is None:
        return False
    family, number = parts
    if family in _NEWEST:
        return number >= _NEWEST[family]
    return not get_close_matches(family[:100], _NEWEST, cutoff=0.75)  # a new family, unless it misspells an old one
