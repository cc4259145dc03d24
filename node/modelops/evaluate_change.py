"""Measure interval change and the film-level probabilities."""

import itertools
from collections.abc import Iterator, Mapping

from models.calibration.parameters import Calibration
from models.datasets.alterations import shift_and_rewindow
from models.datasets.labelled import Labelled, LabelledSet
from models.inference.analyser import Analyser
from node.checks.change import Interval, check_change
from node.checks.context import Context
from node.checks.film import check_film
from node.checks.findings import film_probabilities
from node.domain.film import Film
from node.modelops.fit import truth_of
from node.modelops.samples import Progress, as_film, histories_of, is_adult

Outcome = tuple[str, Labelled, object]
REVERSE = {"new": "resolved", "resolved": "new", "larger": "smaller", "smaller": "larger"}
BANDS = (0, 0.1), (0.1, 0.3), (0.3, 0.5), (0.5, 1.01)


def real_pairs(films: Mapping[Labelled, Film], calibration: Calibration) -> Iterator[Outcome]:
    """Each film with the next of its patient, and with every later one whose RSNA class differs on opacity."""
    rows, context = {film: row for row, film in films.items()}, Context.alone(calibration)
    for history in histories_of(filter(is_adult, rows)):
        for prior, film in itertools.pairwise(history):
            there, back = (_changes(check_change(*pair, calibration)) for pair in ((film, prior), (prior, film)))
            if there or back:
                reversed_ = {(label, REVERSE[change]) for label, change in back}
                yield "Pairs whose changes reverse when swapped", rows[film], there == reversed_
            if rows[prior].rsna_class == rows[film].rsna_class == "Normal":
                yield "Normal pairs with a change", rows[film], there
        for prior, film in itertools.combinations([each for each in history if rows[each].rsna_class], 2):
            before, after = (rows[each].rsna_class == "Lung Opacity" for each in (prior, film))
            if before != after:
                result = check_film(film, [prior], context)
                called = _changes(Interval(result.findings, result.resolved))
                worse = {change in ("new", "larger") for label, change in called if label == "opacity"}
                yield "Pairs that differ on opacity, where a change is called", rows[film], worse
                if worse:
                    yield "Changes called in the right direction", rows[film], worse == {after}


def unchanged_copies(
    films: Mapping[Labelled, Film],
    calibration: Calibration,
    analyser: Analyser,
    labelled: LabelledSet,
    most: int,
    progress: Progress,
) -> Iterator[Outcome]:
    """It calls `check_change` itself, since `check_film` reports no change for any copy."""
    rows = [row for row, film in films.items() if row.full_size and is_adult(film)]
    for row in progress(rows[:: -(-len(rows) // most) or 1], "Shifting films"):
        if copy := as_film(analyser, row, shift_and_rewindow(labelled.pixels(row), row.random("shift"))):
            interval = check_change(copy, films[row], calibration)
            yield "Shifted, re-windowed copies with no change", row, not _changes(interval)
            if interval.findings or interval.resolved:
                yield "The same, where there is a finding", row, not _changes(interval)


def probabilities(films: Mapping[Labelled, Film], calibration: Calibration) -> Iterator[Outcome]:
    for row, film in films.items():
        for label, chance in film_probabilities(film, calibration).items():
            if (truth := truth_of(row, film, label)) is not None:
                low, high = next(band for band in BANDS if chance < band[1])
                yield f"Films given {low:.0%} to {min(high, 1):.0%} for {label} that have it", row, truth


def _changes(interval: Interval) -> set[tuple[str, str]]:
    changes = [(each.label, str(each.change)) for each in interval.findings if each.change in REVERSE]
    return set(changes + [(each.label, "resolved") for each in interval.resolved])
