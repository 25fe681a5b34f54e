"""Separate environments, kept between runs in the user's cache folder, each with a wheel of the working tree."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).with_name("programs")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stopreason-compat"

# Set before a framework is imported: no telemetry, no version checks, no price lists or credentials from the network.
LOCAL_ONLY = {
    "AGNO_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it loads a .env file
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


def run(*command, status=0, **options):
    """What the command printed. The test fails, showing all of it, on any other exit status."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    if done.returncode != status:
        pytest.fail(f"{' '.join(done.args)} exited {done.returncode}\n{done.stdout}\n{done.stderr}", pytrace=False)
    return done.stdout


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


def uv(*arguments):
    return run(program("uv"), "--quiet", *arguments, cwd=CACHE)


def commit_a_copy(folder):
    """Makes `folder` a repository that holds the working tree, since a build leaves files where it runs."""
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Copy the working tree"]):
        run("git", *settings, *step, cwd=folder)


def cached(*key):
    return CACHE / sha256(repr((sys.version, key)).encode()).hexdigest()[:16]


def install(folder, *requirements):
    """Makes a virtual environment, or brings one up to date, and returns the folder of its programs."""
    uv("venv", "--allow-existing", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, "--reinstall-package", "stopreason", *requirements)
    return folder / "bin"


def node_modules(packages):
    folder = cached(packages)
    if not (folder / "node_modules" / ".package-lock.json").exists():  # npm writes it last
        folder.mkdir(exist_ok=True)
        quietly = ("--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts")
        run(program("npm"), "install", "--prefix", folder, *quietly, *packages)
    return folder / "node_modules"


@dataclass
class Project:
    """A user's project: a folder outside the checkout, and an environment with no API key."""

    folder: Path
    programs: Path
    variables: dict[str, str]

    def run(self, name, *arguments, status=0):
        path = f"{self.programs}{os.pathsep}{os.environ['PATH']}"
        variables = {"PATH": path, "HOME": str(Path.home()), **LOCAL_ONLY, **self.variables}
        return run(self.programs / name, *arguments, status=status, cwd=self.folder, env=variables)

    def pytest(self, *arguments, status=0):
        return self.run("pytest", "-q", "--tb=short", "--disable-warnings", *arguments, status=status)
