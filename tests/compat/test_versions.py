"""The core of the default suite, run against the wheel on each Python and on the oldest dependencies allowed."""

import sys
import tomllib

import pytest

from tests.compat.environments import ROOT, Project, interpreter, uv
from tests.compat.stacks import SDK, Stack

pytestmark = pytest.mark.slow

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
LINTERS = ("import-linter", "mypy", "ruff")
TEST_TOOLS = [each for each in PYPROJECT["dependency-groups"]["dev"] if not each.startswith(LINTERS)]
CORE = (
    "adapters",
    "cassettes",
    "engine",
    "fuzz",
    "inputs",
    "plugin",
    "recording",
    "replay",
    "rules",
    "script",
    "server",
)


def run_core(clone, programs, *options):
    # Some tests read the SDK's spans from an exporter of their own.
    Project(clone, programs, {"OTEL_SDK_DISABLED": "false"}).pytest(*options, *(f"tests/{name}" for name in CORE))


@pytest.fixture
def oldest(tmp_path, repository):
    """Pins each of our dependencies to the oldest version that can be installed beside the given requirements."""

    def pins(*beside):
        (wanted := tmp_path / "requirements.in").write_text("\n".join([*PYPROJECT["project"]["dependencies"], *beside]))
        plain = ("--no-annotate", "--no-header", "--python", sys.executable)
        uv("pip", "compile", "--resolution=lowest-direct", *plain, wanted, "-o", pinned := tmp_path / "pinned.txt")
        return pinned.read_text().split()

    return pins


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
def test_the_core_passes_on_each_python(environment, clone, version):
    run_core(clone, environment(*TEST_TOOLS, python=interpreter(version)))


def test_the_core_passes_on_the_oldest_dependencies(environment, clone, oldest):
    # The suite is written for the current SDK, and old libraries warn about each other.
    run_core(clone, environment(*oldest(SDK), *TEST_TOOLS), "-W", "ignore")


def test_scripted_tests_pass_on_the_oldest_sdk_and_dependencies(project, oldest):
    project(Stack("sdk", tuple(oldest()))).pytest("scripted.py")
