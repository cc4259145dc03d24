"""What a film costs an audit, on the auditing machine and on a Dask worker, and what follows for large archives."""

import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.latency import full_size
from tests.support.cluster import running_cluster
from tests.support.films import labelled, save
from tests.support.site import invoke

FILMS, SHARE = 100, 10


def cpu_seconds(word):
    """Of the child processes that have `word` in their command, and their own children."""
    found = [each for each in psutil.Process().children() if word in each.cmdline()]
    return sum(sum(each.cpu_times()[:2]) for top in found for each in (top, *top.children(recursive=True)))


def costs(folder, out, cluster):
    """Seconds: of the workers, the scheduler, the decoders and the audit's own process, then by the clock."""

    def now():
        own = psutil.Process().cpu_times()
        return cpu_seconds("workers"), cpu_seconds("scheduler"), sum(own[2:4]), sum(own[:2]), time.perf_counter()

    before = now()
    invoke("audit", folder, "--out", out, "--scheduler", cluster.scheduler, "--cluster-key", cluster.key)
    return [after - first for first, after in zip(before, now(), strict=True)]


if __name__ == "__main__":
    rows = sorted(labelled().split("dev"), key=lambda row: (row.patient, row.order))
    rows = [row for row in rows if row.age and row.age >= 18][: FILMS + SHARE]
    with tempfile.TemporaryDirectory() as scratch, running_cluster(folder := Path(scratch), workers=2) as cluster:
        for number, row in enumerate(rows):
            about = {"PatientSex": row.sex, "PatientAge": None, "ViewPosition": row.view, "on": row.order}
            part = "few" if number < SHARE else "rest"
            save(
                full_size(labelled().pixels(row), patient=row.patient, **about), folder / "all" / part / f"{number}.dcm"
            )
        # The first run loads the workers. The difference of the other two leaves out what starting costs.
        _, few, many = (costs(folder / each, folder / "out", cluster) for each in ("all/few", "all/few", "all"))
    each = [(long - short) / FILMS for short, long in zip(few, many, strict=True)]
    for name, seconds in zip(("worker", "scheduler", "decoder", "audit", "clock, two workers"), each, strict=True):
        print(f"An audited film of 15 MB, {name}: {1000 * seconds:.0f} ms")
