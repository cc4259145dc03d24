"""The C-STORE and C-ECHO service, for known callers."""

import threading
import time
import weakref
from collections.abc import Callable
from typing import Protocol

from pydicom import Dataset
from pynetdicom import Association, evt
from pynetdicom.sop_class import StorageCommitmentPushModel, Verification

from node.config.peers import calls_from, tls_context
from node.config.settings import Config
from node.dicom.net import wire
from node.dicom.net.arrival import Arrival
from node.support.errors import NodeError
from node.support.sockets import cannot_listen
from storage.errors import StoreError

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND, RESOURCE_LIMITATION = 0x0000, 0xA700, 0xC000, 0x0213
# An A-ASSOCIATE-RJ's result, source and reason (PS3.8 9.3.4).
Rejection = tuple[int, int, int]
CALLING_UNKNOWN, CALLED_UNKNOWN, BUSY = (1, 1, 3), (1, 1, 7), (2, 3, 2)


class Receiver(Protocol):
    """What the listener needs of the node."""

    def new_arrival(self, sop_class: str, uid: str, syntax: str) -> Arrival: ...
    def take(self, arrival: Arrival, source: str, moved_for_us: bool = False) -> None: ...
    def note_refusal(self, why: str) -> None: ...
    def asked_to_commit(self, source: str, request: Dataset) -> bool: ...
    def told_of_commitment(self, source: str, report: Dataset) -> None: ...


def store_status(event: evt.Event, take: Callable[[Arrival], None]) -> Dataset:
    """Success only once `take` has returned, with the file and its row synced."""
    answer, arrival = Dataset(), wire.arrival_of(event)
    try:
        if arrival:
            take(arrival)
        answer.Status = SUCCESS if arrival else CANNOT_UNDERSTAND
    except (NodeError, StoreError) as error:
        answer.Status = OUT_OF_RESOURCES
        answer.ErrorComment = "the store is not available" if isinstance(error, StoreError) else str(error)[:64]
    return answer


class Listener:
    def __init__(self, config: Config, receiver: Receiver) -> None:
        self._config, self._receiver = config, receiver
        listen, limits = config.listen, config.limits
        entity = wire.new_entity(listen.ae_title)
        entity.add_supported_context(Verification)
        entity.add_supported_context(StorageCommitmentPushModel, scu_role=True, scp_role=True)
        # pynetdicom counts callers that have not been let in, so the limit on those that have is kept in _admit.
        entity.maximum_associations = limits.associations + 4 * wire.MOST_GREETINGS
        entity.acse_timeout, entity.network_timeout = wire.GREETING_SECONDS, limits.idle_seconds
        context = tls_context(config.tls, serving=True) if listen.tls and config.tls else None
        handlers = [
            *wire.handlers(limits.idle_seconds, receiver.new_arrival),
            (evt.EVT_REQUESTED, self._on_request),
            (evt.EVT_C_STORE, self._on_store),
            (evt.EVT_N_ACTION, self._on_action),
            (evt.EVT_N_EVENT_REPORT, self._on_report),
        ]
        self._sources: weakref.WeakKeyDictionary[Association, str] = weakref.WeakKeyDictionary()
        self._admitting = threading.Lock()
        try:
            server = entity.make_server((listen.host, listen.port), evt_handlers=handlers, server_class=wire.Server)
        except OSError as error:
            raise cannot_listen(listen.host, listen.port, "listen", error) from None
        assert isinstance(server, wire.Server)
        self._server, server.tls, self.port = server, context, server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.1], name="listener", daemon=True).start()

    def stop(self, patience: float) -> None:
        """Take no new association, and give those that are open `patience` seconds to finish."""
        self._server.shutdown()
        deadline = time.monotonic() + patience
        with self._admitting:
            busy = self._open()
        for association in busy:
            association.join(max(deadline - time.monotonic(), 0))
        for association in self._server.active_associations:
            wire.cut(association)

    def _open(self) -> list[Association]:
        return [each for each in self._sources if each.is_alive() and not (each.is_released or each.is_aborted)]

    def _on_request(self, event: evt.Event) -> None:
        # pynetdicom carries on if this handler raises, so a caller is turned away unless it is let in.
        reason: Rejection | None = CALLING_UNKNOWN
        try:
            reason = self._admit(event.assoc)
        finally:
            if reason:
                event.assoc.acse.send_reject(*reason)
                event.assoc.kill()

    def _admit(self, association: Association) -> Rejection | None:
        request, address = association.requestor.primitive, association.requestor.address
        assert request is not None
        calling, called = request.calling_ae_title.strip(), request.called_ae_title.strip()
        peers = self._config.all_peers
        known = (name for name, peer in peers.items() if peer.ae_title == calling and calls_from(peer, address))
        source = next(known, None)
        if source is None:
            self._receiver.note_refusal(f"{calling!r} at {address} is not a known peer")
            return CALLING_UNKNOWN
        if called != self._config.listen.ae_title:
            ours = self._config.listen.ae_title
            self._receiver.note_refusal(f"{calling!r} at {address} called us {called!r}, not {ours!r}")
            return CALLED_UNKNOWN
        with self._admitting:
            if len(self._open()) >= self._config.limits.associations:
                self._receiver.note_refusal(f"{self._config.limits.associations} associations are open already")
                return BUSY
            self._sources[association] = source
        return None

    def _on_store(self, event: evt.Event) -> Dataset:
        originator = getattr(event.request, "MoveOriginatorApplicationEntityTitle", None) or ""
        ours = originator.strip() == self._config.listen.ae_title
        return store_status(event, lambda arrival: self._receiver.take(arrival, self._sources[event.assoc], ours))

    def _on_action(self, event: evt.Event) -> tuple[int, None]:
        answered = self._receiver.asked_to_commit(self._sources[event.assoc], event.action_information)
        return SUCCESS if answered else RESOURCE_LIMITATION, None

    def _on_report(self, event: evt.Event) -> tuple[int, None]:
        self._receiver.told_of_commitment(self._sources[event.assoc], event.event_information)
        return SUCCESS, None
