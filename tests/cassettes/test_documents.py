import gzip
import json
import re
import subprocess
import sys
from compression import zstd

import brotli
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason.protocol import documents
from stopreason.protocol.documents import MEGABYTE, DocumentError, parse
from tests.cassettes import samples

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_json_and_yaml_read_back_as_the_value(value):
    assert parse(json.dumps({"value": value})) == parse(yaml.safe_dump({"value": value})) == {"value": value}


def test_yaml_has_only_json_types_and_takes_merges():
    text = "a: &base {on: no, day: 2027-01-05, 1: 012}\nb: {<<: *base, on: true}"
    assert parse(text)["b"] == {"on": True, "day": "2027-01-05", "1": "012"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a": 1,\n "b" 2}', "line 2, column 6: not valid JSON: Expecting ':'"),
        ('{"a":\n NaN}', "line 2, column 2: not valid JSON"),
        ("a: 1\n b: 2", "line 2, column 3: not valid YAML"),
        ("a: 1\na: 2", "the key 'a' twice"),
        ("a: !!python/object/apply:os.getcwd []", "line 1, column 4: the tag !!python/object/apply:os.getcwd"),
        ("a: &a [*a]", r"the alias \*a"),
        ("a: 1\n---\nb: 2", "2 YAML documents"),
        ('{"a":' * 201 + "1" + "}" * 201, "nested more than 200"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(300)), "nested more than 200"),
    ],
    ids=range(9),
)
def test_an_error_has_the_file_the_place_and_the_cause(tmp_path, text, expected):
    (tmp_path / "script").write_text(text)
    with pytest.raises(DocumentError, match=f"script: .*{expected}"):
        documents.read(tmp_path / "script")


def test_a_file_past_the_size_limit_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_FILE_BYTES", MEGABYTE)
    (tmp_path / "big").write_bytes(bytes(MEGABYTE + 1))
    with pytest.raises(DocumentError, match="larger than the limit of 1 MB"):
        documents.read(tmp_path / "big")


def test_gzip_in_several_members_and_cut_short():
    packed = gzip.compress(b"one ") + gzip.compress(b"two")
    assert documents.Allowance(0).inflate(packed) == documents.Allowance(0).inflate(packed[:-8]) == b"one two"


def doubling_cassette():
    rows = [{"stopreason": "cassette", "version": 1}, {"id": "0", "request": {"messages": ["x" * 1000]}}]
    for n in range(60):
        rows.append({"id": str(n + 1), "request": {"messages": []}, "reuse": {"messages": [[0, str(n), 0, 2**n]] * 2}})
    return samples.lines(*rows)


def body_bomb(packed, encoding):
    return yaml.safe_dump(samples.vcrpy(lambda body: packed, encoding))


PAST_THE_LIMITS = {
    "gzip": lambda: gzip.compress(bytes(10 * MEGABYTE)) * 20,
    "gzip-body": lambda: body_bomb(gzip.compress(bytes(10 * MEGABYTE)) * 10, "gzip"),
    "brotli-body": lambda: body_bomb(brotli.compress(bytes(70 * MEGABYTE), quality=2), "br"),
    "zstd-body": lambda: body_bomb(zstd.compress(bytes(70 * MEGABYTE)), "zstd"),
    "aliases": lambda: "interactions: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
    "yaml-flow": lambda: "interactions: " + "[" * 1_000_000,
    "yaml-block": lambda: "interactions:\n" + "- " * 1_000_000,
    "json": lambda: '{"a":' * 1_000_000,
    "repr": lambda: "{'a':" * 1_000_000,
    "ours-nested": lambda: '{"stopreason":"cassette","version":1}\n{"id":"a","request":' + '{"a":' * 1_000_000,
    "ours-doubling": doubling_cassette,
}
UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from stopreason.cassettes import CassetteError, load
for path in sys.argv[1:]:
    try:
        print("loaded", load(path).path)
    except CassetteError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_input_past_the_limits_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    for name, make in PAST_THE_LIMITS.items():
        content = make()
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    command = [sys.executable, "-c", UNDER_A_CAP, *PAST_THE_LIMITS]
    answers = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(answers) == len(PAST_THE_LIMITS)
    assert [line for line in answers if not re.search("expands to more|nested more|maximum nesting", line)] == []
