import struct
from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason.protocol.models import find_model
from stopreason.usage import PromptCache, block_tokens, cost, fit, input_tokens, output_tokens, text_tokens
from tests.usage.prompts import (
    MARK,
    MODEL,
    POLICY,
    assistant,
    request,
    text,
    thought,
    tool,
    tool_result,
    tool_use,
    user,
)

OLD = "claude-haiku-4-5"
SONNET = find_model(MODEL)


def tokens(*messages, **fields):
    return input_tokens(request(*messages, **fields))


def media_tokens(kind, raw, model=OLD):
    block = {"type": kind, "source": {"type": "base64", "data": b64encode(raw).decode()}}
    return tokens(user("Look.", block), model=model) - tokens(user("Look."), model=model)


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + bytes(20)


def test_a_message_shared_by_two_models_is_weighed_for_each():
    old, new = request(user(POLICY), model=OLD), request(user(POLICY))
    assert old.messages[0] is new.messages[0]
    first = input_tokens(old)
    assert 1.2 < input_tokens(new) / first < 1.7
    assert input_tokens(old) == first


def test_tool_overhead_depends_on_tool_choice():
    free, forced = find_model(OLD).tool_prompt
    auto = tokens(user("Hi"), tools=[tool("find")], model=OLD)
    assert free < auto - tokens(user("Hi"), tools=[], model=OLD) < free + 80
    assert tokens(user("Hi"), tools=[tool("find")], tool_choice={"type": "any"}, model=OLD) - auto == forced - free


def test_a_server_tool_brings_its_own_prompt():
    assert 2000 < tokens(user("Hi"), tools=[{"type": "web_search_20250305", "name": "web_search"}], model=OLD) < 2400


def test_a_deferred_tool_counts_only_once_it_is_referred_to():
    tools = [tool("find"), tool("big", POLICY, defer_loading=True)]
    assert tokens(user("Hi"), tools=tools) == tokens(user("Hi"), tools=tools[:1])
    found = user(tool_result("a", [{"type": "tool_reference", "tool_name": "big"}]))
    assert tokens(user("Hi"), assistant(tool_use("a")), found, tools=tools) > text_tokens(POLICY, SONNET)


@pytest.mark.parametrize(("model", "is_kept"), [(OLD, False), ("claude-opus-4-5", True), (MODEL, True)])
def test_thinking_of_earlier_turns_counts_only_where_it_is_kept(model, is_kept):
    def share(*after):
        without = tokens(user("Hi"), assistant(tool_use("a")), *after, model=model)
        return tokens(user("Hi"), assistant(thought(), tool_use("a")), *after, model=model) - without

    assert share(user(tool_result("a"))) > 100
    assert (share(user(tool_result("a")), assistant("Done."), user("More")) > 0) == is_kept


def test_what_a_compaction_block_summarises_is_not_counted():
    summary = assistant({"type": "compaction", "content": "They asked about refunds."})
    assert tokens(user(POLICY), summary, user("Go on")) == tokens(summary, user("Go on")) < 50


@pytest.mark.parametrize(
    "header",
    [
        png(280, 140),
        b"GIF89a" + struct.pack("<HH", 280, 140),
        b"\xff\xd8\xff\xe1\xff\xff" + bytes(65533) + b"\xff\xc2\0\x11\x08" + struct.pack(">HH", 140, 280),
        b"RIFF\0\0\0\0WEBPVP8 " + bytes(10) + struct.pack("<HH", 280, 140),
        b"RIFF\0\0\0\0WEBPVP8L" + bytes(5) + struct.pack("<I", 279 | 139 << 14),
        b"RIFF\0\0\0\0WEBPVP8X" + bytes(8) + (279).to_bytes(3, "little") + (139).to_bytes(3, "little"),
    ],
    ids=["png", "gif", "jpeg", "lossy webp", "lossless webp", "extended webp"],
)
def test_an_image_counts_by_its_pixels_not_its_bytes(header):
    assert media_tokens("image", header + bytes(1_000_000)) == 10 * 5 + 4


