import inspect
import json
import re
from dataclasses import fields
from pathlib import Path

import jsonschema_rs
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from stopreason.protocol import documents
from stopreason.protocol.response import Drop, Wait
from stopreason.scripts import builders as b
from stopreason.scripts import server_tools as tools
from stopreason.scripts.files import (
    ScriptFileError,
    definition,
    document_of,
    load_script,
    resembles_script,
    save_script,
    script_from,
)
from stopreason.scripts.script import Script, route
from stopreason.scripts.turn import EVENTS, STOP_REASONS, Recorded, Turn

FIXTURE = Path(__file__).parent / "fixtures" / "version-1.yaml"
PUBLISHED = Path(__file__).parents[2] / "docs" / "script.schema.json"
VALIDATOR = jsonschema_rs.validator_for(definition.SCHEMA)
QUICK = settings(max_examples=100, deadline=None, derandomize=True, database=None, suppress_health_check=HealthCheck)

TRAPS = [
    "no",
    "on",
    "null",
    "~",
    "1",
    "1e3",
    "0o7",
    "1_0",
    "2027-01-05",
    "a: b",
    "- a",
    "<<",
    " a",
    "a\n",
    "\x85",
    "true",
]
texts = st.sampled_from(TRAPS) | st.text("ab \n\t\r'\"#:é\x1b\u2028\ufeff😀", max_size=6)
numbers = st.integers(-(2**62), 2**62) | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
objects = st.dictionaries(texts, values, max_size=2)
seconds = st.floats(0, 1e20)
afters = st.none() | st.integers(-3, 3) | st.sampled_from(EVENTS)


def maybe(strategy):
    return st.none() | strategy


parts = st.one_of(
    st.builds(b.say, texts),
    st.builds(b.call, texts, maybe(objects), id=maybe(texts), from_code=st.booleans()),
    st.builds(b.thinking, texts),
    st.builds(b.redacted_thinking),
    st.builds(b.cited, texts, maybe(texts), document=st.integers(0, 2), url=maybe(texts)),
    st.builds(b.structured, values),
    st.builds(b.answer) | st.builds(b.answer, texts),
    st.builds(b.compaction) | st.builds(b.compaction, maybe(texts)),
    st.builds(b.fallback, texts, maybe(texts)),
    st.builds(tools.server_tool, maybe(texts), maybe(objects), values, error=maybe(texts), waiting=st.booleans()),
    st.builds(tools.mcp_call, texts, texts),
    st.builds(lambda kind, rest: rest | {"type": kind}, st.sampled_from(["tool_use", "server_tool_use", "x"]), objects),
)
pieces = st.lists(parts, max_size=3)
plain_replies = pieces.map(lambda chosen: b.reply(*chosen))
contents = st.one_of(
    plain_replies,
    st.builds(b.truncated, plain_replies, maybe(st.integers(0, 9))),
    pieces.map(lambda chosen: b.pause(*chosen)),
    st.builds(b.refuse, plain_replies, category=maybe(texts)),
)
stops = maybe(st.sampled_from([*STOP_REASONS, "unheard_of"]))
wire_steps = st.lists(st.binary(max_size=3) | st.builds(Wait, seconds) | st.just(Drop()), max_size=3).map(tuple)
messages = objects.map(lambda rest: rest | {"content": []})
bases = st.one_of(
    contents,
    st.builds(b.reply, contents, stop=stops, stop_sequence=maybe(texts), stop_details=maybe(objects)),
    st.builds(b.error, st.integers(400, 599), maybe(texts), code=maybe(texts), retry_after=maybe(seconds)),
    st.builds(b.recorded, messages),
    st.builds(lambda message, steps: Turn(recorded=Recorded(message, steps)), messages, wire_steps),
)
matches = texts | st.builds(re.compile, st.sampled_from(["a+", "(?i)b", "^$"]), st.sampled_from([0, re.I | re.S]))
terms = st.fixed_dictionaries({}, optional={"model": matches, "tool": texts, "result": matches, "fields": objects})


def method(name, *arguments, **keywords):
    return st.tuples(st.just(name), st.tuples(*arguments), st.fixed_dictionaries(keywords))


methods = st.one_of(
    method("chunks", st.integers(1, 5) | st.lists(st.integers(1, 5), min_size=1, max_size=2)),
    method("packets", st.integers(1, 5)),
    method("delay", seconds, seconds),
    method("cut", afters, clean=st.booleans()),
    method("fail", st.sampled_from([429, 529, "api_error"]), afters),
    method("stall", seconds | st.just(float("inf")), afters),
    method("unknown_event", st.sampled_from(["future_event", "other"]), afters),
    method("always") | method("anyway"),
    method("with_headers", st.just({"Retry-After": "3"})),
    st.tuples(st.sampled_from(["with_usage", "with_fields"]), st.just(()), objects),
    st.tuples(st.sampled_from(["when", "expect"]), st.just(()), terms),
)


