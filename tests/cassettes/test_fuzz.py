"""Any damage to any kind of file gives a cassette that can be used, or a `CassetteError`."""

import json
import logging
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason.cassettes import CassetteError, load
from stopreason.protocol import sse
from tests.cassettes import samples, sdk_session
from tests.cassettes.test_sdk_output import console, otlp

ODD_VALUES = [
    None,
    True,
    0,
    -1,
    10**30,
    1.5,
    "",
    "x",
    "\x00é",
    [],
    {},
    [None],
    [[]],
    ["x"],
    [{}],
    {"type": []},
    {"": {}},
]
ODD_BYTES = [
    b"",
    b"\n",
    b'"',
    b"'",
    b"{",
    b"}",
    b"[",
    b"]",
    b"(",
    b":",
    b",",
    b"\\",
    b"\xff",
    b"- ",
    b"*a",
    b"\\ud800",
    b"1e999",
]


def debug_log():
    records, logger = [], logging.getLogger("anthropic")
    handler, level = logging.Handler(), logger.level
    handler.emit = records.append
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        sdk_session.run()
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return "\n".join(record.getMessage() for record in records)


@cache
def texts():
    spans = sdk_session.spans()
    ours = Path(__file__).with_name("version-1.jsonl").read_text(encoding="utf-8")
    more = {"ours": ours, "console": console(spans), "otlp": otlp(spans), "debug-log": debug_log()}
    return samples.RECORDINGS | samples.LOGS | more


@cache
def structures():
    found = {"console": [json.loads(span.to_json()) for span in sdk_session.spans(session=sdk_session.run_tools)]}
    for name, text in texts().items():
        with suppress(ValueError):
            found[name] = [json.loads(text)]
        with suppress(ValueError):
            found[name] = [json.loads(line) for line in text.splitlines()]
    for name in ("vcrpy-parsed-body", "httpmock", "go-vcr", "r", "cassetter"):
        found[name] = list(yaml.safe_load_all(texts()[name]))
    return found


def damaged(value, random):
    """The value with one part, at any depth and also inside JSON text, replaced or removed."""
    if isinstance(value, str) and value.startswith(("{", "[")) and random.random() < 0.8:
        with suppress(ValueError):
            return json.dumps(damaged(json.loads(value), random))
    if not value or not isinstance(value, dict | list) or random.random() < 0.08:
        return random.choice(ODD_VALUES)
    copy = value.copy()
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = damaged(copy[key], random)
    if random.random() < 0.05:
        del copy[key]
    return copy


def use(path, raw):
    path.write_bytes(raw)
    try:
        cassette = load(path)
    except CassetteError as error:
        assert error.file and error.cause
        return
    assert cassette.exchanges
    for exchange in cassette.exchanges:
        assert not (exchange.message and exchange.error)
        assert isinstance(exchange.api_request, dict | None)
    cassette.save(path)
    assert [each.status for each in load(path).exchanges] == [each.status for each in cassette.exchanges]
    with suppress(CassetteError):
        cassette.save(path, format="vcrpy")


def damage_bytes(path, random):
    raw = random.choice(list(texts().values())).encode()
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(raw))
        raw = raw[:start] + random.choice(ODD_BYTES) + raw[start + random.choice([0, 1, 10, 10**6]) :]
    use(path, raw)


def damage_structure(path, random):
    documents = list(random.choice(list(structures().values())))
    for _ in range(random.randint(1, 3)):
        number = random.randrange(len(documents))
        documents[number] = damaged(documents[number], random)
    use(path, samples.lines(*documents).encode())


def damage_events(path, random):
    events = sse.events(samples.LOGS["sse"].encode())
    for _ in range(random.randint(1, 4)):
        number = random.randrange(len(events))
        events[number] = damaged(events[number], random)
    use(path, "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())


@pytest.mark.parametrize("examples", [150, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("damage", [damage_bytes, damage_structure, damage_events])
def test_damaged_files(tmp_path, damage, examples):
    structures()

    @settings(derandomize=True, deadline=None, database=None, max_examples=examples)
    @given(st.randoms(use_true_random=True))
    def check(random):
        damage(tmp_path / "file", random)

    check()