def test_a_huge_image_is_shrunk_to_the_models_limit():
    assert 1500 < media_tokens("image", png(8000, 8000)) < 1600
    assert 4500 < media_tokens("image", png(8000, 8000), MODEL) < 4800


def test_a_pdf_counts_by_its_pages():
    pages = b"%PDF-1.4 /Type /Pages " + b"<< /Type /Page >>" * 3
    assert media_tokens("document", pages + bytes(1_000_000)) == 3 * media_tokens("document", b"%PDF-1.4")


def test_a_long_text_counts_in_proportion():
    assert text_tokens(POLICY * 50, SONNET) == pytest.approx(
        15_000 / 100 * text_tokens(POLICY[:8300], SONNET), rel=0.02
    )


def test_output_leaves_out_what_the_model_did_not_write():
    written = [thought(), text("Here it is."), tool_use("a", query="refunds")]
    result = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [text(POLICY)]}
    shares = [block_tokens(block, SONNET) for block in written]
    assert all(shares)
    assert output_tokens([*written, result], SONNET) == output_tokens([], SONNET) + sum(shares)
    assert block_tokens({**thought(), "signature": "x" * 5000}, SONNET) == shares[0]


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(), st.integers(0, 30))
def test_fit_gives_the_longest_start_within_the_limit(words, limit):
    length = fit(words, limit, SONNET)
    assert text_tokens(words[:length], SONNET) <= limit
    assert length == len(words) or text_tokens(words[: length + 1], SONNET) > limit


WORDS = st.sampled_from(["text", "image", "document", "tool_use", "tool_result", "thinking", "compaction", "", "é"])
KEYS = [
    "type",
    "text",
    "content",
    "source",
    "data",
    "input",
    "name",
    "cache_control",
    "citations",
    "tool_name",
    "edits",
]
ANYTHING = st.recursive(
    st.none() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=8,
)
BLOCKS = st.lists(
    st.builds(lambda kind, key, value: {"type": kind, key: value}, WORDS, st.sampled_from(KEYS), ANYTHING)
)
FIELDS = ["system", "tools", "tool_choice", "thinking", "output_config", "context_management", "speed"]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(BLOCKS, st.dictionaries(st.sampled_from(FIELDS), ANYTHING, max_size=2)), max_size=3))
def test_requests_of_any_shape_are_counted(shapes):
    cache = PromptCache()
    for number, (blocks, fields) in enumerate(shapes):
        turns = [user(POLICY), assistant(*blocks), *[user("More"), assistant("Yes")] * number, None]
        odd = request(*turns, model=OLD, **MARK, **fields)
        use = cache.use(odd, 0, number)
        counts = use.uncached, use.read, use.write_5m, use.write_1h
        assert min(counts) >= 0
        assert sum(counts) == input_tokens(odd)
        assert output_tokens(blocks, SONNET) > 0


@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        ({"input_tokens": 1_000_000, "output_tokens": 1_000_000, "cache_read_input_tokens": None}, 12),
        ({"cache_read_input_tokens": 1_000_000}, 0.1),
        ({"cache_creation_input_tokens": 1_000_000}, 2.5),
        ({"cache_creation_input_tokens": 2_000_000, "cache_creation": {"ephemeral_1h_input_tokens": 1_000_000}}, 6.5),
        ({"input_tokens": 1_000_000, "service_tier": "batch"}, 1),
        ({"server_tool_use": {"web_search_requests": 3}}, 0.03),
        ({"iterations": [{"type": kind, "input_tokens": 1_000_000} for kind in ("compaction", "message")]}, 2),
        ({"iterations": [{"type": "advisor_message", "model": "claude-opus-5-5", "input_tokens": 1_000_000}]}, 4),
    ],
)
def test_cost(usage, dollars):
    assert cost(SONNET, usage) == pytest.approx(dollars)


def test_cached_tokens_count_towards_a_long_prompt():
    haiku = find_model("claude-haiku-5-5")
    assert cost(haiku, {"input_tokens": 100_000}) == pytest.approx(0.01)
    assert cost(haiku, {"input_tokens": 100_000, "cache_read_input_tokens": 100_000}) == pytest.approx(0.055)
