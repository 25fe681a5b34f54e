import pytest
from anthropic.types import Diagnostics

from stopreason.usage import PromptCache, input_tokens
from stopreason.usage import cache as cache_module
from tests.usage.prompts import (
    MARK,
    MARK_1H,
    POLICY,
    assistant,
    request,
    text,
    thought,
    tool,
    tool_result,
    tool_turns,
    tool_use,
    user,
)

ASK = user("Where is order 88?")
NEXT = [ASK, *tool_turns(1)]
TOOLS = [tool("find"), tool("refund"), tool("policy", POLICY, **MARK)]
AGENT = {"tools": TOOLS, "system": [text(POLICY, **MARK)], **MARK}
IMAGE = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}


def play(*requests, apart=0):
    cache = PromptCache()
    uses = [cache.use(each, index * apart, index + 1) for index, each in enumerate(requests)]
    for each, use in zip(requests, uses, strict=True):
        assert use.uncached + use.read + use.write_5m + use.write_1h == input_tokens(each)
    return uses


def agent(*messages, **changes):
    return request(*messages, **AGENT | changes)


def test_a_loop_reads_all_that_it_cached_before():
    first, second, third = play(*(agent(ASK, *tool_turns(count)) for count in range(3)))
    assert (first.read, second.read, third.read) == (0, first.write_5m, first.write_5m + second.write_5m)
    assert first.uncached == 3
    assert first.miss is second.miss is third.miss is None


def test_nothing_is_cached_without_a_marker():
    plain = request(ASK, system=POLICY, cache_control=None)
    assert [use.uncached for use in play(plain, plain)] == [input_tokens(plain)] * 2


def test_a_prefix_under_the_minimum_is_not_cached():
    short = request(user(POLICY), system=[text("Be brief.", **MARK)])
    first, second = play(short, short)
    assert (first.write_5m, second.read, second.miss) == (0, 0, None)
    assert "system[0] has about" in first.note
    assert "minimum for claude-sonnet-5-5 is 512" in first.note


def test_a_prefix_that_nobody_marked_is_never_found():
    _, second = play(*(request(user(question), system=POLICY, **MARK) for question in ("One?", "Two?")))
    assert (second.read, second.miss) == (0, None)


@pytest.mark.parametrize(("mark", "seconds", "words"), [(MARK, 300, "5 minutes"), (MARK_1H, 3600, "1 hour")])
def test_an_entry_lasts_from_its_last_read(mark, seconds, words):
    same = request(ASK, system=[text(POLICY, **mark)])
    assert all(use.read for use in play(same, same, same, apart=seconds - 1)[1:])
    _, late = play(same, same, apart=seconds + 1)
    assert late.read == 0
    assert f"expired: it lasts {words}, and request 1 last used it {seconds + 1} seconds earlier" in late.miss


def test_writes_are_split_by_lifetime():
    mixed = request(user(POLICY), system=[text(POLICY, **MARK_1H)], **MARK)
    first, second = play(mixed, mixed, apart=400)
    assert first.write_1h > 1000 < first.write_5m
    assert (second.read, second.write_1h, second.write_5m) == (first.write_1h, 0, first.write_5m)


@pytest.mark.parametrize(("added", "is_found"), [(19, True), (20, False)])
def test_a_marker_looks_back_over_twenty_blocks(added, is_found):
    _, second = play(
        request(user(POLICY), **MARK), request(user(POLICY), assistant("Yes"), user(*["more"] * (added - 1)), **MARK)
    )
    assert bool(second.read) == is_found
    assert second.miss is None if is_found else "is 20 blocks after messages[0].content[0]" in second.miss


def test_parallel_calls_are_one_step_of_the_look_back():
    ids = [f"t{number}" for number in range(30)]
    first, second = play(agent(ASK), agent(ASK, assistant(*map(tool_use, ids)), user(*map(tool_result, ids))))
    assert second.read == first.write_5m


