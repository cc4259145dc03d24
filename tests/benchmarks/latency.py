"""How long after the quiet time a 15 MB film's result is at the PACS."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from pydicom import uid

from tests.support import needs
from tests.support.films import chest, film, labelled, save
from tests.support.pacs import ScriptedPacs
from tests.support.reports import verdicts
from tests.support.site import COMMAND, Site, until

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


def results(folder, quiet, fetched, meanwhile=None):
    folder.mkdir()
    with ScriptedPacs() as pacs, Site(folder, pacs) as site:
        site.serve(quiet_seconds=quiet)
        if meanwhile:
            site.callback(
                site.enter_context(
                    subprocess.Popen(meanwhile(site), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                ).kill
            )
        for prior, subject in pairs():
            pacs.add(prior)
            if not fetched:
                site.send(prior)
                until(lambda prior=prior: site.study(prior).state == "done")
            pacs.add(subject)
            site.send(subject)
            stored = time.perf_counter()
            with pacs.changed:
                assert pacs.changed.wait_for(lambda subject=subject: site.results(subject), 60)
            yield time.perf_counter() - stored - quiet
            assert verdicts(*site.results(subject)) != ["no_prior"]


def scan():
    return film(chest().astype(np.uint16), SOPClassUID=uid.CTImageStorage, Modality="CT", StudyInstanceUID="1.2.3")


def pouring(site):
    sender = [needs.program("storescu"), "-R", "-aet", "PACS", "-aec", "PRIORCHECK", "--repeat", "100000", "+II"]
    return [*sender, "127.0.0.1", str(site.port), save(scan(), site.folder / "scan.dcm")]


def auditing(site):
    for number, row in enumerate(labelled().split("dev")[-400:]):
        save(film(labelled().pixels(row), row.patient), site.folder / "archive" / f"{number}.dcm")
    return [*COMMAND, "--config", site.file, "audit", site.folder / "archive", "--out", site.folder / "audit"]


if __name__ == "__main__":
    os.environ["TCP_NODELAY"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        show("Known prior, after the quiet time", known := list(results(Path(scratch, "a"), 2, False)))
        show("Prior fetched from the PACS, after the quiet time", list(results(Path(scratch, "b"), 2, True)))
        show("Known prior, with no quiet time", list(results(Path(scratch, "c"), 0, False)))
        show("The same, while CT images pour in", list(results(Path(scratch, "d"), 0, False, pouring)))
        show("The same, while an audit runs", list(results(Path(scratch, "e"), 0, False, auditing)))
    raise SystemExit(max(known) > 1)
