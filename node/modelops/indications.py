"""Train and use a site's predictor of likely findings."""

import importlib.util
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from models.indications.predictor import Method, Predictor
from node.config.settings import Config
from node.domain.film import Header
from node.reports.indications import examples_of, request_of
from node.reports.report import Report
from node.reports.vocabulary import Vocabulary, load_vocabulary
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


def train(
    reports: Iterable[Report], config: Config | None, progress: Callable[[Any, str], Iterable[Any]]
) -> tuple[Predictor, int, dict[Method, dict[str, float]]]:
    """The best method's predictor, how many studies it learned from, and each method's figures."""
    from models.indications.fit import FITS, best_of, common_findings, cross_validated, fit_predictor

    examples, fits = list(examples_of(reports, _vocabulary(config))), dict(FITS)
    if importlib.util.find_spec("torch"):
        from models.training.indications import NETWORK_FITS

        fits |= NETWORK_FITS
    findings = common_findings(examples)
    compared = {each: cross_validated(examples, findings, each, fits[each]) for each in progress(fits, "Comparing")}
    return fit_predictor(examples, findings, best := best_of(compared), fits[best]), len(examples), compared


def load_predictor(path: Path | None, config: Config | None) -> Predictor:
    """From a file, or else from the node's store."""
    if path:
        try:
            return Predictor.model_validate_json(path.read_bytes())
        except ValidationError:
            raise NodeError(f"{path} is not a ranker.\nRun `priorcheck models train ranking --out {path}`.") from None
    if config:
        with Store(config.data_dir, config.key_path) as store:
            if stored := store.node_state.get(PREDICTOR):
                return Predictor.model_validate(stored)
    raise NodeError("there is no ranker, since none is shipped.\nRun `priorcheck models train ranking`.")


def ranked(
    predictor: Predictor, reason: str, age: float | None, sex: str | None, seen: dict[str, float], config: Config | None
) -> list[dict[str, Any]]:
    """A JSON line for each finding, the likeliest first. `seen` has a film's probabilities, if there is one."""
    (chances,) = predictor.chances([request_of(reason, age, sex, _vocabulary(config))])
    columns = {"probability": predictor.joined(chances, seen), "usual": predictor.shares, "reason": chances}
    lines: list[dict[str, Any]] = [
        {"finding": name, **{key: round(float(each[at]), 4) for key, each in columns.items()}, "film": seen.get(name)}
        for at, name in enumerate(predictor.findings)
    ]
    return sorted(lines, key=lambda line: -line["probability"])


def _vocabulary(config: Config | None) -> Vocabulary:
    return load_vocabulary(config.reports.vocabulary if config else None)
