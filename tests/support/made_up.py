"""Made-up people and analyses, for tests of the record logic. They need no film and run no network."""

import zlib
from functools import cache

import cv2
import numpy as np

from models.calibration.parameters import Calibration
from models.imaging.anatomy import LEFT_LUNG, RIGHT_LUNG
from models.imaging.geometry import UPRIGHT, WHOLE
from models.imaging.pixels import to_png
from models.inference.analysis import Analysis
from models.inference.manifest import Manifest
from models.inference.outputs import Detections, IdentityOutput, VisualEmbedding
from models.numeric import unit
from node.dicom.files.header import read_header
from node.records import importing
from node.records.lines import stored_line
from node.records.listing import alert_lines
from storage.alerts import AlertState
from tests.support.films import film

SURE = 12.0
"""Log odds."""
ALIKE = 0.7
"""The similarity of one person's films."""


def random(*names):
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


@cache
def _population():
    population = Calibration.load(Manifest.load()).population
    return population.mean, np.linalg.cholesky(population.covariance + 1e-6 * np.eye(len(population.mean)))


def vector(person, exposure):
    """Spread as the shipped calibration expects, so that it judges them as it would real films."""
    mean, spread = _population()
    own, noise = (unit(spread @ random(*names).normal(size=len(mean))) for names in ([person], [person, exposure]))
    return unit(mean + ALIKE**0.5 * own + (1 - ALIKE) ** 0.5 * noise).astype(np.float32)


def pixels(person, exposure):
    return cv2.resize(random(person, exposure).integers(100, 156, (8, 8), np.uint8), (128, 128))


def analysis(person, exposure=0, *, male=False, age=64, ap=False, pose=UPRIGHT, cut_off=False, marks=()):
    """The same person and exposure give the same picture. The rest is what the networks would have seen on it."""
    anatomy = np.zeros((48, 48), np.uint8)
    anatomy[8:38, 0 if cut_off else 6 : 21], anatomy[8:38, 27:42] = RIGHT_LUNG, LEFT_LUNG
    seen, zeros = random(person, exposure), np.zeros((64, 9), np.float32)
    return Analysis(
        versions=Manifest.load().versions,
        png=to_png(pixels(person, exposure)),
        crop=WHOLE,
        pose=pose,
        identity=IdentityOutput(
            vector=vector(person, exposure),
            features=np.zeros(768, np.float32),
            male=SURE if male else -SURE,
            age=age,
            ap=SURE if ap else -SURE,
            inverted=-SURE,
            poses=SURE * np.eye(8, dtype=np.float32)[0],
        ),
        reflection=None,
        distance=22,
        detections=Detections(zeros[:, :4], zeros[:, 4:], np.full(16, 0.02), unit(seen.normal(size=128)), anatomy),
        visual=VisualEmbedding(unit(seen.normal(size=64)), np.zeros((8, 16, 16), np.float16)),
        marks=marks,
    )


def shot(person, exposure=0, patient="P1", on=0, seen=None, **attributes):
    """A header and its analysis. `seen` is for `analysis`, and `attributes` are DICOM's."""
    dataset = film(pixels(person, exposure), patient, on, **attributes)
    return read_header(dataset), analysis(person, exposure, **seen or {})


class Archive:
    """Films that are filed and checked one by one."""

    def __init__(self, records):
        self.records, self.ids = records, []

    def add(self, *shots):
        for header, analysed in shots:
            self.ids.append(importing.enter(self.records, header, analysed))
            importing.check(self.records, self.ids[-1])

    def lines(self):
        return [stored_line(self.records.films, self.records.store.images.get(each)) for each in self.ids]

    def outcomes(self):
        return [" ".join([line["identity"]["verdict"], *line["alerts"]]) for line in self.lines()]

    def alerts(self, state=AlertState.OPEN):
        return alert_lines(self.records.films, state)
