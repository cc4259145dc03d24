"""Simulated detector faults and sound stations, and cut-off lungs: python -m tests.benchmarks.detectors [PART]..."""

import csv
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from models.artifacts.patterns import find_patterns
from models.calibration.parameters import Calibration
from models.imaging.anatomy import thorax
from models.imaging.pixels import shrink, to_png
from models.inference.analyser import Analyser
from models.inference.manifest import Manifest
from models.inference.networks import Networks
from models.inference.picture import Picture
from node.checks.quality import check_coverage
from node.domain.alerts import Alert
from node.domain.film import Film, Header
from node.domain.result import Identity, Result, Verdict
from node.modelops.opening import open_records
from node.records.importing import enter
from storage.store import Store
from tests.support import needs
from tests.support.faults import blot, frame, label, line, painted, stripes
from tests.support.films import chest, labelled

STATIONS, LARGE_STATIONS, WITHIN, SOUND_FIRST = 40, 10, 20, 10
random = np.random.default_rng(0)


def anywhere():
    return random.uniform(0.1, 0.9)


def either(*choices):
    return choices[random.integers(len(choices))]


def on_the_chest():
    place = 0.38 * random.uniform() ** 0.5 * np.exp(2j * np.pi * random.uniform())
    return 0.5 + place.real, 0.5 + place.imag


def a_line(change, length=1.0):
    return lambda: line(anywhere(), -1 if change is None else either(-change, change), either(False, True), length)


def some_stripes(depth, widest):
    return lambda: stripes(random.uniform(2.2, widest), depth, either(0, 90, random.uniform(0, 180)))


def a_blot(width, change, soft=False):
    return lambda: blot(*on_the_chest(), width / 2, either(-change, change), soft)


FAULTS = {
    "dead line": a_line(None),
    "dead line, half length": a_line(None, 0.5),
    "line, 3%": a_line(0.03),
    "line, 1.5%": a_line(0.015),
    "stripes, 2%": some_stripes(0.02, 16),
    "stripes, 0.7%": some_stripes(0.007, 16),
    "blot 2% wide, black or white": a_blot(0.02, 1),
    "blot 6% wide, black or white": a_blot(0.06, 1),
    "blot 14% wide, black or white": a_blot(0.14, 1),
    "blot 2% wide, 10%": a_blot(0.02, 0.1),
    "blot 6% wide, 20%": a_blot(0.06, 0.2),
    "blot 6% wide, 10%": a_blot(0.06, 0.1),
    "soft blot 6% wide, 25%": a_blot(0.06, 0.25, soft=True),
}
FINE_FAULTS = {"dead line": a_line(None), "line, 3%": a_line(0.03), "stripes, 1%": some_stripes(0.01, 6)}
FIXTURES = {
    "letter": lambda: label(*on_the_chest(), either("L", "R"), random.uniform(0.02, 0.06)),
    "words": lambda: label(*on_the_chest(), "AP PORTABLE", 0.025),
    "letter on a disc": lambda: label(*on_the_chest(), either("L", "R"), 0.03, disc=True),
    "frame": lambda: frame(random.uniform(0.02, 0.12)),
}


class Hospital:
    """The node's own watch and store. It needs nothing of the networks, so every film has one film's outputs."""

    def __init__(self, store, analyser):
        self.records, self.seconds, self._stations = open_records(None, store)[0], [], 0
        (self._outputs,) = analyser.analyse([Picture(chest())])

    def first_alert(self, films):
        """At which of a new station's films, each a patient with pixels, a fault is raised."""
        self._stations += 1
        store, station = self.records.store, str(self._stations)
        with store.transaction():
            for place, (patient, pixels) in enumerate(films, 1):
                picture, uid, (rows, columns) = Picture.of(pixels), f"{station}.{place}", pixels.shape
                analysis = replace(self._outputs, png=to_png(picture.pixels), crop=picture.crop, marks=picture.marks)
                header = Header(sop_instance_uid=uid, patient_id=patient, station=station, rows=rows, columns=columns)
                film, started = Film(enter(self.records, header, analysis), header, analysis), time.process_time()
                for write in self.records.detectors.observe(film, Result(identity=Identity(verdict=Verdict.NO_PRIOR))):
                    write()
                self.seconds.append(time.process_time() - started)
                if faults := store.stations.faults(station):
                    return place, Alert.model_validate_json(faults[0].cause).sentence
        return None, None


@cache
def patients(split):
    return list({row.owner: row for row in labelled().split(split) if row.full_size}.values())


def station(rows, paint, sound=0, enlarge=lambda pixels: pixels):
    for place, each in enumerate(random.permutation(len(rows))[: sound + WITHIN]):
        pixels = enlarge(labelled().pixels(rows[each]))
        yield rows[each].owner, painted(pixels, paint) if place >= sound else pixels


