"""Two things timed by turns, so that whatever else the machine does falls on both."""

import statistics
import time


def by_turns(ours, theirs, rounds):
    """The median seconds of each, after a first run of both that is not counted."""
    spent = [], []
    for _ in range(rounds + 1):
        for work, times in zip((ours, theirs), spent, strict=True):
            started = time.perf_counter()
            work()
            times.append(time.perf_counter() - started)
    return [statistics.median(times[1:]) for times in spent]


def compare(work, ours, theirs, peer, target):
    """Both are seconds."""
    amounts = [f"{each:.2f} s" if each >= 1 else f"{1000 * each:.3g} ms" for each in (ours, theirs)]
    print(f"{work}: priorcheck {amounts[0]}, {peer} {amounts[1]}, {theirs / ours:.2f}x (target {target}x)", flush=True)
