"""How often the tuned networks give the verdict that the stored ones do. About half an hour on two cores."""

from models.calibration.figures import Share
from models.calibration.parameters import Calibration
from models.inference.analyser import Analyser
from models.inference.manifest import Manifest
from models.inference.networks import Networks
from node.modelops.fit import read_sample
from node.modelops.known_archive import audited, misfile
from tests.support.films import labelled


def results(films, calibration):
    """Of every film where it belongs, then of the misfiles of one planting."""
    with audited(films, calibration) as archive:
        found = [archive.result(film) for film in films]
    planted = misfile(films, 0)
    gone = {film.id for slot, donor, _ in planted for film in (slot, donor)}
    with audited(
        [*(film for film in films if film.id not in gone), *(each[2] for each in planted)], calibration
    ) as archive:
        return found + [archive.result(wrong) for *_, wrong in planted]


if __name__ == "__main__":
    manifest, pairs = Manifest.load(), []
    calibration = Calibration.load(manifest)
    analysers = [Analyser(Networks(manifest, tuned=tuned), calibration.gate) for tuned in (True, False)]
    for split in ("dev", "external"):
        rows = labelled().split(split)
        ours, theirs = (read_sample(each, labelled(), rows, lambda rows, _: rows, False).films for each in analysers)
        print(f"{split}: {len(ours.keys() ^ theirs.keys())} of {len(rows)} films are skipped by one form only")
        both = [row for row in ours if row in theirs]
        pairs += zip(*(results([films[row] for row in both], calibration) for films in (ours, theirs)), strict=True)
    compared = [pair for pair in pairs if pair[1].identity.score is not None]
    for name, among, of in (
        ("Identity verdicts", pairs, lambda result: result.identity.verdict),
        ("Identity verdicts, where there is a prior", compared, lambda result: result.identity.verdict),
        ("Alerts", pairs, lambda result: {alert.kind for alert in result.alerts}),
        ("Findings and their sides", pairs, lambda result: {(each.label, each.side) for each in result.findings}),
    ):
        same = Share.of(of(one) == of(other) for one, other in among)
        print(f"{name}: {same.count} of {same.total} agree, {same.value:.2%}")
