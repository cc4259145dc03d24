"""A site's own question, measured on other patients: python -m tests.benchmarks.questions"""

import contextlib
import time
from dataclasses import replace

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

from models.calibration.parameters import Calibration
from models.classifiers.heads import fit_head
from models.classifiers.inputs import Example
from models.errors import ModelError
from models.imaging.geometry import Box
from models.inference.analyser import Analyser
from models.inference.manifest import Manifest
from models.inference.networks import Networks
from models.inference.picture import Picture
from tests.support.devices import devices
from tests.support.films import pixels

TAUGHT_NO, DRAWS, SHUFFLES = 40, 5, 100


def example(analyser, row):
    (analysis,) = analyser.analyse([Picture.of(pixels(row["film"]))])
    if isinstance(analysis, str):
        return None
    yes = row["answer"] == "yes"
    box = yes and analysis.upright_box(Box(*(float(row[corner]) for corner in ("x0", "y0", "x1", "y1"))))
    return Example(row["film"], analysis, yes, [(box, True)] if box else [])


def measure(name, learned, tested):
    started = time.process_time()
    try:
        head = fit_head(learned)
    except ModelError as error:
        return print(f"{name}: refused: {error}".splitlines()[0])
    fitted = time.process_time()
    chances, truth = (
        np.array([head.ask(each.analysis)[0] for each in tested]),
        np.array([each.answer for each in tested]),
    )
    each_film = (time.process_time() - fitted) / len(tested)
    yes, no = chances[truth], chances[~truth]
    low, high = bootstrap(
        (yes, no),
        lambda yes, no: np.mean(np.sign(yes[:, None] - no)) / 2 + 0.5,
        n_resamples=2000,
        method="percentile",
        rng=0,
    ).confidence_interval
    return print(
        f"{name}: {head.scorer.method} on {head.scorer.view.name}, cross-validated {head.auc:.2f}; "
        f"on {len(tested)} others AUC {roc_auc_score(truth, chances):.2f} ({low:.2f} to {high:.2f}), "
        f"yes for {(yes >= 0.5).sum()}/{len(yes)} with and {(no >= 0.5).sum()}/{len(no)} without; "
        f"{fitted - started:.1f} s to fit, {1000 * each_film:.1f} ms a film"
    )


def main():
    manifest, random = Manifest.load(), np.random.default_rng(0)
    analyser = Analyser(Networks(manifest, "cpu"), Calibration.load(manifest).gate)
    pool, tested = ([each for row in devices(half) if (each := example(analyser, row))] for half in ("fit", "test"))
    yes, no = ([each for each in pool if each.answer == answer] for answer in (True, False))
    for draw in range(DRAWS):
        learned = [*yes, *(no[each] for each in random.permutation(len(no))[:TAUGHT_NO])]
        measure(f"draw {draw}, {len(learned)} studies", [replace(each, regions=()) for each in learned], tested)
        measure(f"draw {draw}, {len(learned)} with regions", learned, tested)
    accepted = 0
    for _ in range(SHUFFLES):
        chosen = enumerate(random.permutation(len(pool))[: len(learned)])
        with contextlib.suppress(ModelError):
            fit_head([replace(pool[each], answer=place < len(yes), regions=()) for place, each in chosen])
            accepted += 1
    print(f"random labels accepted: {accepted}/{SHUFFLES}")


if __name__ == "__main__":
    main()