@st.composite
def turns(draw):
    turn = draw(bases)
    for name, arguments, keywords in draw(st.lists(methods, max_size=3)):
        turn = getattr(turn, name)(*arguments, **keywords)
    return turn


scripts = st.builds(
    Script,
    st.lists(turns(), max_size=2),
    then=st.lists(turns().map(lambda turn: replace(turn, condition=None)), max_size=2),
    max_requests=maybe(st.integers(0, 9)),
    ignore=st.sampled_from([(), ("model-retired",)]),
    checks=st.sampled_from([(), ("abandoned",)]),
)


@QUICK
@given(scripts)
def test_a_saved_script_loads_as_the_same_script(tmp_path, script):
    assert VALIDATOR.is_valid(document_of(script))
    for name in ("script.json", "script.yaml"):
        save_script(script, tmp_path / name)
        assert load_script(tmp_path / name) == script


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(QUICK, max_examples=150)
@given(st.data())
def test_any_change_to_a_file_gives_a_script_or_a_mistake(data):
    document = documents.read(FIXTURE)
    spots = list(places(document))
    keys = st.sampled_from(sorted({key for _, key in spots if isinstance(key, str)}))
    parent, key = data.draw(st.sampled_from(spots))
    key = data.draw(st.just(key) | keys) if isinstance(parent, dict) else key
    parent[key] = data.draw(values | st.sampled_from([json.loads(json.dumps(each[at])) for each, at in spots]))
    try:
        script = script_from(document)
    except ScriptFileError as error:
        assert error.place
    else:
        assert VALIDATOR.is_valid(document)
        assert script_from(document_of(script)) == script


def test_a_version_1_file_still_reads():
    page = "https://example.invalid/cats"
    delivered = b.say("Delivered").with_usage(output_tokens=7).with_fields(container=None)
    always = b.say("Always").when(model="haiku", tool="t", last="hi", result="ok", fields={"stream": True})
    assert load_script(FIXTURE) == Script(
        "Hello",
        b.call("get_weather", {"city": "Paris"}),
        b.reply(b.thinking("Let me see."), "Looking.", b.call("look", id="toolu_given")),
        b.reply(b.redacted_thinking(), "Two at once.", b.call("a"), {"type": "tool_use", "name": "b"}),
        b.reply(
            tools.web_search("cats", [page]),
            tools.web_fetch(page),
            tools.code_execution("print(1)", "1"),
            tools.tool_search("weather"),
            tools.mcp_call("files", "list", result="none"),
            b.cited("Cats purr.", url=page),
        ),
        b.pause("Searching."),
        b.refuse("Well", category="cyber"),
        b.truncated(b.call("write"), 5),
        b.reply("Up to here", stop_sequence="END"),
        b.reply(stop="model_context_window_exceeded"),
        b.structured({"ok": True}),
        b.compaction(None),
        b.reply(b.fallback("claude-opus-4-8"), b.answer()),
        tools.server_tool("advisor", waiting=True),
        b.error(429, retry_after=2),
        b.recorded({"content": [], "stop_reason": "end_turn"}),
        delivered.with_headers({"x-extra": "1"}).chunks([1, 2]).packets(3).delay(0.5, 0.1).anyway(),
        b.say("Faulty").unknown_event().stall(2, "message_start").fail(529).cut(-1, clean=True),
        route("One", "Two", system=re.compile("^You research", re.I)),
        always.expect(last="hi").always(),
        then=[b.error(529), "Done"],
        max_requests=50,
        checks=["abandoned"],
        ignore=["model-retired"],
    )


def test_the_published_schema_is_current():
    assert json.loads(PUBLISHED.read_text()) == definition.SCHEMA, f"python -m stopreason.scripts.files > {PUBLISHED}"
    assert VALIDATOR.is_valid(documents.read(FIXTURE))
    assert not VALIDATOR.is_valid({"turns": [{"text": "Hi", "chunk": 3}]})


def test_files_can_say_what_builders_and_methods_can():
    groups = (definition.PARTS, definition.WHOLE_REPLIES, definition.ENDINGS, definition.METHODS)
    forms = {form.function: form for group in groups for form in group.values()}
    spelled_otherwise = {"reply", "computed", "when", "expect", "with_usage", "with_fields"}
    assert {field.name for field in fields(Script)} - definition.SCHEMA["properties"].keys() == {"tail"}
    internal = {"usual_stop", "turn_of", "applied_to"}
    for owner in (b, tools, Turn):
        for name, function in inspect.getmembers(owner, inspect.isfunction):
            own = function.__module__ in (b.__name__, tools.__name__, Turn.__module__)
            if own and name not in spelled_otherwise | internal and not name.startswith("_"):
                wanted = set(inspect.signature(function).parameters) - {"self", "turn", "parts"}
                assert set(forms[function].parameters) == wanted, name


