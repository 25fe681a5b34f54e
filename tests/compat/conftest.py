import shutil
import socketserver
import threading
from functools import cache

import pytest

from tests.compat import environments
from tests.compat.environments import CACHE, PROGRAMS, Project, cached, install, node_modules, program, run, uv
from tests.compat.stacks import NODE


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = tmp_path_factory.mktemp("repository")
    environments.commit_a_copy(folder)
    return folder


@pytest.fixture(scope="session")
def clone(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", repository, folder)
    return folder


@pytest.fixture(scope="session")
def wheel(clone):
    uv("build", clone)
    (built,) = clone.glob("dist/*.whl")
    return built


@pytest.fixture(scope="session")
def environment(wheel):
    """Installs the wheel beside the given requirements, once in a session."""

    @cache
    def prepare(*requirements):
        return install(cached(requirements), wheel, *requirements)

    return prepare


@pytest.fixture
def outside():
    """Variables that put a listener in place of the API and of every HTTPS host. Nothing may get as far as it."""
    arrived = []

    class Note(socketserver.StreamRequestHandler):
        def handle(self):
            arrived.append(self.rfile.readline())

    with socketserver.TCPServer(("127.0.0.1", 0), Note) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        yield {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_BASE": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
        server.shutdown()
        thread.join()
    assert arrived == []


@pytest.fixture
def project(environment, outside, tmp_path):
    """Makes a project that holds the programs, on the given stack."""

    def make(stack):
        shutil.copytree(PROGRAMS, tmp_path, dirs_exist_ok=True)
        if stack.packages:
            if int(run(program("node"), "--print", "parseInt(process.versions.node)")) < NODE:
                pytest.skip(f"{stack.agent} needs Node {NODE}")
            (tmp_path / "node_modules").symlink_to(node_modules(stack.packages))
        return Project(tmp_path, environment(*stack.requirements), outside | {"AGENT": stack.agent})

    return make
