"""Settings for thinking and effort."""

from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation
from stopreason.rules.options import Options, on_old_version
from stopreason.rules.table import Hits, Stage, on_conversation, on_settings

STAGE = Stage.THINKING
_DOCS = "Please consult our documentation at https://platform.claude.com/docs/en/build-with-claude/extended-thinking"
_USE_ADAPTIVE = 'Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.'
_WHEN_THINKING = f"when thinking is enabled or in adaptive mode. {_DOCS}"
_NO_SUCH_TYPE = ("`{model}` has no `{type}` thinking", "Use {types}, or leave `thinking` out.")
_THINKS = ("enabled", "adaptive", "auto")
_CAPS_EFFORT_WITHOUT_THINKING = ("claude-opus-5", "claude-haiku-5-5", "claude-sonnet-5-5")


@on_settings(
    Stage.FIELDS,
    "thinking-budget-too-small",
    "{path}: Input should be greater than or equal to 1024",
    "the thinking budget is under 1,024 tokens",
    "Raise `budget_tokens`, or turn thinking off.",
)
def thinking_budget_too_small(o: Options) -> Hits:
    if o.thinking == "enabled" and o.part("thinking")["budget_tokens"] < 1024:
        yield {"path": "thinking.enabled.budget_tokens"}


def _unsupported(o: Options, kind: str) -> Hits:
    if ("adaptive" if o.thinking == "auto" else o.thinking) == kind and kind not in o.model.thinking:
        yield {"model": o.model.id, "type": kind, "types": " or ".join(f"`{each}`" for each in o.model.thinking)}


@on_settings(
    STAGE,
    "thinking-enabled-unsupported",
    f'"thinking.type.enabled" is not supported for this model. {_USE_ADAPTIVE}',
    *_NO_SUCH_TYPE,
)
def thinking_enabled_unsupported(o: Options) -> Hits:
    return _unsupported(o, "enabled")


@on_settings(STAGE, "thinking-adaptive-unsupported", "adaptive thinking is not supported on this model", *_NO_SUCH_TYPE)
def thinking_adaptive_unsupported(o: Options) -> Hits:
    return _unsupported(o, "adaptive")


@on_settings(
    STAGE,
    "thinking-disabled-unsupported",
    f'"thinking.type.disabled" is not supported for this model. {_USE_ADAPTIVE}',
    *_NO_SUCH_TYPE,
)
def thinking_disabled_unsupported(o: Options) -> Hits:
    return () if "between_tools" in o.model.thinking else _unsupported(o, "disabled")


@on_settings(
    STAGE,
    "thinking-disabled-use-between-tools",
    'To turn thinking off on this model, send "thinking": {{"type": "between_tools"}} instead of '
    '{{"type": "disabled"}}. The model does not think before responding. The short updates it writes between tool '
    "calls come back as thinking blocks.",
    *_NO_SUCH_TYPE,
)
def thinking_disabled_use_between_tools(o: Options) -> Hits:
    return _unsupported(o, "disabled") if "between_tools" in o.model.thinking else ()


@on_settings(
    STAGE,
    "thinking-between-tools-unsupported",
    '"thinking.type.between_tools" is not supported for this model.',
    *_NO_SUCH_TYPE,
)
def thinking_between_tools_unsupported(o: Options) -> Hits:
    return _unsupported(o, "between_tools")


@on_settings(
    STAGE,
    "thinking-budget-not-below-max",
    f"`max_tokens` must be greater than `thinking.budget_tokens`. {_DOCS}",
    "the thinking budget leaves no room for an answer",
    "Raise `max_tokens` above the budget.",
)
def thinking_budget_not_below_max(o: Options) -> Hits:
    # Without headers the beta cannot be seen, but only a request with tools has a use for it.
    may_interleave = o.has_beta("interleaved-thinking-") if o.headers_known else bool(o.tools)
    budget = o.part("thinking")["budget_tokens"] if o.thinking == "enabled" else 0
    if 0 < o.fields.get("max_tokens", 0) <= budget and not may_interleave:
        yield {}


