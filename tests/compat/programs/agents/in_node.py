"""Runs a program from node/, which prints a line for each city that it looks up, and then its answer."""

import json
import subprocess
from dataclasses import asdict

from agents import looked_up


def build_from(program, way, settings):
    command = ["node", f"node/{program}.mjs", json.dumps(asdict(settings) | {"stream": "stream" in way})]

    def ask():
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        looked_up.extend(line["city"] for line in lines if "city" in line)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return lines[-1]["answer"]

    return ask
