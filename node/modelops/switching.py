"""Make a model the one that the node uses, unless it does worse than the present one."""

import time
from collections.abc import Sequence
from pathlib import Path

from models.errors import ModelError
from models.inference.manifest import Manifest
from models.inference.networks import Device, Networks
from node.config.settings import Config
from node.modelops.calibrate import Opener
from node.modelops.compare import Figure, Model, compare
from node.modelops.opening import open_records
from node.modelops.registry import choose, name_of
from node.modelops.samples import Progress
from node.records.status import NODE
from storage.locks import is_served
from storage.store import Store

SWITCH_SECONDS = 90


def against_model_in_use(
    config: Config, store: Store, new: Model, films: Opener, most: int, device: Device, progress: Progress
) -> list[Figure] | None:
    """None if it is the model in use."""
    records, in_use = open_records(config, store)
    if name_of(in_use) == name_of(new.manifest):
        return None
    current = Model(Networks(in_use, device), records.calibration)
    with films() as data:
        return compare(current, new, data, config.false_alerts_per_thousand / 1000, most, progress)


def choose_unless_worse(data_dir: Path, manifest: Manifest, figures: Sequence[Figure]) -> Path:
    if worse := [each.name for each in figures if each.worse]:
        raise ModelError(
            f"the new model is worse ({'; '.join(worse)}), so the one in use stays.\n"
            "Train it on more films or for longer, or pass --force."
        )
    return choose(data_dir, manifest, {figure.name: figure.new for figure in figures})


def await_node(store: Store, folder: Path, version: str) -> bool:
    """Wait until a running node answers with the model in `folder`. False if none is running."""
    deadline = time.monotonic() + SWITCH_SECONDS
    while (running := is_served(store.folder)) and (store.node_state.get(NODE) or {}).get(
        "model_folder"
    ) != folder.name:
        if time.monotonic() > deadline:
            raise ModelError(
                f"{version} is chosen, but the running node has not taken it up in {SWITCH_SECONDS} s.\n"
                "Read its log, or run `priorcheck models use --back`."
            )
        time.sleep(0.1)
    return running
