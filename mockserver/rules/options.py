"""A request's settings as the rules read them: only the fields whose shape is sound."""

from collections.abc import Iterator
from functools import cached_property

from stopreason.protocol import seals
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Settings
from stopreason.rules import features
from stopreason.rules.betas import KNOWN_BETAS
from stopreason.rules.problems import found_of
from stopreason.rules.request_shape import COUNT_SETTINGS, SETTINGS
from stopreason.rules.table import SETTINGS_CHECKS, Found

BARE = "history"  # stands in for the endpoint when there are only messages to judge
UNREADABLE: JSON = {"type": ""}  # stands in for a block or a tool of the wrong shape
NEW_VERSION = "2026-10-21"
SAMPLING = {"temperature": 1, "top_p": 0.99, "top_k": -1}  # with their defaults


class Options:
    """It keeps no reference to its `Settings`, whose memo holds it, so that both are freed at once."""

    def __init__(self, settings: Settings, endpoint: str) -> None:
        self.endpoint, self.model, self.betas = endpoint, settings.model, settings.betas
        self.headers_known, self.version, self.has_key = settings.headers_known, settings.version, settings.has_key
        self.sent = settings.data
        self.size = len(settings.raw)
        self.tool_names = settings.tools_by_name.keys()
        self.has_unknown_beta = not settings.betas <= KNOWN_BETAS
        shape = COUNT_SETTINGS if endpoint == "count_tokens" else SETTINGS
        problems = [] if endpoint == BARE else shape.check(settings.data) or []
        broken = {problem.path[:2] for problem in problems if problem.unreadable}
        broken_fields = {path[0] for path in broken}
        self.fields = {key: value for key, value in self.sent.items() if value is not None and key not in broken_fields}
        self.tools = [UNREADABLE if ("tools", t) in broken else tool for t, tool in enumerate(settings.tools)]
        self.custom_tools = [(f"tools.{t}.custom", tool) for t, tool in enumerate(self.tools) if is_custom(tool)]
        self.thinking: str | None = self.part("thinking").get("type")
        self.continues_thread = self.part("thread").get("type") == "continue"
        self.marks = list(self._marks())
        self.features = 0 if endpoint == BARE else self._features(settings)
        if self.version == NEW_VERSION:  # these fields are refused whatever their type
            problems = [problem for problem in problems if problem.path[0] not in SAMPLING]
        self.found: list[Found] = list(filter(None, map(found_of, problems)))
        if endpoint != BARE:
            self.found += [(rule, hit) for rule, check in SETTINGS_CHECKS for hit in check(self)]

    def part(self, name: str) -> JSON:
        """A field that is an object, or `{}` if it was not sent."""
        part: JSON = self.fields.get(name, {})
        return part

    def lacks_beta(self, prefix: str) -> bool:
        """Whether it is certain that no beta of this name, nor one that may have replaced it, was sent."""
        return self.headers_known and not self.has_unknown_beta and not self.has_beta(prefix)

    def has_beta(self, prefix: str) -> bool:
        return any(beta.startswith(prefix) for beta in self.betas)

    @property
    def knows_tools(self) -> bool:
        """False where the tools are stored with a thread, or cannot all be read."""
        return not self.continues_thread and UNREADABLE not in self.tools

    @cached_property
    def compiled_schemas(self) -> list[tuple[str, JSON]]:
        """The schemas that the API enforces, each with its path."""
        schemas = [(path, tool["input_schema"]) for path, tool in self.custom_tools if tool.get("strict")]
        if self.output_format:
            field = "output_format" if "output_format" in self.fields else "output_config.format"
            schemas.append((f"{field}.schema", self.output_format["schema"]))
        return schemas

    @property
    def mcp_servers(self) -> set[str]:
        return {server["name"] for server in self.fields.get("mcp_servers", ())}

    @property
    def system_blocks(self) -> list[JSON]:
        system = self.fields.get("system")
        return [{"type": "text", "text": system}] if system and type(system) is str else system or []

    @property
    def output_format(self) -> JSON | None:
        return self.part("output_config").get("format") or self.fields.get("output_format")

    @property
    def forces_tool(self) -> bool:
        return self.part("tool_choice").get("type") in ("any", "tool")

    @property
    def edits(self) -> list[JSON]:
        return self.part("context_management").get("edits") or []

    def _marks(self) -> Iterator[tuple[str, str]]:
        """The path and lifetime of each cache marker in `tools` and `system`."""
        for name, items in (("tools", self.tools), ("system", self.system_blocks)):
            for index, item in enumerate(items):
                if item.get("cache_control"):
                    yield f"{name}.{index}", lifetime(item)

    def _features(self, settings: Settings) -> int:
        lifetimes = [ttl for _, ttl in self.marks] + ([lifetime(self.fields)] if self.part("cache_control") else [])
        return (
            features.SETTINGS
            | features.CACHE * bool(lifetimes)
            | features.CACHE_HOUR * ("1h" in lifetimes)
            | features.BINDS_THINKING * seals.binds_thinking(settings)
            | features.ASKS_COMPACTION * ("compaction" in self.fields and generates(self))
        )


def is_custom(tool: JSON) -> bool:
    return tool.get("type") in (None, "custom")


def lifetime(marked: JSON) -> str:
    return marked["cache_control"].get("ttl") or "5m"


def on_new_version(options: Options) -> bool:
    return options.version == NEW_VERSION


def on_old_version(options: Options) -> bool:
    return options.version != NEW_VERSION


def generates(options: Options) -> bool:
    return options.endpoint != "count_tokens"
