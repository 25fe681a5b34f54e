import pytest
from hypothesis import settings
from hypothesis.database import InMemoryExampleDatabase


@pytest.fixture
def profile():
    """Loads a Hypothesis profile, with a database of its own, for one test."""
    before = settings.get_current_profile_name()

    def load(**options):
        settings.register_profile("fuzz-test", database=InMemoryExampleDatabase(), derandomize=False, **options)
        settings.load_profile("fuzz-test")
        return settings()

    yield load
    settings.load_profile(before)
