import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.server.serving import (
    COMMAND,
    UNANSWERED,
    ask,
    command,
    connect,
    eventually,
    fetch,
    question,
    session,
    stopped,
    text_from,
    wire,
)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def test_it_logs_each_request_and_stops_cleanly_with_a_client_waiting():
    with command() as server, connect(server.url) as waiting:
        assert fetch("GET", f"{server.url}/health").status == 200
        assert text_from(server.url)
        waiting.sendall(wire(session(server.url, script={"then": {"stall": True}}), question(stream=True)))
        assert waiting.recv(100)
        status, out, err = stopped(server, signal.SIGINT)
    assert (status, out) == (0, "Served 2 requests and 1 session: no findings.\n")
    *lines, stall = [line.partition(" ")[2] for line in err.splitlines()[1:]]
    assert lines == ["200 GET /health", "200 #1 claude-sonnet-4-6 -> end_turn", "201 POST /sessions"]
    assert stall.endswith("#1 claude-sonnet-4-6 -> end_turn [stream, stall]")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_further_signals_do_not_lose_the_summary(number):
    with command() as server:
        eventually(lambda: server.send_signal(number) or server.poll() is not None)
        assert stopped(server, number)[:2] == (0, "Served 0 requests: no findings.\n")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_agents_process_too(tmp_path, number, status):
    agent, pid = ["sh", "-c", "echo $$ > new; mv new pid; exec sleep 25"], tmp_path / "pid"
    with subprocess.Popen([sys.executable, "-m", "stopreason", "fuzz", "--", *agent], cwd=tmp_path) as process:
        eventually(pid.exists)
        assert stopped(process, number)[0] == status
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)


def test_findings_give_status_1_and_show_no_escape_or_credential():
    key = "a-key-of-no-known-shape"
    with command() as server:
        ask(server.url, question(model=f"\x1b[2J\n{key}"), **{"x-api-key": key})
        fetch("GET", f"{server.url}/{key}?key=another-credential")
        ask(server.url, question(messages=UNANSWERED))
        status, out, err = stopped(server, signal.SIGTERM)
    assert (status, out.splitlines()[-1], len(err.splitlines())) == (1, "Served 2 requests: 2 findings.", 4)
    assert "\npairing: " in out
    assert "404 GET /[REDACTED]\n" in err
    assert not any(text in out + err for text in ("\x1b", key, "another-credential"))


def test_a_script_with_json_quiet_and_ignore(tmp_path):
    (tmp_path / "script").write_text("turns: [a, b]")
    with command(tmp_path / "script", "--json", "--quiet", "--ignore", "model-retired") as server:
        assert text_from(server.url, question(model="claude-2.1")) == "a"
        status, out, err = stopped(server, signal.SIGTERM)
    summary = json.loads(out)
    assert (status, err, summary["requests"], [each["kind"] for each in summary["findings"]]) == (1, "", 1, ["unused"])


def test_a_recording_is_told_by_its_content(tmp_path):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Recorded."}]
    (tmp_path / "script.json").write_text(json.dumps(question(messages=[*history, history[0]])))
    with command(tmp_path / "script.json") as server:
        assert text_from(server.url) == "Recorded."


def test_a_reader_that_wanted_only_the_url_does_not_change_the_status():
    with command() as server:
        server.stdout.close()
        server.stderr.close()
        assert text_from(server.url)
        server.terminate()
        assert server.wait(30) == 0


def refused(*arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
    return done.stderr


def test_a_busy_port_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use. Choose another with --port" in refused("--port", taken.getsockname()[1])


@pytest.mark.parametrize(
    ("text", "message"),
    [("then:\n  txet: a", "line 2, then.txet: unknown key"), ("hello", "A script file has `turns`")],
)
def test_an_unusable_file_is_a_clear_error(tmp_path, text, message):
    (tmp_path / "file").write_text(text)
    assert message in refused(tmp_path / "file", "--port", 0)
