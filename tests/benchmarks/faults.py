"""Send studies through kills and PACS outages, and count what is lost or doubled."""

import argparse
import itertools
import random
import tempfile
import threading
import time
from pathlib import Path

from storage.studies import BUSY
from tests.support.films import film, labelled
from tests.support.pacs import ScriptedPacs
from tests.support.reports import current, verdicts
from tests.support.site import Site, store_to, until


def real_studies(count):
    rows = [row for row in labelled().split("train") if row.patient and row.film not in labelled().oddities][:count]
    for row in rows:
        about = {"PatientSex": row.sex, "PatientAge": f"{int(row.age or 50):03}Y", "ViewPosition": row.view}
        yield film(labelled().pixels(row), row.patient, on=row.order, **about)


def run(folder, studies, kills, seed):
    chance, sent, counts = random.Random(seed), [], {"kills": 0, "outages": 0}
    with ScriptedPacs() as pacs, Site(folder, pacs) as site:

        def send():
            """As a PACS does: again and again, until the node says that it has it."""
            for dataset in real_studies(studies):
                until(lambda: site.store.images.count_unread() < 4, 600)
                pacs.add(dataset)
                until(lambda dataset=dataset: store_to(site.port, dataset) == [0], 600)
                sent.append(dataset)

        site.serve(quiet_seconds=0.2, pacs={"timeout": 5})
        sender = threading.Thread(target=send, daemon=True)
        sender.start()
        for moment in sorted(chance.sample(range(1, studies), kills)):
            until(lambda moment=moment: len(sent) >= moment, 600)
            pacs.store_answers += chance.sample([0xA700, 0xB000, "abort"], 2)
            time.sleep(chance.random())
            pacs.stop()
            time.sleep(chance.random())
            if early := chance.random() < 0.5:
                pacs.start()
                time.sleep(chance.random())
            site.stop()
            site.serve()
            if not early:
                pacs.start()
            counts = {name: count + 1 for name, count in counts.items()}
        sender.join()
        until(lambda: not any(site.store.studies.counts()[state] for state in BUSY), 600)
        until(lambda: len(site.store.spool.names()) == 0)

        counts |= dict.fromkeys(("studies", "skipped", "lost", "doubled", "superseded"), 0)
        for dataset in sent:
            reports, skipped = site.results(dataset), site.study(dataset).state == "skipped"
            said = [(verdicts(report), report.SeriesDescription.split(" (")[0]) for report in reports]
            counts["studies"] += 1
            counts["skipped"] += skipped
            counts["lost"] += not (skipped or current(reports))
            counts["doubled"] += len(current(reports)) > 1 or any(a == b for a, b in itertools.pairwise(said))
            counts["superseded"] += len(reports) > 1
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("studies", 1000), ("kills", 50), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    with tempfile.TemporaryDirectory() as scratch:
        print(found := run(Path(scratch), **vars(parser.parse_args())))
    raise SystemExit(found["lost"] + found["doubled"] > 0)
