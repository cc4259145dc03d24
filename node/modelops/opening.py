"""Open a site's records with the model in use and the site's settings."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from models.calibration.parameters import IdentityCalibration
from models.inference.manifest import Manifest
from node.checks.context import DEFAULT_BUDGET
from node.config.settings import Config
from node.modelops.reanalysis import reanalyse
from node.modelops.registry import chosen_model, load_model
from node.records.films import Films
from node.records.records import Records
from storage.store import Store

if TYPE_CHECKING:
    from models.inference.analyser import Analyser
    from models.inference.networks import Networks


def site_calibration(manifest: Manifest) -> str:
    """The name under which a site's own fit is kept. It outlasts a change of the other networks."""
    return f"calibration:{manifest.versions.identity}"


def open_records(
    config: Config | None, store: Store, model: Path | None = None, networks: "Networks | None" = None
) -> tuple[Records, Manifest]:
    """`networks` are the model's, if they are loaded already. Otherwise they load when a film first needs them."""
    manifest, calibration = load_model(model or chosen_model(config))
    if own := store.node_state.get(site_calibration(manifest)):
        thresholds = calibration.thresholds.model_copy(update={"identity": IdentityCalibration(**own)})
        calibration = replace(calibration, thresholds=thresholds)

    @cache
    def analyser() -> "Analyser":
        from models.inference.analyser import Analyser
        from models.inference.networks import Networks

        return Analyser(networks or Networks(manifest, config.device if config else "auto"), calibration.gate)

    films = Films(store, manifest.versions, config.issuer_of) if config else Films(store, manifest.versions)
    budget = config.false_alerts_per_thousand / 1000 if config else DEFAULT_BUDGET
    return Records(films, calibration, budget, partial(reanalyse, films, analyser)), manifest
