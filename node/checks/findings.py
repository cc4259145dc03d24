"""What is on the film?"""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.calibration.parameters import Calibration
from models.imaging.anatomy import LEFT_LUNG, RIGHT_LUNG
from models.imaging.geometry import Box
from models.imaging.pixels import Pixels
from models.inference.outputs import candidates
from node.checks.orientation import side_in_doubt
from node.domain.film import Film
from node.domain.result import Finding

ZONES: tuple[Literal["upper", "middle", "lower"], ...] = "upper", "middle", "lower"


@dataclass(frozen=True)
class Region:
    """A box on the upright picture. `finding` is None for one too faint to be sent."""

    label: str
    box: Box
    odds: float
    """The detector's own log odds."""
    film_odds: float
    """Those of the film as a whole, for the same label."""
    finding: Finding | None


def check_findings(film: Film, calibration: Calibration) -> tuple[Finding, ...]:
    """The boxes that the network is sure of, the surest first."""
    return surest_first(region.finding for region in regions(film, calibration) if region.finding)


def surest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: -finding.probability))


def regions(film: Film, calibration: Calibration) -> list[Region]:
    found = []
    for label, fitted in calibration.thresholds.findings.items():
        for odds, box in candidates(film.analysis.detections, fitted.column, fitted.labels):
            chance = fitted.probability(odds)
            sent = _finding(film, label, chance, box) if chance >= fitted.threshold else None
            found.append(Region(label, box, float(odds[0]), float(odds[1]), sent))
    return found


def film_probabilities(film: Film, calibration: Calibration) -> dict[str, float]:
    """Never under 1%: the labels that they were fitted on are not that sure."""
    labels = film.analysis.detections.labels
    fits = calibration.thresholds.labels
    return {name: max(round(fitted.probability(labels), 2), 0.01) for name, fitted in fits.items()}


def _finding(film: Film, label: str, chance: float, box: Box) -> Finding:
    anatomy = film.analysis.anatomy
    stored = film.analysis.stored_box(box).in_pixels(film.header.columns, film.header.rows)
    side, zone = None if side_in_doubt(film) else _side(box, anatomy), _zone(box, anatomy)
    uid = f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'{film.header.sop_instance_uid} {label} {stored}').int}"
    return Finding(label=label, probability=round(chance, 3), box=stored, side=side, zone=zone, tracking_uid=uid)


def _side(box: Box, anatomy: Pixels) -> Literal["right", "left"] | None:
    """The patient's side, which is the picture's other one. A box across the midline has none."""
    lungs = [np.nonzero(anatomy == lung)[1] for lung in (RIGHT_LUNG, LEFT_LUNG)]
    # Disease can hide a whole lung.
    seen = all(len(columns) > 0.02 * anatomy.size for columns in lungs)
    midline = (np.quantile(lungs[0], 0.95) + np.quantile(lungs[1], 0.05) + 1) / 2 / anatomy.shape[1] if seen else 0.5
    share = (midline - box.left) / (box.right - box.left)
    return "right" if share > 0.7 else "left" if share < 0.3 else None


def _zone(box: Box, anatomy: Pixels) -> Literal["upper", "middle", "lower"]:
    """By thirds of the height of both lungs together."""
    rows = np.nonzero(np.isin(anatomy, (RIGHT_LUNG, LEFT_LUNG)))[0] / anatomy.shape[0]
    top, bottom = np.quantile(rows, [0.005, 0.995]) if len(rows) > 0.04 * anatomy.size else (0.15, 0.8)
    return ZONES[int(np.clip(3 * ((box.top + box.bottom) / 2 - top) / (bottom - top), 0, 2))]
