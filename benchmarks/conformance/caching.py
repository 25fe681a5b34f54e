"""Whether the simulated cache writes and reads when the real one did.

A session is one cassette in which some request has a `cache_control` marker. It is played into an empty cache with
the clock stopped, and agrees if every request does: both wrote or neither did, and both read or neither did.

The real cache was not always empty. A request that read more than any earlier one in its cassette had cached was
served by something outside the recording. For such a request, we agree if we cache its prefix at all. The last
figure makes no such allowance.
"""

from itertools import groupby

from benchmarks.conformance.recorded_usage import counted
from stopreason.usage import PromptCache
from stopreason.usage.prefix import has_marker

OUTCOMES = {(False, False): "neither", (True, False): "write", (False, True): "read", (True, True): "read and write"}


def sessions():
    cassettes = (list(group) for _, group in groupby(counted(), key=lambda each: (each.source, each.file)))
    return [session for session in cassettes if any(has_marker(each.request) for each in session)]


def play(session):
    cache = PromptCache()
    return [(each, cache.use(each.request, 0, number)) for number, each in enumerate(session, 1)]


def disagreement(session, allow_warm=True):
    """The first request on which we differ, in words, or None."""
    cached_before = 0
    for each, use in play(session):
        real = OUTCOMES[each.written > 0, each.read > 0]
        ours = OUTCOMES[use.write_5m + use.write_1h > 0, use.read > 0]
        was_warm = allow_warm and each.read > cached_before
        if ours == "neither" if was_warm else ours != real:
            return f"{each.source} {each.file} #{each.index}: recorded {real}, simulated {ours}"
        cached_before = max(cached_before, each.read + each.written)
    return None


def active(sessions):
    return [session for session in sessions if any(each.read or each.written for each in session)]


def disagreements(sessions, allow_warm=True):
    return [found for session in sessions if (found := disagreement(session, allow_warm))]


def _share(sessions, allow_warm=True):
    agreed = len(sessions) - len(disagreements(sessions, allow_warm))
    return f"{agreed / len(sessions):.1%} ({agreed} of {len(sessions)})"


def measure():
    marked = sessions()
    return [
        ("cache sessions where we agree on write, read or neither", _share(marked), disagreements(marked)),
        ("the same, of the sessions in which the API cached something", _share(active(marked)), []),
        ("the same, of all sessions, counting a cache that was already warm against us", _share(marked, False), []),
    ]
