"""A casebook on a site's store, with the site's settings."""

from dataclasses import replace

from models.calibration import Calibration, IdentityCalibration
from models.manifest import Manifest
from node.records.casebook import Casebook
from node.records.shelf import Shelf
from node.settings import Config
from storage.store import Store

SITE_CALIBRATION = "calibration:"


def open_casebook(config: Config | None, store: Store) -> tuple[Casebook, Manifest]:
    manifest = Manifest.load()
    calibration = Calibration.load(manifest)
    if own := store.facts.get(SITE_CALIBRATION + manifest.version):
        thresholds = calibration.thresholds.model_copy(update={"identity": IdentityCalibration(**own)})
        calibration = replace(calibration, thresholds=thresholds)
    if config is None:
        return Casebook(Shelf(store, manifest.version), calibration), manifest
    shelf = Shelf(store, manifest.version, config.issuer_of)
    return Casebook(shelf, calibration, config.false_alerts_per_thousand / 1000), manifest
