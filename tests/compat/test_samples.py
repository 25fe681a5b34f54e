"""The samples in the docs that are marked as needing a framework, run on it."""

import shutil
from collections import defaultdict

import pytest

from tests.compat.environments import ROOT
from tests.compat.stacks import STACKS
from tests.test_docs import PAGES, SAMPLE

pytestmark = pytest.mark.slow

SAMPLES = defaultdict(list)
for page in PAGES:
    for mark, code in SAMPLE.findall(page.read_text()):
        if mark:
            SAMPLES[page, mark.split()[2]].append(code)


@pytest.mark.parametrize(("page", "stack"), SAMPLES, ids=lambda value: getattr(value, "name", value))
def test_the_samples_pass(project, page, stack):
    user = project(STACKS[stack])
    shutil.copytree(ROOT / "examples", user.folder / "examples")
    (user.folder / "test_page.py").write_text("\n\n".join(SAMPLES[page, stack]))

    user.pytest("test_page.py")
