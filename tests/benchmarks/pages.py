"""What each review page costs as the store grows: CPU time of node and client together, the median of nine."""

import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.support.films import ANN, BETH, film
from tests.support.pacs import ScriptedPacs
from tests.support.pages import LISTS, pad, visitor, with_pages
from tests.support.site import Site

STEP = 20_000


def cost(request):
    spent = []
    for _ in range(9):
        started = time.process_time()
        assert request().status_code == 200
        spent.append(time.process_time() - started)
    return f"{1000 * statistics.median(spent):.0f} ms"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ScriptedPacs() as pacs, Site(Path(scratch), pacs) as site:
        record = [film(name, "P1", on=day) for day, name in enumerate(ANN[:6])]
        with_pages(site, "ann").forward(*record, film(BETH[0], "P2"), film(BETH[1], "P1", on=9))
        ann, filled = visitor(site, "ann"), 99
        for size in (STEP, 1_000_000):
            while filled < size:
                pad(site.store, filled + 1, min(filled + STEP, size))
                filled = min(filled + STEP, size)
            print(f"{size:,} films")
            for path in (*LISTS, "/alerts/1", "/films/6", "/films/6/timeline"):
                print(f"  {path}: {cost(partial(ann.get, path))}")
            print(f"  finding an accession number: {cost(partial(ann.find, 'A1500'))}", flush=True)
