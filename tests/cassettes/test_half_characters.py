"""A lone surrogate, which JavaScript leaves when it cuts an emoji."""

import json

import pytest
from click.testing import CliRunner

from stopreason.cassettes import load
from stopreason.cassettes.importers.half_characters import NOTE
from stopreason.cli import main
from tests.incidents.chats import Chat, verdict
from tests.incidents.recordings import read, request
from tests.replay.sessions import assistant, body, message, result, text, user

CUT = body(user("Hi"), assistant(text("Hello")), user("Nice \ud83d"))
SAID = "The request body is not valid JSON: no low surrogate in string: line 1 column 7 (char 6)"
REFUSAL = {"type": "error", "error": {"type": "invalid_request_error", "message": SAID}}
TRANSCRIPT = [
    {"type": "user", "uuid": "1", "parentUuid": None, "sessionId": "s", "message": user("Nice \ud83d")},
    {"type": "assistant", "uuid": "2", "parentUuid": "1", "sessionId": "s", "message": message(text("Yes"))},
]


@pytest.fixture
def lint(tmp_path):
    def lint(content, *options):
        if content:
            (tmp_path / "log").write_text(content)
        output = json.loads(CliRunner().invoke(main, ["lint", str(tmp_path / "log"), "--json", *options]).stdout)
        return output["findings"], NOTE in output["files"][0]["notes"]

    return lint


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(CUT),
        json.dumps(CUT, indent=2).replace("ud83d", "uD83D"),
        f"12:00 ERROR sent {CUT!r}",
        json.dumps({"level": "error", "body": json.dumps(CUT)}),
        json.dumps({"request": CUT, "response": REFUSAL}),
    ],
)
def test_a_logged_body_with_no_200_is_refused_also_after_conversion(lint, content, tmp_path):
    for given in content, None:
        [finding], noted = lint(given)
        assert (finding["code"], noted) == ("body-not-json", False)
        assert "no low surrogate in string" in str(finding)
        assert lint(None, "--ignore", "body-not-json")[0] == []
        load(tmp_path / "log").save(tmp_path / "log")


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"request": CUT, "response": message(text("Yes"))}),
        json.dumps({"request": body(user("Hi")), "response": message(text("Nice \ud83d"))}),
        json.dumps(CUT["messages"]),
        "\n".join(map(json.dumps, TRANSCRIPT)),
    ],
)
def test_any_other_file_gets_a_note(lint, content):
    assert lint(content) == ([], True)


@pytest.mark.parametrize("said", ["Nice \U0001f600", r"What is \ud83d?", "Broken \ufffd"])
def test_what_only_looks_like_one_is_sound_even_beside_a_cut_log_line(lint, said):
    record = {"preview": "Nice \ud83d", "request": body(user(said))}
    assert (
        lint(json.dumps(record)) == lint(json.dumps(record | {"request": json.dumps(body(user(said)))})) == ([], False)
    )


@pytest.mark.parametrize(("kept", "expected"), [("The contents of", "fixed"), ("A page that is gone", "diverged")])
def test_a_replay_is_a_fix_only_if_a_tool_gave_the_text_again(tmp_path, kept, expected):
    (tmp_path / "log").write_text(
        json.dumps(request(user("Go"), assistant(read(0)), user([result(0, f"{kept}\ud83d")])))
    )
    assert verdict(load(tmp_path / "log"), Chat) == expected
