"""Model limits and prices, from `models.json`."""

import re
from pathlib import Path

import msgspec


class Model(msgspec.Struct, frozen=True):
    """The defaults are generous: they describe a model that is newer than the table."""

    id: str
    version: float = 99.0  # the generation whose behaviour it has, whatever its own number
    aliases: tuple[str, ...] = ()
    listed: bool = True
    malformed: bool = False  # no Claude model could have this id
    retired: str | None = None
    context: int = 1_000_000
    max_output: int = 128_000
    thinking: tuple[str, ...] = ("adaptive", "enabled", "disabled", "between_tools")
    thinking_default: bool = False
    prefill: bool = False
    forced_tool: bool = True
    system_role: bool = True
    min_cache: int = 512
    tool_prompt: tuple[int, int] = (286, 406)  # hidden tokens when tools are set: free choice, forced choice
    price: tuple[float, float, float] = (4, 20, 0.2)  # dollars per million tokens: input, output, cache read
    long_prompt_price: tuple[int, float] | None = (
        None  # above this many input tokens, prices are this many times higher
    )


MODELS = msgspec.json.decode(Path(__file__).with_name("models.json").read_bytes(), type=list[Model])
_BY_NAME = {name: model for model in MODELS for name in (model.id, *model.aliases)}
_PLAUSIBLE = re.compile(r"claude-[a-z]+(-[a-z0-9]+)+\Z")


def find_model(name: str) -> Model:
    """The table's entry for an id or an alias, or else a stand-in with `listed=False`."""
    return _BY_NAME.get(name) or Model(name, listed=False, malformed=not _PLAUSIBLE.match(name))