@on_settings(
    STAGE,
    "thinking-forced-tool",
    "Thinking may not be enabled when tool_choice forces tool use.",
    "a tool is forced while thinking is `enabled`",
    "Use `tool_choice: auto`, or turn thinking off.",
)
def thinking_forced_tool(o: Options) -> Hits:
    if o.thinking == "enabled" and o.forces_tool:
        yield {}


@on_settings(
    STAGE,
    "thinking-temperature",
    f"`temperature` may only be set to 1 {_WHEN_THINKING}",
    "`temperature` is not 1 while thinking is on",
    "Leave `temperature` out.",
    applies=on_old_version,
)
def thinking_temperature(o: Options) -> Hits:
    if o.thinking in _THINKS and o.fields.get("temperature", 1) != 1:
        yield {}


@on_settings(
    STAGE,
    "thinking-top-p",
    f"`top_p` must be greater than or equal to 0.95 or unset {_WHEN_THINKING}",
    "`top_p` is under 0.95 while thinking is on",
    "Leave `top_p` out.",
    applies=on_old_version,
)
def thinking_top_p(o: Options) -> Hits:
    if o.thinking in _THINKS and 0 <= o.fields.get("top_p", 1) < 0.95:
        yield {}


@on_settings(
    STAGE,
    "thinking-top-k",
    f"`top_k` must be unset {_WHEN_THINKING}",
    "`top_k` is set while thinking is on",
    "Leave `top_k` out.",
    applies=on_old_version,
)
def thinking_top_k(o: Options) -> Hits:
    if o.thinking in _THINKS and o.fields.get("top_k", -1) != -1:
        yield {}


def _effort(o: Options) -> str | None:
    return o.part("output_config").get("effort")


def _thinking_is_off(o: Options) -> bool:
    return o.thinking in ("disabled", "between_tools") and o.model.id in _CAPS_EFFORT_WITHOUT_THINKING


@on_settings(
    STAGE,
    "effort-unsupported",
    "This model does not support the effort parameter.",
    "Haiku 4.5 has no effort setting",
    "Leave `output_config.effort` out.",
)
def effort_unsupported(o: Options) -> Hits:
    if _effort(o) and o.model.id == "claude-haiku-4-5-20251001":
        yield {}


@on_settings(
    STAGE,
    "effort-level-unsupported",
    "This model does not support effort level 'xhigh'. Supported levels: high, low, max, medium.",
    "the 4.6 models have no effort `xhigh`",
    "Use `high` or `max`.",
)
def effort_level_unsupported(o: Options) -> Hits:
    if _effort(o) == "xhigh" and o.model.between(4.6, 4.6):
        yield {}


@on_settings(
    STAGE,
    "effort-needs-thinking",
    "output_config.effort '{level}' is not supported when thinking is disabled on this model. Use effort 'high' or "
    "below, or enable thinking.",
    "effort is `{level}` while thinking is off",
    "Lower the effort, or turn thinking on.",
)
def effort_needs_thinking(o: Options) -> Hits:
    if _effort(o) in ("xhigh", "max") and _thinking_is_off(o):
        yield {"level": _effort(o)}


@on_conversation(
    f.SYSTEM_ROLE,
    STAGE,
    "effort-change-without-thinking",
    "{path}: output_config.effort '{new}' differs from the '{old}' in effect before it; effort cannot change when "
    "thinking is disabled on this model. Use effort '{old}', or enable thinking.",
    "a system message that is not the last message changes the effort while thinking is off",
    "Keep one effort, or turn thinking on.",
)
def effort_change_without_thinking(c: Conversation) -> Hits:
    if (old := _effort(c.options)) and _thinking_is_off(c.options):
        for i, message in c.system_messages():
            config = message.data.get("output_config")
            new = config.get("effort") if type(config) is dict else None
            if new and new != old and i < len(c.messages) - 1:
                yield {"path": f"messages.{i}", "new": new, "old": old}


@on_settings(STAGE, "task-budget-too-small", None, "the task budget is under 20,000 tokens", "Raise its `total`.")
def task_budget_too_small(o: Options) -> Hits:
    if (budget := o.part("output_config").get("task_budget")) and budget["total"] < 20_000:
        yield {"path": "output_config.task_budget.total"}
