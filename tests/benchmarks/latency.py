"""How long after the quiet time a 15 MB film's result is at the PACS, and how long the commands take."""

import statistics
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from tests.support.films import film, labelled, save
from tests.support.pacs import ScriptedPacs
from tests.support.reports import verdicts
from tests.support.site import Site, run

SIDE, FILMS = 2740, 10


def full_size(pixels, **about):
    large = cv2.resize(pixels.astype(np.uint16) * 15, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    noisy = large + np.random.default_rng(0).integers(0, 24, large.shape, np.uint16)
    return film(noisy.clip(0, 4095), BitsStored=12, HighBit=11, WindowCenter=2048, WindowWidth=4096, **about)


def pairs():
    histories = {}
    for row in labelled().split("dev"):
        histories.setdefault(row.patient, []).append(row)
    for history in [rows for rows in histories.values() if len(rows) > 1 and rows[0].age >= 18][:FILMS]:
        about = {"patient": history[0].patient, "PatientSex": history[0].sex, "PatientAge": None, "ViewPosition": None}
        yield [full_size(labelled().pixels(row), on=row.order, **about) for row in history[:2]]


def show(what, seconds):
    print(f"{what}: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s, of {len(seconds)}")


def results(folder, quiet, fetched):
    folder.mkdir()
    with ScriptedPacs() as pacs, Site(folder, pacs) as site:
        site.serve(quiet_seconds=quiet)
        for prior, subject in pairs():
            (pacs.add if fetched else site.forward)(prior)
            pacs.add(subject)
            site.send(subject)
            stored = time.perf_counter()
            with pacs.changed:
                assert pacs.changed.wait_for(lambda subject=subject: site.results(subject), 60)
            yield time.perf_counter() - stored - quiet
            assert verdicts(*site.results(subject)) != ["no_prior"]


def timed(*arguments):
    for _ in range(5):
        started = time.perf_counter()
        assert run(*arguments).returncode == 0
        yield time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        show("Known prior, after the quiet time", known := list(results(Path(scratch, "a"), 2, False)))
        show("Prior fetched from the PACS, after the quiet time", list(results(Path(scratch, "b"), 2, True)))
        show("Known prior, with no quiet time", list(results(Path(scratch, "c"), 0, False)))
        show("priorcheck --help", list(timed("--help")))
        show("priorcheck status", list(timed("--config", Path(scratch, "a/priorcheck.toml"), "status")))
        show("priorcheck check, one film", list(timed("check", save(next(pairs())[0], Path(scratch, "film.dcm")))))
    raise SystemExit(max(known) > 1)