def test_equivalent_spellings_are_one_prefix():
    spelled_out = request(
        user(text("Hi", **MARK)),
        assistant(text("Looking.", citations=None), tool_use("a") | {"caller": {"type": "direct"}}),
        user(tool_result("a", [text("found", **MARK)], is_error=False)),
        system=[{"text": POLICY, "type": "text", "cache_control": None}],
        tools=[tool("find", type="custom")],
        tool_choice={"type": "auto"},
        model="claude-haiku-4-5-20251001",
    )
    short = request(
        {"role": "user", "content": "Hi"},
        assistant("Looking.", tool_use("a")),
        user(tool_result("a")),
        system=POLICY,
        tools=[dict(reversed(tool("find").items()))],
        model="claude-haiku-4-5",
        temperature=0,
        **MARK,
    )
    first, second = play(spelled_out, short)
    assert (second.read, second.write_5m, second.miss) == (first.write_5m, 0, None)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"tools": [*TOOLS, tool("later", defer_loading=True)]}),
        ({}, {"output_config": {"effort": "low"}}),
        [{"system": [text(f"x-anthropic-billing-header: cch={code};"), text(POLICY)]} for code in "ab"],
    ],
)
def test_changes_that_keep_the_cache(before, after):
    first, second = play(agent(ASK, **before), agent(*NEXT, **after))
    assert (second.read, second.miss) == (first.write_5m, None)


REORDERED = TOOLS[2] | {"input_schema": dict(reversed(TOOLS[2]["input_schema"].items()))}
WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search"}


@pytest.mark.parametrize(
    ("change", "levels_kept", "reason", "words"),
    [
        ({"model": "claude-opus-5-5"}, 0, "model_changed", "the model changed from claude-sonnet-5-5 to"),
        ({"tools": [*TOOLS[:2], REORDERED]}, 0, "tools_changed", "tools[2].input_schema has its keys in another order"),
        ({"tools": TOOLS[::-1]}, 0, "tools_changed", "tools are in another order"),
        ({"tools": [tool("new"), *TOOLS]}, 0, "tools_changed", "tools[0] was added"),
        ({"tools": TOOLS[1:]}, 0, "tools_changed", "tools[0] was removed"),
        ({"tools": []}, 0, "tools_changed", "tools[0] was removed"),
        ({"tools": [*TOOLS, WEB_SEARCH]}, 1, "tools_changed", "web tools changed from [] to"),
        ({"system": POLICY + "It is noon."}, 1, "system_changed", "system[0].text changed from …"),
        ({"system": []}, 1, "system_changed", "system[0] was removed"),
        ({"speed": "fast"}, 1, "model_changed", 'speed changed from "standard" to "fast"'),
        ({"thinking": {"type": "between_tools"}}, 1, "unavailable", "thinking changed from"),
        ({"tool_choice": {"type": "none"}}, 2, "unavailable", 'tool_choice changed from {"type":"auto"} to'),
    ],
)
def test_a_change_loses_its_level_and_those_after_it(change, levels_kept, reason, words):
    only_tools, with_system = (play(request(ASK, tools=TOOLS, system=system))[0] for system in ("", AGENT["system"]))
    first, second = play(agent(ASK), agent(*NEXT, **change))
    assert second.read == [0, only_tools.write_5m, with_system.write_5m][levels_kept]
    assert second.miss.startswith(f"request 2 missed the cache: {words}")
    parsed = Diagnostics(cache_miss_reason=second.miss_reason).cache_miss_reason
    assert parsed.type == reason
    assert reason == "unavailable" or parsed.cache_missed_input_tokens == first.write_5m - second.read


HISTORY = [ASK, *tool_turns(3)]
CHAT = [user("One"), assistant("1"), user("Two"), assistant("2"), user("Three"), assistant("3"), user("Four")]


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (
            HISTORY[:5],
            [*NEXT[:2], user(tool_result("t0", "cut")), *HISTORY[3:]],
            "messages[2].content[0].content[0].text",
        ),
        (HISTORY[:5], [ASK, *HISTORY[3:]], "messages[1] of request 1 was removed"),
        (CHAT[:5], CHAT[2:], "messages[0] of request 1 was removed"),
        ([user("One", "Reminder: be brief.")], CHAT[:3], "messages[0].content[1] of request 1 was removed"),
        ([user("One (at 10:01)")], CHAT[:3], 'messages[0].content[0].text changed from "One (at 10:01)" to "One"'),
        (
            [ASK, assistant(tool_use("a", x=1, y=2)), user(tool_result("a"))],
            [ASK, assistant(tool_use("a", y=2, x=1)), user(tool_result("a")), *tool_turns(1)],
            "messages[1].content[0].input has its keys in another order",
        ),
        ([ASK], [ASK, assistant(tool_use("a")), user(tool_result("a", [IMAGE]))], "the first image was added"),
    ],
)
def test_an_edited_history_is_explained(before, after, words):
    _, second = play(agent(*before), agent(*after))
    assert words in second.miss
    assert second.miss_reason["type"] == "messages_changed"


