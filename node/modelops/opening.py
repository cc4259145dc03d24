"""A casebook on a site's store, with the site's model and settings."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from models.calibration.parameters import IdentityCalibration
from models.inference.manifest import Manifest
from node.config.settings import Config
from node.modelops.reanalysis import Renewal
from node.modelops.registry import chosen_model, load_model
from node.records.films import Films
from node.records.records import Records
from storage.store import Store

if TYPE_CHECKING:
    from models.inference.networks import Networks


def site_calibration(manifest: Manifest) -> str:
    """The name of the fact that holds a site's own fit, which outlasts a change of the other networks."""
    return f"calibration:{manifest.networks['identity'].version}"


def open_records(
    config: Config | None, store: Store, model: Path | None = None, networks: "Networks | None" = None
) -> tuple[Records, Manifest]:
    """`networks` are the model's, if they are loaded already."""
    manifest, calibration = load_model(model or chosen_model(config))
    if own := store.node_state.get(site_calibration(manifest)):
        thresholds = calibration.thresholds.model_copy(update={"identity": IdentityCalibration(**own)})
        calibration = replace(calibration, thresholds=thresholds)
    if config is None:
        records = Records(Films(store, manifest.version), calibration)
    else:
        films = Films(store, manifest.version, config.issuer_of)
        records = Records(films, calibration, config.false_alerts_per_thousand / 1000)

    def loaded() -> "Networks":
        from models.inference.networks import Networks

        return networks or Networks(manifest, config.device if config else "auto")

    records.films.renew = Renewal(records, loaded)
    return records, manifest
