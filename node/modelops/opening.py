"""A casebook on a site's store, with the site's model and settings."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from models.calibration.parameters import IdentityCalibration
from models.inference.manifest import Manifest
from node.config.settings import Config
from node.modelops.reanalysis import Renewal
from node.modelops.registry import chosen_model, load_model
from node.records.films import Shelf
from node.records.records import Casebook
from storage.store import Store

if TYPE_CHECKING:
    from models.inference.networks import Networks


def site_calibration(manifest: Manifest) -> str:
    """The name of the fact that holds a site's own fit, which outlasts a change of the other networks."""
    return f"calibration:{manifest.networks['identity'].version}"


def open_casebook(
    config: Config | None, store: Store, model: Path | None = None, networks: "Networks | None" = None
) -> tuple[Casebook, Manifest]:
    """`networks` are the model's, if they are loaded already."""
    manifest, calibration = load_model(model or chosen_model(config))
    if own := store.facts.get(site_calibration(manifest)):
        thresholds = calibration.thresholds.model_copy(update={"identity": IdentityCalibration(**own)})
        calibration = replace(calibration, thresholds=thresholds)
    if config is None:
        casebook = Casebook(Shelf(store, manifest.version), calibration)
    else:
        shelf = Shelf(store, manifest.version, config.issuer_of)
        casebook = Casebook(shelf, calibration, config.false_alerts_per_thousand / 1000)

    def loaded() -> "Networks":
        from models.inference.networks import Networks

        return networks or Networks(manifest, config.device if config else "auto")

    casebook.shelf.renew = Renewal(casebook, loaded)
    return casebook, manifest
