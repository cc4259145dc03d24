"""The running node: every stage on one store."""

import contextlib
import logging
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Self

from models.errors import ModelError
from models.inference.analyser import Analyser
from models.inference.manifest import Manifest
from models.inference.networks import Networks
from node import __version__
from node.config.settings import Config
from node.dicom.files.decoder import Decoders
from node.dicom.net.listener import Listener
from node.modelops.opening import open_records
from node.modelops.placement import analysing
from node.modelops.registry import chosen_model
from node.pipeline.analyse import AnalyseStage
from node.pipeline.check import CheckStage
from node.pipeline.compose import ComposeStage
from node.pipeline.hl7_intake import listening_for_reports
from node.pipeline.intake import Intake
from node.pipeline.notify import resume_quiet_stations
from node.pipeline.priors import PriorsStage
from node.pipeline.reanalyse import ReanalyseStage
from node.pipeline.send import Sender
from node.pipeline.worker import Wakeup, Worker
from node.records.report_matching import ReportMatcher
from node.records.status import NODE, OUTAGE
from node.results.structured_report import warm_up
from node.support.logs import log
from node.support.priority import at_low_priority
from node.web.metrics import Metrics
from storage import upkeep
from storage.errors import StoreError
from storage.locks import claim
from storage.store import Store

DRAIN_SECONDS = 20
EXPIRY_INTERVAL = 3600
GAP_SECONDS, RETRY_SECONDS = 20, 60
POLLS = {"composing": 0.05}


