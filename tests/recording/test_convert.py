import json

import anthropic
import pytest
import vcr
from click.testing import CliRunner

from benchmarks.recording import size_beside_vcrpy
from stopreason import call, say
from stopreason.cassettes import load
from stopreason.cassettes.recording import use_cassette
from stopreason.cli import main
from tests.recording.agents import agent, question


def convert(*arguments):
    return CliRunner().invoke(main, ["convert", *map(str, arguments)])


@pytest.fixture
def recorded(upstream, tmp_path):
    upstream.script(call("look", {}), say("Done."))
    with use_cassette(tmp_path / "ours.jsonl", mode="once"), anthropic.Anthropic() as client:
        agent(client, stream=True)
    return tmp_path / "ours.jsonl"


@pytest.fixture
def logged(tmp_path):
    (tmp_path / "request.json").write_text(json.dumps(question()))
    return tmp_path / "request.json"


def test_stock_vcrpy_plays_the_result_and_it_converts_back(recorded, tmp_path):
    theirs, back = tmp_path / "theirs.yaml", tmp_path / "back.jsonl"
    summary = json.loads(convert(recorded, theirs, "--json").stdout)
    assert summary == {"file": str(theirs), "from": "stopreason", "to": "vcrpy", "exchanges": 2, "notes": []}
    with vcr.use_cassette(theirs, record_mode="none"), anthropic.Anthropic() as client:
        assert agent(client, stream=True) == "Done."
    assert "2 exchanges" in convert(theirs, back).output
    before, after = ([(each.request, each.body) for each in load(path).exchanges] for path in (recorded, back))
    assert after == before


def test_a_cassette_can_be_redacted_in_place(recorded):
    assert convert(recorded, recorded, "--redact", "Hel+o").exit_code == 0
    assert load(recorded).exchanges[1].request["messages"][0]["content"] == "[REDACTED]?"


def test_in_place_is_refused_if_it_would_lose_other_traffic(upstream, tmp_path):
    upstream.script(say("Done."))
    path = tmp_path / "mixed.yaml"
    with vcr.use_cassette(path), anthropic.Anthropic() as client:
        agent(client), client.models.list()
    before, result = path.read_bytes(), convert(path, path)
    assert (result.exit_code, path.read_bytes()) == (2, before)
    assert "/v1/models" in result.output


def test_a_log_is_never_replaced_by_what_was_picked_from_it(tmp_path):
    path, log = tmp_path / "app.log", f"started\nsent {json.dumps(question())}\nTraceback\n"
    path.write_text(log)
    assert (convert(path, path).exit_code, path.read_text()) == (2, log)


def test_in_place_is_refused_if_it_would_lose_timing(recorded):
    before = recorded.read_bytes()
    assert (convert(recorded, recorded, "--to", "vcrpy").exit_code, recorded.read_bytes()) == (2, before)


def test_a_conversion_that_fails_leaves_the_old_output(logged, tmp_path):
    target = tmp_path / "out.yaml"
    target.write_text("old")
    result = convert(logged, target)
    assert (result.exit_code, target.read_text()) == (2, "old")
    assert set(tmp_path.iterdir()) == {logged, target}


def test_wrong_use_names_the_cause(logged, tmp_path):
    for arguments, cause in [
        ((tmp_path / "missing.har", tmp_path / "out.jsonl"), "missing.har"),
        ((logged, logged / "out.jsonl"), "out.jsonl"),
        ((logged, tmp_path), "directory"),
        ((logged, tmp_path / "out.jsonl", "--redact", "("), "regular expression"),
    ]:
        result = convert(*arguments)
        assert (result.exit_code, cause in result.output) == (2, True)


def test_a_long_session_takes_at_most_a_tenth_of_vcrpys_bytes(upstream, tmp_path):
    assert size_beside_vcrpy(tmp_path, stream=False) <= 0.1
