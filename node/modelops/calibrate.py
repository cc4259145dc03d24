"""Calibrate a new model on held-out patients, carrying over whatever belongs to a network that has not changed."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.covariance import ledoit_wolf

from models.calibration.fit_identity import cross_validated, fit_identity
from models.calibration.parameters import ARRAYS, THRESHOLDS, Calibration, IdentityCalibration
from models.calibration.population import FEWEST_PATIENTS, Population
from models.datasets.labelled import TRAIN, FilmSet, LabelledSet, by_patient
from models.datasets.splits import some_patients
from models.errors import ModelError
from models.inference.analyser import Analyser
from models.inference.manifest import GATE, SHIPPED, Manifest
from models.inference.networks import Device, Networks
from models.inference.picture import Picture
from models.numeric import unit
from node.checks.context import DEFAULT_BUDGET
from node.modelops.fit import Sample, compare_copies, fit_calibration, fit_findings, identity_trials, read_sample
from node.modelops.registry import load_model, with_calibration
from node.modelops.samples import Progress
from node.modelops.sources import readable, unseen

MOST_COPIES = 300
Opener = Callable[[], AbstractContextManager[FilmSet]]


def calibrate_model(manifest: Manifest, films: Opener, most: int, device: Device, progress: Progress) -> Manifest:
    """The films are opened only if there is something to fit."""
    if manifest.folder == SHIPPED:
        raise ModelError(
            "the shipped model is calibrated already.\nLeave the model out to fit it to this site's store."
        )
    base, calibration = load_model(manifest.base or SHIPPED)
    identity, findings = (manifest.differs(base, name) for name in ("identity", "findings"))
    if identity:
        manifest = _with_gate_of(base, manifest)
    for file in base.calibration.keys() - manifest.calibration.keys() - {THRESHOLDS, ARRAYS}:
        # Whatever else was fitted for the base says itself which networks it is for.
        (manifest.folder / file).write_bytes(base.read(file))
        manifest = manifest.model_copy(update={"calibration": manifest.calibration | {file: base.calibration[file]}})
    calibration, figures = _updated(calibration, model=manifest.version), dict[str, float]()
    if identity or findings:
        with films() as data:
            networks = Networks(manifest, device)
            rows = [row for row in unseen(data)[0] if identity or (row.full_size and (row.labels or row.rsna_class))]
            rows = readable(data, some_patients(rows, most))
            sample = read_sample(Analyser(networks, calibration.gate), data, rows, progress, alter=identity)
            figures["Films calibrated on"] = len(sample.films)
            if findings:
                calibration = _updated(calibration, **fit_findings(sample, data, manifest))
            if identity:
                population = _population(data, sample, networks, most // 2, progress)
                calibration, found = _fit_identity(calibration, sample, manifest, population)
                copied = list(sample.films)[:: max(len(sample.films) // MOST_COPIES, 3)]
                least = compare_copies(networks, data, copied, progress)[0]
                # Too low a limit costs only time, as pixels decide, and a few films may not show the worst copy.
                copies = calibration.thresholds.copies
                copies = copies.model_copy(update={"similarity": min(least, copies.similarity)})
                calibration, figures = _updated(calibration, copies=copies), figures | found
    return with_calibration(manifest.model_copy(update={"figures": manifest.figures | figures}), calibration)


def calibrate_afresh(
    manifest: Manifest, films: Path, out: Path, device: Device, progress: Progress, tell: Callable[[str], None]
) -> None:
    """Fit everything on a labelled set, the gate too."""
    out.mkdir(parents=True, exist_ok=True)
    calibration = fit_calibration(Networks(manifest, device), LabelledSet(films), progress, tell)
    if manifest.folder != SHIPPED and out.samefile(manifest.folder):
        with_calibration(manifest, calibration)
    else:
        calibration.save(out)


def _with_gate_of(base: Manifest, manifest: Manifest) -> Manifest:
    """The gate and the header's limits were fitted on laterals and on sexes and ages that a site may not have.

    So the network that they were fitted for stays, to say what a picture is. The new one says only whose it is.
    """
    name = GATE if GATE in base.networks else "identity"
    gate = base.networks[name].model_copy(update={"title": f"priorcheck {GATE}", "file": f"{GATE}.onnx"})
    (manifest.folder / gate.file).write_bytes(base.weights(name))
    return manifest.model_copy(update={"networks": manifest.networks | {GATE: gate}})


def _population(data: FilmSet, sample: Sample, networks: Networks, most: int, progress: Progress) -> Population:
    """From other patients than the sample's, and shrunk, so that the sample lies in it as new patients will.

    A covariance of few patients fits those patients too well, and thresholds fitted beside it would miss misfiles.
    """
    taken = {row.owner for row in sample.films}
    others = [row for row in unseen(data)[0] if row.owner not in taken]
    others += [row for row in data.films if row.split == TRAIN]
    rows = readable(data, [own[0] for own in by_patient(row for row in others if row.film not in data.oddities)[:most]])
    pictures = (Picture.of(data.pixels(row)).pixels for row in progress(rows, "Gathering other patients"))
    vectors = [networks.run("identity", [pixels])[0][0] for pixels in pictures]
    if len(vectors) < FEWEST_PATIENTS:
        vectors += [film.analysis.identity.vector for film in sample.films.values()]
    mean = np.mean(vectors, axis=0)
    return Population(mean, ledoit_wolf(unit(np.array(vectors) - mean))[0])


def _fit_identity(
    carried: Calibration, sample: Sample, manifest: Manifest, population: Population
) -> tuple[Calibration, dict[str, float]]:
    before = carried.thresholds.identity
    trials, gallery, _ = identity_trials(sample, manifest, population)
    trials = replace(trials, earlier=before)
    fitted = fit_identity(trials)
    # A few hundred follow-ups say little of one in a thousand, so no verdict comes on weaker evidence than before.
    fitted = fitted.model_copy(update={"match_below": min(fitted.match_below, before.match_below)})
    fitted = fitted.model_copy(update={"tail_start": max(fitted.tail_start, _start_for(before, fitted))})
    alerted = cross_validated(trials, fitted.imputer.method)(trials.evidence) >= fitted.threshold(DEFAULT_BUDGET)
    figures = {
        "Misfiles caught, cross-validated": float(np.mean(alerted[trials.natural & trials.misfiled])),
        "False alerts, cross-validated": float(np.mean(alerted[trials.natural & ~trials.misfiled])),
    }
    calibration = _updated(carried, identity=fitted, nearest_other=gallery.calibration)
    return replace(calibration, population=population), figures


def _start_for(before: IdentityCalibration, fitted: IdentityCalibration) -> float:
    """Where the fitted tail would have to start to give the earlier threshold."""
    return before.threshold(DEFAULT_BUDGET) - fitted.tail_scale * float(np.log(fitted.tail_share / DEFAULT_BUDGET))


def _updated(calibration: Calibration, **thresholds: object) -> Calibration:
    return replace(calibration, thresholds=calibration.thresholds.model_copy(update=thresholds))
