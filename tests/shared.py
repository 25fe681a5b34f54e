"""Recordings of the real API, which are kept outside the repository. Tests that need them skip without them."""

import pytest

from benchmarks.corpus import CORPUS, exchanges

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of recordings is not here")

__all__ = ["CORPUS", "exchanges", "needs_corpus"]
