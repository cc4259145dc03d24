"""Fit a model's calibration on a labelled set."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from models.calibration.fit_findings import Judged, fit_finding, fit_label, match_boxes
from models.calibration.fit_gate import GateExamples, fit_gate, gather
from models.calibration.fit_identity import METHODS, Trials, cross_validated, fit_identity, losses_when_missing
from models.calibration.parameters import Calibration, CopyCalibration, HeaderCalibration, LabelCalibration, Thresholds
from models.calibration.population import Population
from models.datasets.alterations import altered_copy, other_exposure
from models.datasets.labelled import FilmSet, Labelled
from models.errors import ModelError
from models.imaging.copies import detail_agreement
from models.inference.analyser import Analyser, straighten
from models.inference.gate import Gate
from models.inference.manifest import Manifest
from models.inference.networks import Networks
from models.inference.outputs import candidates
from models.inference.picture import Picture
from node.checks.evidence import age_offset, sex_conflict, view_conflict
from node.checks.header import ADULT
from node.domain.film import Film
from node.modelops.samples import Progress, as_film, histories_of, is_adult
from node.modelops.trials import Gallery, plant, tabulate

# The classes that may be sent, each with the film-level labels that back it. The others miss too much.
CLASSES = {"opacity": ["opacity"], "effusion": ["effusion"], "mass": ["mass", "nodule"]}
HEADER_FALSE_ALERTS = {"sex": 0.002, "age": 0.001, "view": 0.002, "doubt": 0.02}
FEWEST_FOLLOW_UPS = 100


@dataclass(frozen=True)
class Sample:
    """A split's films as the node sees them, in each patient's order."""

    films: dict[Labelled, Film]
    altered: dict[int, Film]

    def only(self, wanted: Callable[[Labelled], bool]) -> "Sample":
        return Sample({row: film for row, film in self.films.items() if wanted(row)}, self.altered)


def fit_calibration(
    networks: Networks, labelled: FilmSet, progress: Progress, tell: Callable[[str], None]
) -> Calibration:
    """The gate and the proof of a copy need no unseen patients and use `train`; all else uses `dev`."""
    gate = fit_gate(examples := gate_examples(networks, labelled, progress))
    sample = read_sample(Analyser(networks, gate), labelled, labelled.split("dev"), progress, alter=True)
    for figure in (*laterals_left_out(examples), *imputers_compared(identity_trials(sample, networks.manifest)[0])):
        tell(figure)
    return fit_thresholds(sample, labelled, networks.manifest, gate, fit_copies(networks, labelled, progress))


def gate_examples(networks: Networks, labelled: FilmSet, progress: Progress) -> GateExamples:
    frontal = [row for row in labelled.split("train")[::4] if row.film not in labelled.oddities]
    laterals = [labelled.pixels(row) for row in labelled.films if labelled.oddities.get(row.film) == "lateral"]
    if not laterals:
        raise ModelError("odd.csv names no film as `lateral`, and the gate needs some to learn from.")
    pictures = [labelled.pixels(row) for row in progress(frontal, "Gathering films for the gate")]
    return gather(networks, pictures, laterals)


def read_sample(
    analyser: Analyser, labelled: FilmSet, rows: Sequence[Labelled], progress: Progress, alter: bool
) -> Sample:
    sample, visits = Sample({}, {}), Counter(row.patient or row.film for row in rows)
    for row in progress(sorted(rows, key=lambda row: (row.patient, row.order)), "Analysing films"):
        pixels = labelled.pixels(row)
        if film := as_film(analyser, row, pixels):
            sample.films[row] = film
            wanted = alter and visits[row.patient] > 1
            if wanted and (other := as_film(analyser, row, other_exposure(pixels, row.random()))):
                sample.altered[film.id] = other
    return sample


def identity_trials(
    sample: Sample, manifest: Manifest, population: Population | None = None
) -> tuple[Trials, Gallery, Population]:
    adults = [film for film in sample.films.values() if is_adult(film)]
    histories = histories_of(adults)
    if (follow_ups := len(adults) - len(histories)) < FEWEST_FOLLOW_UPS:
        raise ModelError(f"there are {follow_ups} adult follow-ups to fit on; at least {FEWEST_FOLLOW_UPS} are needed.")
    population = population or Population.of(np.array([history[0].analysis.identity.vector for history in histories]))
    gallery = Gallery(adults, population)
    trials = tabulate(list(plant(adults, sample.altered)), gallery, population, manifest.labels.index("opacity"))
    return trials, gallery, population


def fit_thresholds(
    sample: Sample, labelled: FilmSet, manifest: Manifest, gate: Gate, copies: CopyCalibration
) -> Calibration:
    trials, gallery, population = identity_trials(sample, manifest)
    thresholds = Thresholds(
        model=manifest.version,
        identity=fit_identity(trials),
        nearest_other=gallery.calibration,
        header=_fit_header(list(sample.films.values())),
        copies=copies,
        **fit_findings(sample, labelled, manifest),
    )
    return Calibration(thresholds, gate, population)


def fit_findings(sample: Sample, labelled: FilmSet, manifest: Manifest) -> dict[str, Any]:
    """Those of the thresholds that belong to the findings network."""
    findings = {}
    for label in CLASSES:
        judged, normals = judge(label, sample.films, labelled, manifest)
        if fitted := fit_finding(judged, normals, *_columns(label, manifest), by_box=label == "opacity"):
            findings[label] = fitted
    labels = fit_labels(sample.films, manifest)
    return {"findings": findings, "labels": labels, "opacity_label": manifest.labels.index("opacity")}


def fit_copies(networks: Networks, labelled: FilmSet, progress: Progress) -> CopyCalibration:
    """Between the follow-ups that agree most and the copies that agree least."""
    rows = [row for row in labelled.split("train") if row.film not in labelled.oddities]
    ordered = sorted((row for row in rows if row.patient), key=lambda row: (row.patient, row.order))
    follows = {
        later: row
        for row, later in itertools.pairwise(ordered)
        if (row.patient, row.order + 1, row.view) == (later.patient, later.order, later.view)
    }
    follow_ups = [
        detail_agreement(*(Picture.of(labelled.pixels(each)).pixels for each in (row, follows[row])))
        for row in progress(list(follows), "Comparing follow-ups")
    ]
    least_similarity, agreements = compare_copies(networks, labelled, rows[::40], progress)
    # Public sets hold a few true copies, which would pass for the closest follow-ups.
    closest = max(agreement for agreement in follow_ups if agreement < 0.95)
    agreement = (closest + float(np.quantile(agreements, 0.01))) / 2
    return CopyCalibration(similarity=least_similarity, agreement=round(agreement, 3))


def compare_copies(
    networks: Networks, labelled: FilmSet, rows: Sequence[Labelled], progress: Progress
) -> tuple[float, list[float]]:
    """The similarity that every altered copy reaches with room to spare, and how well each one's detail agrees."""
    similarities, agreements = [], []
    for row in progress(list(rows), "Comparing copies"):
        pixels = labelled.pixels(row)
        altered = altered_copy(pixels, row.random("copy"))
        original, copy = straighten(networks, [Picture.of(pixels), Picture.of(altered)])
        if min(original.identity.upright, copy.identity.upright) > 0.99:
            similarities.append(float(original.identity.vector @ copy.identity.vector))
            agreements.append(detail_agreement(copy.pixels, original.pixels))
    if not similarities:
        raise ModelError("the network sees no film as surely upright.\nTrain it for longer.")
    return round(min(similarities) - 0.12, 3), agreements