class Node:
    """Runs from `with` to the end of the block, and then drains."""

    def __init__(self, config: Config, networks: Networks | None = None) -> None:
        self.config, self._networks = config, networks
        self.wakeup = Wakeup()
        self.workers: list[Worker] = []
        self.draining = False
        self._next_expiry = 0.0

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as self._stack:
            self._start()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        log("stopped")

    def why_unhealthy(self) -> list[str]:
        """What a restart would help with."""
        dead = [worker for worker in self.workers if worker.ident and not worker.is_alive() and not self.draining]
        return [f"{worker.name} has stopped" for worker in dead]

    def why_not_ready(self) -> list[str]:
        """What would keep an image sent now from being taken and worked on. The PACS may be away."""
        faults = [
            f"{worker.name} is not working" for worker in self.workers if worker.last_error or not worker.is_alive()
        ]
        if self.store.spool.free_bytes() < self.config.limits.free_disk_mb * 1e6:
            faults.append("the disk is nearly full")
        return ["draining"] if self.draining else faults

    def _start(self) -> None:
        config, stack = self.config, self._stack
        self.store = store = stack.enter_context(Store(config.data_dir, config.key_path))
        stack.callback(claim(config.data_dir).release)
        self._decoder = stack.enter_context(at_low_priority(partial(Decoders, config.limits.decode_seconds)))
        self._analysing = stack.enter_context(contextlib.ExitStack())
        upkeep.sweep_spool(store)
        self.metrics, self._intake = Metrics(config, store), Intake(config, store, self.wakeup)
        self._since = time.time()
        self._use_model(networks := self._load(chosen_model(config)))
        destinations = [*(name for name, peer in config.all_peers.items() if peer.reachable), *config.notify]
        self.workers = [
            *(Worker(name, partial(self._step, name), self.wakeup, POLLS.get(name, 0.25)) for name in self._stages),
            *(
                Worker(
                    f"sending to {name}",
                    Sender(config, store, self.wakeup, name, self.metrics.observe).step,
                    self.wakeup,
                )
                for name in (() if config.silent else destinations)
            ),
            Worker("upkeep", self._upkeep, self.wakeup, poll=1, eager=False),
            Worker("changing model", self._follow_choice, self.wakeup, poll=0.5, eager=False),
        ]
        if config.web:
            from node.web.server import serve_web

            stack.enter_context(serve_web(self, config.web))
        stack.enter_context(listening_for_reports(config, store, self._intake, self.wakeup))
        self.listener = Listener(config, self._intake)
        for worker in self.workers:
            worker.start()
        stack.callback(self._drain)
        address = f"{config.listen.host}:{self.listener.port}"
        device = {"provider": networks.provider, "fallback": networks.fallback}
        log("listening", logging.INFO, address=address, ae_title=config.listen.ae_title, **device)

    def _load(self, model: Path) -> Networks:
        manifest = Manifest.load(model)
        if self._networks and self._networks.manifest == manifest:
            return self._networks
        return at_low_priority(partial(Networks, manifest, self.config.device))

    def _use_model(self, networks: Networks) -> None:
        """Make every stage that depends on the model. A step that is under way ends with the one it began with."""
        config, wakeup = self.config, self.wakeup
        records, manifest = open_records(config, self.store, networks.manifest.folder, networks)
        warm_up(manifest)
        homes = dict.fromkeys(map(config.home_of, config.all_peers))
        local, earlier = Analyser(networks, records.calibration.gate), self._analysing.pop_all()
        analyser = self._analysing.enter_context(analysing(local, config.cluster, live=True, tell=_cluster_away))
        self._stages: dict[str, Callable[[], bool]] = {
            "reading": AnalyseStage(config, records, analyser, self._decoder).step,
            **{f"priors from {home}": PriorsStage(config, records, self._intake, wakeup, home).step for home in homes},
            "checking": CheckStage(config, records).step,
            "weighing reports": ReportMatcher(records.films, config.reports).step,
            "composing": ComposeStage(config, records.films, manifest).step,
            "rebuilding": ReanalyseStage(records).step,
        }
        self.records, self.manifest = records, manifest
        earlier.close()
        state = {"pid": os.getpid(), "since": self._since, "version": __version__, "provider": networks.provider}
        state |= {"model": manifest.version, "model_folder": manifest.folder.name, "fallback": networks.fallback}
        self.store.node_state.set(NODE, state | config.model_dump(include={"silent", "max_age_days"}))

    def _step(self, stage: str) -> bool:
        return self._stages[stage]()

    def _follow_choice(self) -> bool:
        """The old model answers while the new one loads, and stays if it cannot."""
        if (model := chosen_model(self.config)) == self.manifest.folder:
            return False
        try:
            networks = self._load(model)
            # Between studies if there is a gap, so that a result names the model that made it.
            self.wakeup.wait_until(lambda: not self.store.studies.any_moving(), GAP_SECONDS)
            self._use_model(networks)
        except (ModelError, OSError) as error:
            log("model refused", logging.ERROR, error=str(error))
            self.wakeup.wait_until(lambda: chosen_model(self.config) != model, RETRY_SECONDS)
            return False
        log("model changed", model=self.manifest.version)
        return True

    def _upkeep(self) -> bool:
        now = time.time()
        if now >= self._next_expiry:
            upkeep.expire(self.store, now, **self.config.retention.model_dump())
            self._next_expiry = now + EXPIRY_INTERVAL
        upkeep.empty_spool(self.store)
        resume_quiet_stations(self.config, self.store, now)
        return False

    def _drain(self) -> None:
        """Finish what can be finished. The rest is in the store, and the next start carries on with it."""
        self.draining, deadline = True, time.monotonic() + DRAIN_SECONDS
        log("draining")
        self.listener.stop(patience=DRAIN_SECONDS / 2)
        with contextlib.suppress(StoreError):
            self.wakeup.wait_until(self._is_idle, deadline - time.monotonic())
        self.wakeup.stopping.set()
        self.wakeup.signal()
        deadline = time.monotonic() + 3
        for worker in self.workers:
            worker.join(max(deadline - time.monotonic(), 0))
        with contextlib.suppress(StoreError):
            upkeep.empty_spool(self.store)

    def _is_idle(self) -> bool:
        """Whatever is left waits on a peer that is away or has refused."""
        away = {name.rsplit(" (", 1)[0] for name in self.store.node_state.under(OUTAGE)}
        sending = any(not (row["error"] or row["destination"] in away) for row in self.store.outbox.backlog())
        return not (self.store.studies.any_moving() or (sending and not self.config.silent))


def _cluster_away(why: str) -> None:
    log("cluster away", logging.WARNING, error=why)
