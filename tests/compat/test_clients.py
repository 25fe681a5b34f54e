import pytest

from tests.compat.stacks import STACKS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("stack", STACKS)
def test_scripted_tests_pass(project, stack):
    project(STACKS[stack]).pytest("scripted.py")
