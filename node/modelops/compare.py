"""A new model against the one in use, on patients that neither training nor calibration has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from models.calibration.parameters import Calibration
from models.datasets import alterations
from models.datasets.labelled import FilmSet, Labelled
from models.datasets.splits import some_patients
from models.errors import ModelError
from models.inference.analyser import Analyser
from models.inference.manifest import Manifest
from models.inference.networks import Device, Networks
from models.inference.picture import Picture
from node.checks.context import Context
from node.checks.film import check_film
from node.checks.identity import check_identity
from node.domain.film import Film
from node.domain.result import Verdict
from node.modelops.fit import Sample, judge, read_sample, truth_of
from node.modelops.registry import load_model
from node.modelops.samples import Progress, histories_of, is_adult
from node.modelops.sources import readable, unseen
from node.modelops.trials import plant

FEWEST = 50
"""Follow-ups, labelled films or films, whichever the network that changed is judged on."""
MOST_COPIES = 500
# By how much each figure may change for the worse. The sign says which way that is.
ALLOWED = {
    "False wrong-patient alerts": +0.002,
    "Misfiles caught": -0.01,
    "Misfiles called a match": +0.005,
    "Follow-ups called a match": -0.03,
    "Identity AUC": -0.002,
    "Films skipped": +0.002,
    "Films with a header or orientation alert": +0.002,
    "Opacity average precision": -0.02,
    "Film-level AUC": -0.01,
    "Kinds of finding reported": -0.5,
    "Anatomy as the model in use maps it": -0.03,
    "Altered copies nearest their original": -0.02,
}


@dataclass(frozen=True)
class Model:
    networks: Networks
    calibration: Calibration

    @classmethod
    def load(cls, folder: Path, device: Device) -> Self:
        manifest, calibration = load_model(folder)
        return cls(Networks(manifest, device), calibration)

    @property
    def manifest(self) -> Manifest:
        return self.networks.manifest


@dataclass(frozen=True)
class Figure:
    name: str
    current: float
    new: float

    @property
    def worse(self) -> bool:
        return not (self.new - self.current) / ALLOWED[self.name] <= 1


def compare(current: Model, new: Model, data: FilmSet, budget: float, most: int, progress: Progress) -> list[Figure]:
    """Measures what the networks that differ can change."""
    changed = {name for name in new.manifest.networks if new.manifest.differs(current.manifest, name)}
    fitting, judging = unseen(data)
    rows, models, figures = readable(data, some_patients(judging, most)), (current, new), list[Figure]()

    def samples(rows: Sequence[Labelled]) -> list[Sample]:
        analysers = (Analyser(model.networks, model.calibration.gate) for model in models)
        return [read_sample(analyser, data, rows, progress, alter=False) for analyser in analysers]

    def add(before: dict[str, float], after: dict[str, float]) -> None:
        figures.extend(Figure(name, value, after.get(name, 0)) for name, value in before.items())

    seen: list[Sample] = []
    if changed != {"visual"}:
        seen = samples(rows)
        follow_ups = min(len(adults) - len(histories_of(adults)) for adults in map(_adults, seen))
        if follow_ups >= FEWEST or "identity" in changed or "findings" not in changed:
            _need(follow_ups, "adult follow-ups")
            add(*(_identity(sample, rows, model, budget) for sample, model in zip(seen, models, strict=True)))
    if "findings" in changed:
        # These figures do not depend on the thresholds, so the films that those were fitted on will do.
        if len(_labelled(rows)) < FEWEST:
            seen = samples(rows := readable(data, some_patients(_labelled([*fitting, *judging]), most)))
        _need(len(_labelled(rows)), "labelled films")
        add(*(_findings(sample, seen[0], data, model, current) for sample, model in zip(seen, models, strict=True)))
    if "visual" in changed:
        _need(len(rows), "films")
        add(*(_visual(rows[:MOST_COPIES], data, model.networks) for model in models))
    return figures


def _need(count: int, what: str) -> None:
    if count < FEWEST:
        raise ModelError(
            f"the held-out patients have {count} {what}, and a comparison needs {FEWEST}.\n"
            "Name other --films, or pass --force to use the model without one."
        )


def _adults(sample: Sample) -> list[Film]:
    return [film for film in sample.films.values() if is_adult(film)]


def _labelled(rows: Sequence[Labelled]) -> list[Labelled]:
    return [row for row in rows if row.full_size and (row.labels or row.rsna_class)]


def _identity(sample: Sample, rows: Sequence[Labelled], model: Model, budget: float) -> dict[str, float]:
    adults = _adults(sample)
    firsts = np.array([history[0].analysis.identity.vector for history in histories_of(adults)])
    population = model.calibration.population.adapted(firsts)
    # As the node does once it knows the site.
    aim = budget / (1 + population.foreignness(model.calibration.population))
    context = replace(Context.alone(model.calibration, aim), population=population)
    checks = [(trial.misfiled, check_identity(trial.film, trial.priors, context)) for trial in plant(adults, {})]

    def share(misfiled: bool, verdict: Verdict) -> float:
        return float(np.mean([identity.verdict == verdict for truth, identity in checks if truth == misfiled]))

    return {
        "False wrong-patient alerts": share(False, Verdict.MISMATCH),
        "Misfiles caught": share(True, Verdict.MISMATCH),
        "Misfiles called a match": share(True, Verdict.MATCH),
        "Follow-ups called a match": share(False, Verdict.MATCH),
        "Identity AUC": float(
            roc_auc_score(*zip(*((not wrong, each.similarity or 0) for wrong, each in checks), strict=True))
        ),
        "Films skipped": 1 - len(sample.films) / len(rows),
        "Films with a header or orientation alert": float(
            np.mean([bool(check_film(film, [], context).alerts) for film in adults])
        ),
    }


def _findings(sample: Sample, before: Sample, data: FilmSet, model: Model, current: Model) -> dict[str, float]:
    figures, areas = dict[str, float](), []
    drawn = sum(len(data.opacities[row.film]) for row, film in sample.films.items() if truth_of(row, film, "opacity"))
    boxes = judge("opacity", sample.films, data, model.manifest)[0]
    if hits := sum(box.right for box in boxes):
        precision = average_precision_score([box.right for box in boxes], [box.odds[0] for box in boxes])
        figures["Opacity average precision"] = float(precision * hits / max(drawn, hits))
    for column, label in enumerate(model.manifest.labels):
        known = {film: truth for row, film in sample.films.items() if (truth := truth_of(row, film, label)) is not None}
        if len(set(known.values())) == 2:
            outputs = [film.analysis.detections.labels[column] for film in known]
            areas.append(roc_auc_score(list(known.values()), outputs))
    if areas:
        figures["Film-level AUC"] = float(np.mean(areas))
    pairs = ((film, before.films[row]) for row, film in sample.films.items() if row in before.films)
    agreements = [np.mean(film.analysis.anatomy == other.analysis.anatomy) for film, other in pairs]
    figures["Kinds of finding reported"] = len(_reported(model) & _reported(current))
    return figures | {"Anatomy as the model in use maps it": float(np.mean(agreements))}


def _reported(model: Model) -> set[str]:
    thresholds = model.calibration.thresholds
    return {*(f"{label} box" for label in thresholds.findings), *thresholds.labels}


def _visual(rows: Sequence[Labelled], data: FilmSet, networks: Networks) -> dict[str, float]:
    originals, copies = [], []
    for row in rows:
        pixels, random = data.pixels(row), row.random("visual")
        copy = alterations.reencode(alterations.rewindow(alterations.crop(pixels, random), random), random)
        one, other = networks.embed([Picture.of(pixels).pixels, Picture.of(copy).pixels])
        originals.append(one.vector)
        copies.append(other.vector)
    nearest = (np.array(copies) @ np.array(originals).T).argmax(axis=1)
    return {"Altered copies nearest their original": float(np.mean(nearest == np.arange(len(rows))))}