def test_an_edit_is_explained_although_an_earlier_turn_is_read():
    edited = [*HISTORY[:2], user(tool_result("t0", "cut")), *HISTORY[3:]]
    first, *_, last = play(agent(ASK), agent(*HISTORY[:3]), agent(*HISTORY[:5]), agent(*edited))
    assert last.read == first.write_5m
    assert "messages[2].content[0]" in last.miss


def test_older_models_lose_the_cache_where_they_drop_thinking():
    turn = [ASK, assistant(thought(), tool_use("a")), user(tool_result("a"))]
    both = [turn, [*turn, assistant("Done."), user("Thanks")]]
    assert "drops earlier thinking" in play(*(agent(*each, model="claude-haiku-4-5") for each in both))[1].miss
    assert play(*(agent(*each) for each in both))[1].miss is None


@pytest.mark.parametrize(
    "stamps",
    [
        ("2027-01-05T10:00:01.25", "2027-01-05T10:00:07.5"),
        [f"{digit * 8}-aaaa-4bbb-8ccc-{digit * 12}" for digit in "1f"],
    ],
)
def test_a_stamp_in_the_system_prompt_is_found_across_conversations(stamps):
    _, second = play(*(request(user(stamp), system=[text(f"{stamp} {POLICY}", **MARK)]) for stamp in stamps))
    assert "system[0].text changed" in second.miss


def test_a_dropped_marker_is_explained():
    _, second = play(request(ASK, system=POLICY, **MARK), request(*NEXT, system=POLICY))
    assert "no cache_control at or after messages[0].content[0], where request 1 left an entry" in second.miss


SUB_AGENT = {"system": [text("Search the archive and report what you find. " * 300, **MARK)]}
SUMMARY = assistant({"type": "compaction", "content": "They asked about order 88."})


@pytest.mark.parametrize(
    "requests",
    [
        [
            agent(ASK),
            agent(user("Search"), **SUB_AGENT),
            agent(user("Search"), *tool_turns(1, "s"), **SUB_AGENT),
            agent(*NEXT),
        ],
        [agent(ASK), agent(ASK, **SUB_AGENT), agent(*NEXT), agent(ASK, *tool_turns(1, "s"), **SUB_AGENT)],
        [agent(ASK), request(user("Give this a title")), request(ASK, tools=[*TOOLS[:2], tool("policy", POLICY)])],
        [agent(ASK, *tool_turns(count, prefix)) for count in range(4) for prefix in "abc"],
        [agent(ASK, *tool_turns(count, prefix)) for prefix in "abc" for count in range(4)],
        [agent(user(f"Question {number}"), *CHAT[1:end]) for number in range(3) for end in (1, 3, 5)],
        [agent(user(text(POLICY, **MARK), f"Question {number}")) for number in range(3)],
        [agent(user(f"A long and much repeated question, number {number}"), assistant("{")) for number in range(2)],
        [agent(*CHAT[:5]), agent(*CHAT[:4], user("Rather this")), agent(*CHAT[:3])],
        [agent(*HISTORY), agent(*HISTORY, SUMMARY, user("Go on"))],
        [agent(ASK), agent(user("Another question"), model="claude-opus-5-5")],
    ],
    ids=[
        "sub-agent",
        "sub-agent with the same question",
        "side requests without markers",
        "conversations at once",
        "conversations in turn",
        "chats with the same replies",
        "questions on one document",
        "prefilled questions",
        "rewind",
        "compaction",
        "another model for another question",
    ],
)
def test_no_miss_is_reported_for(requests):
    assert [use.miss for use in play(*requests)] == [None] * len(requests)


def test_the_least_recently_used_entry_makes_room(monkeypatch):
    monkeypatch.setattr(cache_module, "MAX_ENTRIES", 2)
    a, b, c = (request(user(name + POLICY), **MARK) for name in "abc")
    assert [bool(use.read) for use in play(a, b, a, c, a, b)] == [False, False, True, False, True, False]
