"""Measure the whole pipeline on a labelled split."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from models.calibration.figures import Share
from models.calibration.fit_findings import match_boxes
from models.calibration.parameters import Calibration
from models.datasets import alterations
from models.datasets.labelled import Labelled, LabelledSet
from models.datasets.splits import with_splits
from models.errors import ModelError
from models.inference.analyser import Analyser
from models.inference.manifest import SHIPPED
from models.inference.networks import Device, Networks
from node.checks.context import Context
from node.checks.film import check_film
from node.checks.identity import check_identity
from node.checks.record import MOST_PRIORS
from node.domain.alerts import AlertKind
from node.domain.film import Film
from node.domain.result import Result, Verdict
from node.modelops.evaluate_change import probabilities, real_pairs, unchanged_copies
from node.modelops.fit import CLASSES, Sample, fit_thresholds, has_label, read_sample
from node.modelops.known_archive import KnownArchive, audited, follow_ups, misfile
from node.modelops.registry import load_model
from node.modelops.samples import Progress, as_film, histories_of, is_adult

FOLDS = 5
MOST_COPIES, MOST_VARIANTS = 400, 100
VARIANTS = {
    "Tightly collimated follow-ups with a new alert": alterations.collimate,
    "Widely bordered follow-ups with a new alert": alterations.widen,
    "Turned or inverted follow-ups with a new alert": alterations.turn_or_invert,
}


@dataclass
class Tally:
    """Outcomes by figure, each with the film that it is about, and identity scores for the plots."""

    threshold: float
    outcomes: dict[str, list[tuple[Labelled, bool]]] = field(default_factory=lambda: defaultdict(list))
    scores: dict[bool, list[float]] = field(default_factory=lambda: {False: [], True: []})

    def count(self, figure: str, row: Labelled, outcome: object) -> None:
        self.outcomes[figure].append((row, bool(outcome)))

    def lines(self, split: str) -> Iterator[dict[str, Any]]:
        for figure, group, share in self.figures():
            names = {"split": split, "figure": figure, "group": group}
            yield names | vars(share) | {"value": share.value, "interval": share.interval()}

    def figures(self) -> Iterator[tuple[str, str, Share]]:
        """Each figure for all films, then by view, sex and age."""
        for figure, outcomes in self.outcomes.items():
            groups: dict[str, list[bool]] = defaultdict(list)
            for row, outcome in outcomes:
                for group in filter(None, ("all", row.view, row.sex, _age_group(row.age))):
                    groups[group].append(outcome)
            order = "all", "PA", "AP", "F", "M", "under 18", "18-39", "40-59", "60+"
            yield from ((figure, group, Share.of(groups[group])) for group in order if group in groups)


def evaluate_splits(
    folder: Path, splits: list[str] | None, model: Path | None, device: Device, rounds: int, progress: Progress
) -> Iterator[tuple[str, Tally]]:
    """By default all but `train`."""
    labelled, (manifest, calibration) = LabelledSet(folder), load_model(model or SHIPPED)
    if model:
        # It may have learned from this set, under the splits that training gave it.
        labelled.films = with_splits(labelled.films)
    networks = Networks(manifest, device)
    for name in splits or sorted({row.split for row in labelled.films} - {"train"}) or ["train"]:
        yield name, Evaluation(networks, calibration, labelled, rounds, progress).run(name)


class Evaluation:
    def __init__(
        self, networks: Networks, calibration: Calibration, labelled: LabelledSet, rounds: int, progress: Progress
    ) -> None:
        self._analyser, self._shipped = Analyser(networks, calibration.gate), calibration
        self._labelled, self._rounds, self._progress = labelled, rounds, progress
        self.tally = Tally(Context.alone(calibration).threshold)

    def run(self, split: str) -> Tally:
        """`dev` is what the thresholds were fitted on, so there each fifth of the patients gets a fit on the others."""
        if split == "train":
            raise ModelError(
                "the networks learned from `train`, so figures on it would flatter them. Choose another split."
            )
        rows, refit = self._labelled.split(split), split == "dev"
        sample = read_sample(self._analyser, self._labelled, rows, self._progress, alter=refit)
        for row in rows:
            if self._labelled.oddities.get(row.film) != "lateral":
                self.tally.count("Frontal films skipped", row, row not in sample.films)
            elif not refit:
                self.tally.count("Laterals skipped", row, row not in sample.films)
        parts = FOLDS if refit else 1
        for part in range(parts):
            calibration = self._refitted(sample, part) if refit else self._shipped
            self._measure(sample.only(lambda row, part=part: _fold(row, parts) == part), calibration, parts)  # type: ignore[misc]
        return self.tally

    def _refitted(self, sample: Sample, left_out: int) -> Calibration:
        others, shipped = sample.only(lambda row: _fold(row, FOLDS) != left_out), self._shipped
        manifest = self._analyser.networks.manifest
        return fit_thresholds(others, self._labelled, manifest, shipped.gate, shipped.thresholds.copies)

    def _measure(self, sample: Sample, calibration: Calibration, parts: int) -> None:
        films, rows = list(sample.films.values()), {film.id: row for row, film in sample.films.items()}
        with audited(films, calibration) as archive:
            self._rightly_filed(films, rows, archive)
            for film in films:
                self._findings(rows[film.id], film, archive.result(film))
            self._copies(sample, archive, MOST_COPIES // parts)
        for seed in range(self._rounds):
            self._misfiles("Misfiles caught", films, rows, calibration, misfile(films, seed))
            planted = misfile(films, seed, look_alike=True)
            self._misfiles("Same-sex, same-age misfiles caught", films, rows, calibration, planted)
        planted = misfile(films, 0, first=True)
        self._misfiles("Misfiles into a record with no prior caught", films, rows, calibration, planted)
        self._without_a_store(films, rows, Context.alone(calibration))
        self._variants(films, rows, Context.alone(calibration), MOST_VARIANTS // parts)
        most = MOST_COPIES // parts
        shifted = unchanged_copies(sample.films, calibration, self._analyser, self._labelled, most, self._progress)
        for outcome in (*real_pairs(sample.films, calibration), *shifted, *probabilities(sample.films, calibration)):
            self.tally.count(*outcome)

    def _rightly_filed(self, films: Sequence[Film], rows: dict[int, Labelled], archive: KnownArchive) -> None:
        count, later = self.tally.count, {film.id for film in follow_ups(films)}
        for film in films:
            row, result = rows[film.id], archive.result(film)
            place = "follow-ups" if film.id in later else "first films and children"
            count(f"False wrong-patient alerts, {place}", row, result.alert(AlertKind.WRONG_PATIENT))
            count("Rightly filed films with any alert", row, result.alerts)
            for kind in (AlertKind.HEADER, AlertKind.ORIENTATION):
                count(f"Rightly filed films with alert {kind}", row, result.alert(kind))
            if film.id in later:
                count("Follow-ups called a match", row, result.identity.verdict == Verdict.MATCH)
                count("Follow-ups called a copy", row, result.alert(AlertKind.DUPLICATE))
                self.tally.scores[False] += filter(None, [result.identity.score])

    def _misfiles(
        self,
        figure: str,
        films: Sequence[Film],
        rows: dict[int, Labelled],
        calibration: Calibration,
        planted: Sequence[tuple[Film, Film, Film]],
    ) -> None:
        gone = {film.id for slot, donor, _ in planted for film in (slot, donor)}
        rest = [film for film in films if film.id not in gone]
        present = {film.header.patient_id for film in rest}
        with audited([*rest, *(wrong for *_, wrong in planted)], calibration) as archive:
            for _, donor, wrong in planted:
                row, result = rows[donor.id], archive.result(wrong)
                self.tally.count(figure, row, caught := result.alert(AlertKind.WRONG_PATIENT))
                if result.identity.score is not None:
                    self.tally.count("Misfiles called a match", row, result.identity.verdict == Verdict.MATCH)
                    self.tally.scores[True].append(result.identity.score)
                if caught and donor.header.patient_id in present:
                    right = archive.likely_owner(wrong) == donor.header.patient_id
                    self.tally.count("True patient named, where on file", row, right)
                if caught and (named := archive.likely_owner(wrong)):
                    self.tally.count("Named patients who are the true one", row, named == donor.header.patient_id)
            for film in follow_ups(rest):
                accused = archive.result(film).alert(AlertKind.WRONG_PATIENT)
                self.tally.count("False wrong-patient alerts, follow-ups among misfiles", rows[film.id], accused)

    def _without_a_store(self, films: Sequence[Film], rows: dict[int, Labelled], context: Context) -> None:
        """As `check` sees a film, and a node on its first day, before it knows the site."""
        histories = {history[0].header.patient_id: history for history in histories_of(filter(is_adult, films))}

        def verdict(film: Film, slot: Film) -> Verdict:
            history = histories[slot.header.patient_id]
            return check_identity(film, history[: history.index(slot)][-MOST_PRIORS:], context).verdict

        for film in follow_ups(films):
            said = verdict(film, film)
            self.tally.count("Without a store: false wrong-patient alerts", rows[film.id], said == Verdict.MISMATCH)
            self.tally.count("Without a store: follow-ups called a match", rows[film.id], said == Verdict.MATCH)
        for slot, donor, wrong in (each for seed in range(self._rounds) for each in misfile(films, seed)):
            said = verdict(wrong, slot)
            self.tally.count("Without a store: misfiles caught", rows[donor.id], said == Verdict.MISMATCH)
            self.tally.count("Without a store: misfiles called a match", rows[donor.id], said == Verdict.MATCH)

    def _copies(self, sample: Sample, archive: KnownArchive, most: int) -> None:
        """Every other one is filed under a new patient."""
        chosen = list(sample.films)[:: -(-len(sample.films) // most)]
        for number, row in enumerate(self._progress(chosen, "Filing altered copies")):
            patient = f"copy {number}" if number % 2 else row.patient or row.film
            again = row.model_copy(update={"order": row.order + 1000, "patient": patient})
            pixels = alterations.altered_copy(self._labelled.pixels(row), row.random("copy"))
            copy = as_film(self._analyser, again, pixels)
            if copy:
                archive.add([copy])
            self.tally.count("Altered copies found", row, copy and archive.result(copy).alert(AlertKind.DUPLICATE))

    def _variants(self, films: Sequence[Film], rows: dict[int, Labelled], context: Context, most: int) -> None:
        histories = [history for history in histories_of(filter(is_adult, films)) if len(history) > 1][:most]
        pairs = {rows[history[-1].id]: (history[-1], history[-1 - MOST_PRIORS : -1]) for history in histories}
        for row in self._progress(list(pairs), "Altering follow-ups"):
            (film, priors), pixels = pairs[row], self._labelled.pixels(row)
            new_alerts = partial(_new_alerts, film, priors, context)
            for figure, alter in VARIANTS.items():
                variant = as_film(self._analyser, row, alter(pixels, row.random(figure)))
                self.tally.count(figure, row, new_alerts(variant))
                self.tally.count("Altered follow-ups skipped", row, variant is None)
            mirrored = as_film(self._analyser, row, alterations.mirror(pixels, row.random()))
            self.tally.count("Mirrored films caught", row, AlertKind.ORIENTATION in new_alerts(mirrored))
        for film in filter(is_adult, films):
            for fact, opposites in (("sex", {"M": "F", "F": "M"}), ("view", {"AP": "PA", "PA": "AP"})):
                if wrong := opposites.get(getattr(film.header, fact)):
                    mislabelled = replace(film, header=film.header.model_copy(update={fact: wrong}))
                    caught = check_film(mislabelled, [], context).alert(AlertKind.HEADER)
                    self.tally.count(f"Wrong {fact} in the header caught", rows[film.id], caught)

    def _findings(self, row: Labelled, film: Film, result: Result) -> None:
        if not row.full_size or not is_adult(film):
            return
        count = self.tally.count
        if row.rsna_class:
            drawn = self._labelled.opacities[row.film]
            found = [film.header.as_fractions(each.box) for each in result.findings if each.label == "opacity"]
            hits = match_boxes(found, drawn)
            for hit in hits:
                count("Opacity boxes that match a radiologist's", row, hit)
            for index in range(len(drawn)):
                count("Radiologists' opacity boxes found", row, index < sum(hits))
            if row.rsna_class == "Normal":
                count("Normal films with an opacity box", row, found)
                count("Normal films with any box", row, result.findings)
        for label in sorted(CLASSES.keys() - {"opacity"}) if row.labels else ():
            marked = any(finding.label == label for finding in result.findings)
            if marked:
                count(f"Films marked {label} that have the label", row, has_label(row, label))
            if has_label(row, label):
                count(f"Films labelled {label} that are marked", row, marked)


def _new_alerts(film: Film, priors: Sequence[Film], context: Context, variant: Film | None) -> set[AlertKind]:
    before, after = (set(check_film(each, priors, context).reasons) for each in (film, variant or film))
    return after - before


def _fold(row: Labelled, parts: int) -> int:
    return zlib.crc32((row.patient or row.film).encode()) % parts


def _age_group(age: float | None) -> str | None:
    return None if age is None else "under 18" if age < 18 else "18-39" if age < 40 else "40-59" if age < 60 else "60+"
