"""`stopreason serve` beside aimock, through the driver that is kept beside the corpus."""

import json
import os
import shlex
import subprocess
import sys
import tempfile

from benchmarks.corpus import CORPUS

DRIVER = CORPUS.parent / "bench" / "peers.py"
ROWS = {
    "small_cpu_us": ("server CPU per request, small / aimock", "at most 0.6"),
    "stream_cpu_us": ("server CPU per request, 200 deltas / aimock", "at most 0.2"),
    "history_cpu_us": ("server CPU per request, 195 KB history / aimock", "at most 0.4"),
    "startup_ms": ("server start-up / aimock", "at most 1.0"),
    "peak_rss_mb": ("server peak memory / aimock", "at most 0.5"),
}


def measure() -> list[tuple[str, float, str]]:
    """(row, ratio, target). Our request log is on, as it is by default, and aimock's is off."""
    if not DRIVER.is_file():
        print(f"The server is not measured, since {DRIVER} is not here.", file=sys.stderr)
        return []
    serve = [sys.executable, "-m", "stopreason", "serve"]
    with tempfile.TemporaryDirectory() as bytecode:
        # An installed package has its bytecode, even where writing it is switched off.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
        with subprocess.Popen([*serve, "--port", "0", "--quiet"], env=environment, stdout=subprocess.PIPE) as first:
            first.stdout.readline()
            first.terminate()
            first.communicate()
        command = [sys.executable, DRIVER, "--json", "--cmd", f"{shlex.join(serve)} {{script}} --port {{port}}"]
        report = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    results = json.loads(report)["results"]
    return [(row, results[key]["ratio"], target) for key, (row, target) in ROWS.items()]