def written(tmp_path, content):
    path = tmp_path / "script"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("text", ["no", "on", "2027-01-05", "12:30", "007", "1e3"])
def test_what_only_old_yaml_takes_for_something_else_is_text(tmp_path, text):
    assert load_script(written(tmp_path, f"turns:\n- text: {text}\n- {text}\n")) == Script(text, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", ['\r\n{"turns": [],\r\n\t"then": {"text": "é"}}\r\n', "\r\nthen:\r\n\r\n  text: é\r\n"]
)
def test_files_as_editors_save_them(tmp_path, text, encoding):
    assert load_script(written(tmp_path, text.encode(encoding))) == Script(then="é")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("turns:\n- Hi\n- text: a\n  chunk: 3", "line 4, turns[1].chunk: unknown key; did you mean `chunks`?"),
        ('{\n\t"turns": [\n\t\t{"txt": "a"}]}', "line 3, turns[0].txt: unknown key; did you mean `text`?"),
        ("turn: []", "turn: unknown key; did you mean `turns`?"),
        ("then: {say: a}", "did you mean `text`?"),
        ("then: {call: {name: a, inptu: {}}}", "then.call.inptu: unknown key; did you mean `input`?"),
        ("then: {error: 429, retry_after: 1}", "it belongs inside `error`"),
        ("then: {type: text}", "a raw block goes in a list under `reply`"),
        ("then: {call: {input: {}}}", "then.call: `name` is missing"),
        ("then: {text: 42}", "then.text: must be text, not 42; put it in quotes"),
        ("then: {text: true}", "must be text, not true; put it in quotes"),
        ("then:\n  text: # comment", "must be text, not empty"),
        ("turns:\n- Note: it rains", "put text that holds a colon in quotes"),
        ("then: {text: a, always: yes}", 'must be true or false, not "yes"'),
        ("then: {text: a, chunks: 0}", "then.chunks: must be at least 1, not 0"),
        ("then: {text: a, chunks: []}", "then.chunks: chunks takes a positive number"),
        ("then: {text: a, stop: end_trun}", "did you mean 'end_turn'?"),
        ("then: {text: a, cut: message_strat}", "did you mean `message_start`?"),
        ("then: {error: 200}", "must be from 400 to 599, not 200"),
        ("then: {error: 500, text: a}", "then.text: cannot be in one turn with `error`"),
        ("then: {reply: [a], call: b}", "cannot be in one turn with `reply`"),
        ("then: {text: a, usage: {output_tokens: many}}", "then.usage.output_tokens: must be a whole number"),
        ("then: {recorded: {content: [{text: a}]}}", "then.recorded.content[0]: `type` is missing"),
        ("then: {chunks: 3}", "says nothing"),
        ("then: {input: {}}", "needs `call: NAME` beside it"),
        ("then: {text: a, when: {last: b}}", "has no `when`"),
        ("turns: [{text: a, when: {last: {regex: (}}}]", "turns[0].when.last: missing )"),
        ("then:\n  call: a\n  call: b", "has the key 'call' twice"),
        ('{"then": {"call": "a", "call": "b"}}', "has the key 'call' twice"),
        ('{"turns": [,]}', "line 1, column 12: not valid JSON"),
        ("version: 2\nthen: {new: 1}", "upgrade stopreason"),
        ("", "a script is a mapping"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    path = written(tmp_path, text)
    with pytest.raises(ScriptFileError) as caught:
        load_script(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert message in str(caught.value)


@pytest.mark.parametrize("turn", [lambda request: "a", b.say("a").when(bool), b.say("a").expect(bool)])
def test_a_script_with_a_function_is_refused_and_the_old_file_kept(tmp_path, turn):
    path = written(tmp_path, "old")
    with pytest.raises(ValueError, match="holds a Python function"):
        save_script(Script(turn), path)
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"turns": [,]}', True),
        ("trns: []", True),
        ("# note\nthen: a: b", True),
        ('{"messages": [{"role": "user", "content": "then: turns"}]}', False),
        ('[{"role": "user", "content": "Hi"}]', False),
        ('{"stopreason": "cassette"}\n{"input": {"turns": 1}}\n', False),
    ],
)
def test_scripts_are_told_from_recordings(text, expected):
    assert resembles_script(text) is expected


def test_the_manual_has_every_key_and_its_samples_load():
    page = PUBLISHED.with_name("script-files.md").read_text()
    keys = definition.SCHEMA["$defs"]["turn"]["anyOf"][1]["properties"]
    assert [key for key in keys if f"`{key}`" not in page] == []
    samples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert [len(script_from(documents.parse(sample)).turns) for sample in samples] == [5, 4]
