"""Each command, and a live study, as the store grows. The added films have rows and no pixels or vectors."""

import statistics
import tempfile
import time
from pathlib import Path

from tests.benchmarks.pages import STEP
from tests.support.films import ANN, BETH, chest, film, save
from tests.support.pacs import ScriptedPacs
from tests.support.pages import pad
from tests.support.site import Site, run

REPORT = "FINDINGS: There is a small left pleural effusion. No pneumothorax. IMPRESSION: Left effusion."


def seconds(arguments, times):
    spent = []
    for _ in range(times):
        started = time.perf_counter()
        done = run(*arguments)
        spent.append(time.perf_counter() - started)
        assert done.returncode == 0, done.stderr
    return statistics.median(spent)


def show(name, *arguments, times=3):
    print(f"  {name}: {seconds(arguments, times):.2f} s", flush=True)


def on_the_store(site, study, size):
    for words in (
        "status",
        "studies",
        "studies --patient P1",
        f"show {study}",
        f"similar {study}",
        "alerts list",
        "alerts dismiss 1",
        "reports list",
        "questions list",
        "models list",
        "trail --patient P1",
        f"retry {study}",
    ):
        show(words.replace(study, "STUDY"), "--config", site.file, *words.split())
    show("forget", "--config", site.file, "forget", f"PAD{size // 8}", times=1)
    show("backup", "--config", site.file, "backup", backup := site.folder / "backup", times=1)
    backup.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ScriptedPacs() as pacs, Site(folder := Path(scratch), pacs) as site:
        (folder / "report.txt").write_text(REPORT)
        print("Without a store")
        show("--help", "--help", times=5)
        show("check, one film", "check", save(film(chest()), folder / "film.dcm"), times=5)
        show("reports parse", "reports", "parse", folder / "report.txt")
        site.serve().forward(first := film(ANN[0]), film(BETH[0], "P2"), film(BETH[1], on=9))
        filled = 99
        for number, size in enumerate((100, 100_000, 1_000_000), 1):
            site.stop()
            filled = max(filled, site.store.db.value("SELECT max(id) FROM images"))
            while filled < size:
                pad(site.store, filled + 1, filled := min(filled + STEP, size))
            # The padding has far more open alerts than anyone would leave.
            site.store.db.execute("UPDATE alerts SET state = 'confirmed' WHERE state = 'open' AND id > 2000")
            print(f"{size:,} films")
            on_the_store(site, first.StudyInstanceUID, size)
            site.serve()
            started = time.perf_counter()
            site.forward(film(ANN[number], on=20 + number))
            print(f"  a study, from C-STORE to done: {time.perf_counter() - started:.2f} s", flush=True)
