"""Try everything that the node depends on, and say what to change."""

import ipaddress
import json
import os
import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal
from urllib.parse import urlsplit

import numpy as np

from models.errors import ModelError
from models.inference.networks import CUDA_ADVICE, Networks
from node.config.peers import tls_context
from node.config.settings import Config
from node.dicom.net import queries
from node.dicom.net.connect import connect
from node.dicom.net.dimse_archive import ATTACHMENT_CLASSES, COMMIT, GET, MOVE, RESULT_CLASSES, DimseArchive
from node.modelops.registry import chosen_model, load_model
from node.notify.messages import new_message
from node.notify.transport import send_message
from node.records.status import read_status
from node.support.errors import NodeError, PeerError
from node.support.sockets import listen_on
from storage.errors import StoreError
from storage.locks import is_served
from storage.store import Store


class CheckWarning(NodeError):
    """Worth knowing, but the node works."""


@dataclass(frozen=True)
class Outcome:
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str


def diagnose(config: Config, send_tests: bool) -> Iterator[Outcome]:
    yield _try("store", partial(_store, config))
    yield _try("networks", partial(_networks, config))
    yield _try("listener", partial(_listener, config))
    for name, peer in config.all_peers.items():
        if peer.reachable:
            yield (echoed := _try(f"{name}: echo", partial(echo, config, name)))
            if echoed.status == "ok":
                yield _try(f"{name}: results", partial(_results, config, name))
                yield _try(f"{name}: priors", partial(_priors, config, name))
    for name in config.notify:
        yield _try(f"{name}: messages", partial(_messages, config, name, send_tests))


def echo(config: Config, name: str) -> str:
    started = time.monotonic()
    with connect(config, name) as archive:
        archive.echo()
    return f"answered in {(time.monotonic() - started) * 1000:.0f} ms"


def _try(check: str, probe: Callable[[], str]) -> Outcome:
    try:
        return Outcome(check, "ok", probe())
    except (NodeError, StoreError, ModelError) as error:
        return Outcome(check, "warning" if isinstance(error, CheckWarning) else "failed", str(error))


def _store(config: Config) -> str:
    with Store(config.data_dir, config.key_path) as store:
        store.verify()
        status = read_status(config, store)
    if status["free_disk_mb"] < config.limits.free_disk_mb:
        raise NodeError(
            f"only {status['free_disk_mb']} MB are free, so images are refused.\nFree some space in {config.data_dir}."
        )
    if os.name == "posix" and config.key_path.stat().st_mode & 0o007:
        raise CheckWarning(f"every user can read the key.\nRun: chmod 600 {config.key_path}")
    return f"{status['films']} films, {status['free_disk_mb']:,} MB free"


def _networks(config: Config) -> str:
    networks = Networks(load_model(chosen_model(config))[0], config.device)
    networks.identify([np.zeros((8, 8), np.uint8)])
    if networks.fallback:
        raise CheckWarning(f"there is a GPU, but the CPU is used: {networks.fallback}.\n{CUDA_ADVICE}")
    return f"running on {networks.provider}" + "".join(f"; {name} {form}" for name, form in networks.forms.items())


def _listener(config: Config) -> str:
    listen = config.listen
    if listen.tls and config.tls:
        tls_context(config.tls, serving=True)
    if _is_loopback(listen.host) and (
        remote := [name for name, peer in config.all_peers.items() if peer.host and not _is_loopback(peer.host)]
    ):
        raise NodeError(
            f'it listens on loopback, where {remote[0]} cannot reach it.\nSet host = "0.0.0.0" under [listen].'
        )
    if is_served(config.data_dir):
        return f"the node is running, as {listen.ae_title}"
    listen_on(listen.host, listen.port, "listen").close()
    return f"{listen.host}:{listen.port} is free; the node is not running"


def _results(config: Config, name: str) -> str:
    with connect(config, name) as archive:
        if not isinstance(archive, DimseArchive):
            return "they go by STOW-RS, which only a real result can try"
        archive.require(RESULT_CLASSES[config.sr_class])
        if config.all_peers[name].commitment:
            archive.require(COMMIT)
        if refused := [kind.name for kind in ATTACHMENT_CLASSES if not archive.offers(kind)]:
            raise CheckWarning(
                f"it accepts Structured Reports, but not {' or '.join(refused)}, so viewers get only the report."
            )
    return "it accepts Structured Reports, pictures and presentation states"


def _priors(config: Config, name: str) -> str:
    peer = config.all_peers[name]
    if not peer.has_priors:
        return 'it is not asked, since retrieve = "none"'
    with connect(config, name) as archive:
        queries.studies_of_patient(archive, "PRIORCHECK-TEST")
        if not isinstance(archive, DimseArchive):
            return "it answers QIDO-RS"
        services = {"get": GET, "move": MOVE}
        ways = [way for way, service in services.items() if peer.retrieve in ("auto", way) and archive.offers(service)]
    if not ways:
        raise PeerError(
            'it answers C-FIND, but does not let us retrieve.\nAllow C-GET or C-MOVE, or set retrieve = "none".'
        )
    destination = f"; it must know {config.listen.ae_title} at port {config.listen.port} as a destination"
    return f"it answers C-FIND and offers C-{ways[0].upper()}" + (destination if ways[0] == "move" else "")


def _messages(config: Config, name: str, send_test: bool) -> str:
    if send_test:
        send_message(config, name, json.dumps(new_message("test", "A test from priorcheck doctor.", time.time())))
        return "it took a test message"
    url, smtp = urlsplit(config.notify[name].webhook or ""), config.smtp
    webhook = url.hostname, url.port or (443 if url.scheme == "https" else 80)
    host, port = (smtp.host, smtp.port) if smtp and not url.scheme else webhook
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        raise PeerError(
            f"{host}:{port} cannot be reached: {error.strerror or 'no answer'}.\nCheck its address."
        ) from None
    return f"{host}:{port} takes connections; --send-tests sends it a message"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