def has_label(row: Labelled, label: str) -> bool:
    return not row.label_names.isdisjoint(CLASSES[label])


def judge(
    label: str, films: Mapping[Labelled, Film], labelled: FilmSet, manifest: Manifest
) -> tuple[list[Judged], int]:
    """A class's boxes, and how many films were normal.

    Opacity is judged box by box against the radiologists'; the others by whether the film has the label.
    """
    column, backing = _columns(label, manifest)
    judged, normals = [], 0
    for row, film in films.items():
        if not row.full_size or not is_adult(film) or not (row.rsna_class if label == "opacity" else row.labels):
            continue
        found, normal = candidates(film.analysis.detections, column, backing), row.rsna_class == "Normal"
        if label == "opacity":
            hits = match_boxes([film.analysis.stored_box(box) for _, box in found], labelled.opacities[row.film])
        else:
            hits = [has_label(row, label)][: len(found)]
        judged += [Judged(odds, hit, row.film, normal) for (odds, _), hit in zip(found, hits, strict=False)]
        normals += normal
    return judged, normals


def _columns(label: str, manifest: Manifest) -> tuple[int, list[int]]:
    return manifest.box_classes.index(label), [manifest.labels.index(name) for name in CLASSES[label]]


def _fit_header(films: Sequence[Film]) -> HeaderCalibration:
    adults = [film for film in films if (film.header.age or 0) >= ADULT]
    sex, view = ([conflict(film) for film in adults] for conflict in (sex_conflict, view_conflict))
    age = [abs(age_offset(film)) for film in films]

    def exceeded_by(share: str, values: Sequence[float], least: float) -> float:
        return max(float(np.nanquantile(values, 1 - HEADER_FALSE_ALERTS[share])), least)

    # Whatever the quantile, no alert comes of less than 99% confidence, or of a few years' difference.
    return HeaderCalibration(
        sex=exceeded_by("sex", sex, np.log(99)),
        age=exceeded_by("age", age, 10),
        view=exceeded_by("view", view, np.log(99)),
        sex_doubt=exceeded_by("doubt", sex, 1),
        age_doubt=exceeded_by("doubt", age, 5),
        child=min(float(np.quantile([film.analysis.identity.age for film in adults], 0.005)), ADULT),
    )


def laterals_left_out(examples: GateExamples) -> Iterator[str]:
    found = []
    for index, copies in enumerate(examples.laterals if len(examples.laterals) > 1 else []):
        gate = fit_gate(replace(examples, laterals=examples.laterals[:index] + examples.laterals[index + 1 :]))
        found.append([gate.refusal(identity) is not None for identity in copies])
    if found:
        copied = [skipped for each in found for skipped in each[1:]]
        counts = f"{sum(each[0] for each in found)} of {len(found)}, and {sum(copied)} of {len(copied)} altered copies"
        yield f"Laterals skipped by a gate fitted on the others: {counts} of them."


def imputers_compared(trials: Trials) -> Iterator[str]:
    for method in METHODS:
        losses = losses_when_missing(trials, cross_validated(trials, method))
        by_rate = ", ".join(f"{loss:.5f} at {rate:.0%}" for rate, loss in losses.items())
        yield f"Log loss when filling by {method}: {by_rate}"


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
