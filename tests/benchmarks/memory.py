"""The memory of the node and its decoder over so many studies, and then with 50 senders of 15 MB films at once."""

import itertools
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from pydicom import uid

from tests.benchmarks.faults import real_studies
from tests.benchmarks.latency import full_size
from tests.support.films import chest, film, save
from tests.support.pacs import ScriptedPacs
from tests.support.peers import storescu
from tests.support.site import Site, until

STUDIES, FILM_EVERY, SENDERS = int(next(iter(sys.argv[1:]), 10_000)), 10, 50


def megabytes(process):
    return sum(each.memory_info().rss for each in (process, *process.children())) / 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ScriptedPacs() as pacs, Site(Path(scratch), pacs) as site:
        node, done, samples = psutil.Process(site.serve(quiet_seconds=0.2).process.pid), threading.Event(), []

        def watch():
            while not done.wait(0.05):
                samples.append(megabytes(node))

        threading.Thread(target=watch, daemon=True).start()
        films = real_studies(STUDIES // FILM_EVERY)
        for sent in range(100, STUDIES + 1, 100):
            scans = [
                film(chest(), f"CT{sent}", SOPClassUID=uid.CTImageStorage, Modality="CT")
                for _ in range(100 - 100 // FILM_EVERY)
            ]
            site.send(*itertools.islice(films, 100 // FILM_EVERY), *scans)
            until(lambda: site.store.images.count_unread() < 100, 600)
            if sent % 1000 == 0:
                print(f"After {sent:,} studies: {megabytes(node):.0f} MB", flush=True)
        site.settle(600)
        print(f"Peak: {max(samples):.0f} MB")

        samples.clear()
        paths = [
            save(full_size(chest(), patient=f"S{number}"), Path(scratch, f"{number}.dcm")) for number in range(SENDERS)
        ]
        with ThreadPoolExecutor(SENDERS) as senders:
            list(senders.map(lambda path: storescu(site.port, path, called="PRIORCHECK", calling="PACS"), paths))
        site.settle(600)
        done.set()
        print(f"Peak with {SENDERS} senders at once: {max(samples):.0f} MB; studies: {site.store.studies.counts()}")
