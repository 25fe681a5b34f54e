import json
import re

import pytest
from click.testing import CliRunner

from stopreason.cassettes import Cassette, Exchange, Outcome
from stopreason.cli import main
from stopreason.protocol.events import frames
from stopreason.report import safe
from tests.report.runs import HOSTILE, KEY, MODEL, long_history, user
from tests.shared import CORPUS, needs_corpus

GATEWAY_KEY = "plainwordsandnothingelse"


def show(*arguments):
    return CliRunner().invoke(main, ["show", *map(str, arguments)], catch_exceptions=False)


def message(text):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    content = [{"type": "text", "text": text}]
    return {
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": content,
        "stop_reason": "end_turn",
        "usage": usage,
    }


def request(messages):
    return {"model": MODEL, "max_tokens": 100, "messages": messages}


@pytest.fixture
def sound(tmp_path):
    exchange = Exchange(request(long_history(1)), 200, json.dumps(message("All up.")).encode())
    path = tmp_path / "sound.jsonl"
    Cassette([exchange], outcome=Outcome("KeyError", "'host'")).save(path)
    return path


@pytest.fixture
def faulty(tmp_path):
    path = tmp_path / "request.json"
    path.write_text(json.dumps(request([*long_history(2)[:-1], user("Well?")])))
    return path


@pytest.fixture
def leaky(tmp_path):
    """A vcrpy cassette, with the key in its headers and echoed in pieces, and other traffic."""
    text = f"{GATEWAY_KEY} {KEY} {HOSTILE}"
    sent = {"method": "POST", "headers": {"x-api-key": [GATEWAY_KEY]}, "body": json.dumps(request([user(text)]))}
    body = {"string": b"".join(frames(message(text), (30, 30, 500))).decode()}
    received = {"status": {"code": 200, "message": "OK"}, "headers": {}, "body": body}
    urls = ("https://api.anthropic.com/v1/messages", "https://example.com/other")
    path = tmp_path / "leaky.json"
    path.write_text(
        json.dumps({"interactions": [{"request": sent | {"uri": url}, "response": received} for url in urls]})
    )
    return path


def test_a_sound_recording(sound):
    done = show(sound)
    assert done.exit_code == 0
    assert "1,100 tokens, $0.0045" in done.output
    assert "ended with KeyError: 'host'" in done.output
    assert 'ping {"n": 0}  toolu_0 -> pong' in done.output
    assert done.output.endswith("All up.\n\nNo findings.\n")


def test_a_fault_is_marked_and_exits_1(faulty):
    done = show(faulty)
    assert done.exit_code == 1
    assert "toolu_1   <- never answered" in done.output
    assert "The API answers request" in done.output


def test_json(faulty):
    done = show(faulty, "--json")
    data = json.loads(done.stdout)
    assert (done.exit_code, [finding["kind"] for finding in data["findings"]]) == (1, ["pairing"])
    entries = [entry for step in data["steps"] for entry in (*step["sent"], *step["reply"])]
    assert [entry["id"] for entry in entries if "mark" in entry] == ["toolu_1"]


def test_no_credential_or_escape_gets_out(leaky, tmp_path):
    page = tmp_path / "new" / "page.html"
    outputs = [show(leaky).output, show(leaky, "--json", "--html", page).output, page.read_text(encoding="utf-8")]
    for output in outputs:
        assert "[REDACTED]" in output
        assert "Left out 1 request to POST example.com/other" in output
        assert not re.search("plainwords|Zq7", output)
        assert safe(output) == output


def test_wrong_use_exits_2_and_loses_nothing(sound, tmp_path):
    before = sound.read_bytes()
    (tmp_path / "noise").write_bytes(b"\x00\x1b[2J")
    for arguments in (
        [tmp_path / "absent"],
        [tmp_path / "noise"],
        [sound, "--html", sound],
        [sound, "--html", sound / "x"],
    ):
        done = show(*arguments)
        assert (done.exit_code, done.stdout, done.stderr[:6]) == (2, "", "Error:")
    assert sound.read_bytes() == before


@needs_corpus
@pytest.mark.slow
def test_every_real_recording_can_be_shown(tmp_path):
    files = [path for path in (CORPUS / "files").glob("*/**/*") if path.is_file()]
    statuses = [show(path, *options).exit_code for path in files for options in ([], ["--html", tmp_path / "page"])]
    assert statuses.count(0) > len(files)
