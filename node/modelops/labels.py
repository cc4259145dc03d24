"""Fit the film-level probabilities on a labelled set."""

from collections.abc import Mapping

import numpy as np

from models.calibration.fit_findings import fit_label
from models.calibration.parameters import LabelCalibration
from models.datasets.labelled import Labelled
from models.inference.manifest import Manifest
from node.domain.film import Film
from node.modelops.samples import is_adult

# Results say that pneumothorax is not assessed, and call no film normal.
NEVER_SENT = "abnormal", "pneumothorax"


def truth_of(row: Labelled, film: Film, label: str) -> bool | None:
    """None for a film that cannot be judged on `label`."""
    if not row.full_size or not is_adult(film):
        return None
    if label == "opacity":
        return None if row.rsna_class is None else row.rsna_class == "Lung Opacity"
    return label in row.labels.lower().split("|") if row.labels else None


def fit_labels(films: Mapping[Labelled, Film], manifest: Manifest) -> dict[str, LabelCalibration]:
    fitted = {}
    for column, label in enumerate(manifest.labels):
        known = {film: truth for row, film in films.items() if (truth := truth_of(row, film, label)) is not None}
        outputs = np.array([film.analysis.detections.labels[column] for film in known])
        if label not in NEVER_SENT and (calibration := fit_label(outputs, list(known.values()), column)):
            fitted[label] = calibration
    return fitted
