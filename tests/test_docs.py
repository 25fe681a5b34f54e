"""Each page's Python samples, joined in order, run as a pytest module beside a copy of `examples/`."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A sample that needs a framework is marked, and is run by the slow tests that install it.
SAMPLE = re.compile(r"^(<!-- needs: [^\n]* -->\n+)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def samples(page):
    return [code for needs, code in SAMPLE.findall(page.read_text()) if not needs]


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page)], ids=lambda page: page.name)
def test_the_samples_run(pytester, page):
    shutil.copytree(ROOT / "examples", pytester.path / "examples")
    pytester.makeini("[pytest]\npythonpath = .\nasyncio_default_fixture_loop_scope = function")
    source = "\n\n".join(samples(page))
    module = pytester.makepyfile(test_page=source)
    result = pytester.runpytest_subprocess(module, "-p", "no:randomly", "--stopreason-offline")
    has_tests = re.search(r"^\s*(async )?def test_", source, re.MULTILINE)
    assert result.ret == (pytest.ExitCode.OK if has_tests else pytest.ExitCode.NO_TESTS_COLLECTED)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