def found(hospital, name, make, count, **options):
    """Half of the stations are Hannover's, and half of each have had sound films before the fault."""
    delays = defaultdict(list)
    for number in range(count):
        split, sound = ("dev", "external")[number % 2], SOUND_FIRST * (number // 2 % 2)
        place, _ = hospital.first_alert(station(patients(split), make(), sound, **options))
        delays[split] += [place - sound] if place and place > sound else []
    every = [*delays["dev"], *delays["external"]]
    print(
        f"{name}: {len(every)}/{count} (dev {len(delays['dev'])}, external {len(delays['external'])}), "
        f"median film {np.median(every or [0]):g}",
        flush=True,
    )


def faults(hospital, _):
    for name, make in FAULTS.items():
        found(hospital, name, make, STATIONS)


def fixtures(hospital, _):
    for name, make in FIXTURES.items():
        found(hospital, f"{name}, which is no fault", make, STATIONS // 2)


def large(hospital, _):
    """At 3,000 px and 16 bits, with 1% of noise."""
    noise = random.normal(0, 655, (3200, 3000)).astype(np.float32)

    def enlarge(pixels):
        top = random.integers(200)
        image = cv2.resize(pixels.astype(np.float32) * 220 + 4000, (3000, 3000)) + noise[top : top + 3000]
        return image.clip(0, 65535).astype(np.uint16)

    for name, make in FINE_FAULTS.items():
        found(hospital, f"3000 px, {name}", make, LARGE_STATIONS, enlarge=enlarge)
    full = enlarge(chest()).astype(np.float32)
    small, started = shrink(full, 256), time.process_time()
    for _ in range(20):
        find_patterns(full, small)
    print(f"lines and stripes at 3000 px: {50 * (time.process_time() - started):.1f} ms of CPU a film")


def sound(hospital, _):
    """Every film: by the size of its original and its view, which go with the machine, and then all as one station."""
    with (needs.data("films") / "films.csv").open() as file:
        machines = {row["film"]: (row["source"], row["width"], row["view"]) for row in csv.DictReader(file)}
    for split in ("dev", "external"):
        rows, groups = labelled().split(split), defaultdict(list)
        for row in rows:
            groups[machines[row.film]].append(row)
        stations = [*(group for group in groups.values() if len(group) >= WITHIN), rows]
        shuffled = ([group[each] for each in random.permutation(len(group))] for group in stations)
        alerts = [hospital.first_alert((row.owner, labelled().pixels(row)) for row in group) for group in shuffled]
        print(
            f"sound, {split}: {len(stations)} stations, {sum(map(len, stations))} films of {len(rows)}; "
            f"flagged: {[reason for _, reason in alerts if reason]}"
        )
    print(f"the watch: {1000 * np.mean(hospital.seconds):.1f} ms of CPU a film")


def lungs(_, analyser):
    def said(pixels):
        (analysis,) = analyser.analyse([Picture.of(pixels)])
        if isinstance(analysis, str):
            return "skipped", None
        alert, notes = check_coverage(Film(0, Header(sop_instance_uid=""), analysis))
        return "alert" if alert else "note" if notes else "nothing", thorax(analysis.anatomy)

    for split in ("dev", "external"):
        print(
            f"ordinary films, {split}:",
            dict(Counter(said(labelled().pixels(row))[0] for row in labelled().split(split))),
        )
    tallies = defaultdict(Counter)
    for number, row in enumerate(patients("dev")[:48]):
        pixels = labelled().pixels(row)
        if (lungs := said(pixels)[1]) is not None:
            left, top, right, bottom = lungs.in_pixels(*pixels.shape[::-1])
            for share in (0.1, 0.3):
                # One lung is some two fifths of the width of both.
                side, end = round(0.4 * share * (right - left)), round(share * (bottom - top))
                cuts = np.s_[:, left + side :], np.s_[:, : right - side], np.s_[top + end :], np.s_[: bottom - end]
                tallies[share][said(pixels[cuts[number % 4]])[0]] += 1
    for share, tally in tallies.items():
        print(f"{share:.0%} of a lung's width or height cut off:", dict(tally))


def main():
    manifest, parts = Manifest.load(), {part.__name__: part for part in (sound, faults, fixtures, large, lungs)}
    analyser = Analyser(Networks(manifest, "cpu"), Calibration.load(manifest).gate)
    for name in sys.argv[1:] or parts:
        random.bit_generator.state = np.random.default_rng(0).bit_generator.state
        with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "data"), Path(folder, "key")) as store:
            parts[name](Hospital(store, analyser), analyser)


if __name__ == "__main__":
    main()
