"""Timing contenders side by side."""

import resource
import statistics
import time


def cpu_ratio(ours, theirs, *, calls=20, rounds=15):
    """The median, over interleaved rounds, of the CPU time of `ours()` over that of `theirs()`."""
    return statistics.median(cpu_time(ours, calls) / cpu_time(theirs, calls) for _ in range(rounds))


def cpu_time(work, calls=1):
    """Seconds of this process's CPU time for one call."""
    started = time.process_time()
    for _ in range(calls):
        work()
    return (time.process_time() - started) / calls


def child_cpu_time(work):
    """Seconds of CPU time in the processes that `work()` runs and waits for."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    work()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
