"""Any turn that the builders can make."""

from hypothesis import strategies as st

import stopreason as s

texts = st.text(st.sampled_from('ab \n"\\{}é日😀\u2028\x1b'), min_size=1, max_size=30)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
calls = st.builds(s.call, st.just("get_weather"), st.none() | st.dictionaries(texts, values, max_size=3))
parts = st.one_of(
    texts,
    calls,
    st.builds(s.thinking, st.just("") | texts),
    st.just(s.redacted_thinking()),
    st.builds(s.cited, texts, st.none() | texts, url=st.none() | st.just("https://example.invalid/")),
    st.builds(s.structured, values),
    st.builds(s.web_search, texts, error=st.none() | st.just("unavailable")),
    st.builds(s.web_fetch, st.just("https://example.invalid/"), st.none() | texts),
    st.builds(s.code_execution, texts, texts),
    st.builds(s.tool_search, texts),
    st.builds(s.mcp_call, st.just("docs"), st.just("find"), st.none(), texts),
    st.builds(s.compaction, st.none() | texts),
    st.just(s.fallback("claude-opus-4-8")),
    st.just(s.call("get_weather", from_code=True)),
    st.just({"type": "text", "text": "raw"}),
)
pieces = st.lists(parts, max_size=4)
whole = pieces.map(lambda some: s.reply(*some))
cut = st.builds(s.truncated, whole, st.none() | st.integers(0, 40))
stops = st.sampled_from(["stop_sequence", "model_context_window_exceeded", "schema_enforcement_failed", "end_turn"])
turns = st.one_of(
    whole,
    cut,
    pieces.map(lambda some: s.pause(*some)),
    st.builds(s.refuse, whole | cut, category=st.none() | st.just("cyber")),
    st.builds(s.reply, whole | cut, stop=stops),
)
chunkings = st.integers(1, 50) | st.lists(st.integers(1, 12), min_size=1, max_size=4)
