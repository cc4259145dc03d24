"""Train and use a site's predictor of likely findings."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from models.indications.fit import FITS, Fit
from models.indications.predictor import Method, Predictor
from node.domain.film import Header
from node.reports.report import Report
from node.support.errors import NodeError
from storage.store import Store

PREDICTOR = "ranker"


def stored_reports(store: Store) -> Iterator[Report]:
    """Those of chest films: a RIS sends the others too, and they match none."""
    for stored in reversed(store.reports.latest(-1)):
        if stored.image and (image := store.images.get(stored.image)) and image.header:
            header, report = Header.model_validate_json(image.header), Report.model_validate_json(stored.content)
            own = {"patients": {header.patient_id: ""}, "accessions": (), "study": image.study}
            yield report.model_copy(update=own | {"age": header.age, "sex": header.sex})


def available_fits() -> dict[Method, Fit]:
    """The networks need the train extra."""
    if not importlib.util.find_spec("torch"):
        return FITS
    from models.training.indications import NETWORK_FITS

    return FITS | NETWORK_FITS


def read_predictor(path: Path) -> Predictor:
    try:
        return Predictor.model_validate_json(path.read_bytes())
    except ValidationError:
        raise NodeError(f"{path} is not a ranker.\nRun `priorcheck models train ranking --out {path}`.") from None
