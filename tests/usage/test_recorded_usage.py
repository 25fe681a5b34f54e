from statistics import median

from benchmarks.conformance import caching, tokens
from tests.shared import needs_corpus

pytestmark = needs_corpus


def test_token_estimates_are_close_to_the_recordings():
    assert median(tokens.input_errors()) <= 0.06
    assert median(tokens.input_errors(plain=False)) <= 0.06
    assert median(tokens.output_errors()) <= 0.10


def test_the_cache_writes_and_reads_when_the_real_one_did():
    sessions = caching.sessions()
    assert len(caching.disagreements(sessions)) <= 0.05 * len(sessions)


def test_no_miss_is_reported_where_the_real_cache_was_read_in_full():
    for session in caching.sessions():
        cached = 0
        for each, use in caching.play(session):
            assert not (use.miss and each.read >= cached), each.file
            cached = each.read + each.written
