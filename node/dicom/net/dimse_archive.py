"""A PACS that speaks DIMSE: C-ECHO, C-FIND, C-GET, C-MOVE, C-STORE and storage commitment."""

import contextlib
import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import Association, build_context, build_role, evt, sop_class
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from node.config.peers import tls_context
from node.config.settings import PACS, Config
from node.dicom.files.selection import FILM_CLASSES
from node.dicom.files.values import dataset_of
from node.dicom.net import wire
from node.dicom.net.archive import MOST_ANSWERS, Inbox, Instance, Level
from node.dicom.net.listener import SUCCESS, store_status
from node.support.errors import NotAccepted, PeerError, PeerUnavailable

FIND = sop_class.StudyRootQueryRetrieveInformationModelFind
GET = sop_class.StudyRootQueryRetrieveInformationModelGet
MOVE = sop_class.StudyRootQueryRetrieveInformationModelMove
COMMIT = sop_class.StorageCommitmentPushModel
RESULT_CLASSES = {"comprehensive-3d": uid.Comprehensive3DSRStorage, "comprehensive": uid.ComprehensiveSRStorage}
ATTACHMENT_CLASSES = uid.SecondaryCaptureImageStorage, uid.GrayscaleSoftcopyPresentationStateStorage
SERVICES = [sop_class.Verification, FIND, GET, MOVE, COMMIT, *RESULT_CLASSES.values(), *ATTACHMENT_CLASSES]
PLAIN: list[str] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
COMPRESSED = [
    *(uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.HTJ2KLossless),
    *(uid.HTJ2KLosslessRPCL, uid.RLELossless, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K, uid.JPEGExtended12Bit),
    *(uid.JPEGBaseline8Bit, uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian),
]
OFFERED = [PLAIN, *([str(syntax)] for syntax in COMPRESSED)]
ALREADY_THERE, UNKNOWN_DESTINATION = 0x0111, 0xA801
CONNECT_SECONDS = 10


class DimseArchive:
    def __init__(self, config: Config, name: str, inbox: Inbox | None = None) -> None:
        self._config, self._peer, self._inbox = config, config.all_peers[name], inbox
        self._who = f"{'the PACS' if name == PACS else name} at {self._peer.host}:{self._peer.port}"
        self._association: Association | None = None
        self._received = 0
        self.on_report: Callable[[Dataset], None] = lambda report: None
        """Called with a commitment report that comes on this association."""

    def echo(self) -> None:
        self._settled("C-ECHO", self._open(sop_class.Verification).send_c_echo())

    def offers(self, service: str) -> bool:
        return any(context.abstract_syntax == service for context in self._open().accepted_contexts)

    def require(self, service: str) -> None:
        self._open(service)

    def find(self, level: Level, **keys: str) -> list[Dataset]:
        query = dataset_of(QueryRetrieveLevel=level, **keys)
        if not all(wanted.isascii() for wanted in keys.values()):
            query.SpecificCharacterSet = "ISO_IR 192"
        found = []
        for answer in self._answers("C-FIND", self._open(FIND).send_c_find(query, FIND)):
            found.append(answer)
            if len(found) > MOST_ANSWERS:
                self.close(at_once=True)
                raise PeerError(f"{self._who} gave over {MOST_ANSWERS:,} answers to one query.")
        return found

    def retrieve(self, instance: Instance) -> None:
        assert self._inbox is not None
        ways = [(GET, self._get, "get")] + [(MOVE, self._move, "move")] * bool(self._inbox.expect)
        parents = {"StudyInstanceUID": instance.study, "SeriesInstanceUID": instance.series}
        query = dataset_of(QueryRetrieveLevel="IMAGE", **parents, SOPInstanceUID=instance.uid)
        advice = "Allow our AE title to retrieve."
        fault = PeerError(f"{self._who} does not offer C-GET or C-MOVE as `retrieve` asks.\n{advice}")
        for service, fetch, setting in ways:
            if self._peer.retrieve in ("auto", setting) and self.offers(service):
                try:
                    return fetch(query)
                except PeerUnavailable:
                    raise
                except PeerError as error:
                    fault = error
        raise fault

    def store(self, dataset: Dataset, offer: Callable[[], bool] = lambda: True) -> None:
        association = self._open(dataset.SOPClassUID)
        if offer():
            with self._while_open():
                status = association.send_c_store(dataset)
            if status.get("Status") != ALREADY_THERE:
                self._settled("C-STORE", status)

    def ask_commitment(self, transaction: str, class_uid: str, instance: str) -> None:
        wanted = dataset_of(ReferencedSOPClassUID=class_uid, ReferencedSOPInstanceUID=instance)
        request = dataset_of(TransactionUID=transaction, ReferencedSOPSequence=[wanted])
        with self._while_open():
            well_known = sop_class.StorageCommitmentPushModelInstance
            status, _ = self._open(COMMIT).send_n_action(request, 1, COMMIT, well_known)
        self._settled("storage commitment", status)

    def report_commitment(self, report: Dataset) -> None:
        """Answer a sender's request, on an association of its own in which we are the provider."""
        self.close()
        association = self._association = self._associate([build_context(COMMIT, PLAIN)], [COMMIT])
        with self._while_open():
            status, _ = association.send_n_event_report(report, 2, COMMIT, sop_class.StorageCommitmentPushModelInstance)
        self._settled("commitment report", status)
        self.close()

    def close(self, at_once: bool = False) -> None:
        association, self._association = self._association, None
        if association and association.is_established:
            (association.abort if at_once else association.release)()

    def _get(self, query: Dataset) -> None:
        before = self._received
        list(self._answers("C-GET", self._open(GET).send_c_get(query, GET)))
        if self._received == before:
            raise PeerError(f"{self._who} sent nothing for a C-GET.")

    def _move(self, query: Dataset) -> None:
        assert self._inbox is not None
        assert self._inbox.expect is not None
        self._inbox.expect(query.SOPInstanceUID, True)
        try:
            list(self._answers("C-MOVE", self._open(MOVE).send_c_move(query, self._config.listen.ae_title, MOVE)))
        except PeerError as error:
            # After a refusal nothing will come; after silence it still may.
            self._inbox.expect(query.SOPInstanceUID, isinstance(error, PeerUnavailable))
            raise

    def _answers(self, service: str, responses: Iterable[tuple[Dataset, Dataset | None]]) -> Iterator[Dataset]:
        for status, answer in responses:
            if "Status" in status and code_to_category(status.Status) == "Pending":
                yield from filter(None, [answer])
            elif status.get("NumberOfFailedSuboperations") and not status.get("NumberOfCompletedSuboperations"):
                failure = status.Status if status.Status == UNKNOWN_DESTINATION else 0xA702
                self._settled(service, dataset_of(Status=failure))
            else:
                self._settled(service, status)

    def _settled(self, service: str, status: Dataset) -> None:
        """Warnings count as success. The peer's own comment is left out, since it may name a patient."""
        if "Status" not in status:
            self.close(at_once=True)
            raise PeerError(f"{self._who} broke off a {service}, or did not answer it within {self._peer.timeout:g} s.")
        if status.Status == UNKNOWN_DESTINATION:
            raise PeerError(
                f"{self._who} does not know {self._config.listen.ae_title} as a C-MOVE destination.\n"
                f"Add it there, with this machine's address and port {self._config.listen.port}."
            )
        if code_to_category(status.Status) not in ("Success", "Warning"):
            meaning = STORAGE_SERVICE_CLASS_STATUS.get(status.Status, ("", ""))[1] if service == "C-STORE" else ""
            raise PeerError(
                f"{self._who} refused a {service} with status 0x{status.Status:04X}{meaning and f' ({meaning})'}."
            )

    @contextlib.contextmanager
    def _while_open(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise PeerError(f"{self._who} closed the association.") from error

    def _open(self, needed: str | None = None) -> Association:
        if not (self._association and self._association.is_established):
            contexts = [build_context(service, PLAIN) for service in SERVICES]
            pulling = FILM_CLASSES if self._inbox and self._peer.retrieve in ("auto", "get") else ()
            # A context for each syntax, so that the PACS can send an image as it has it.
            contexts += [build_context(class_uid, syntax) for class_uid in pulling for syntax in OFFERED]
            self._association = self._associate(contexts, pulling)
        if needed and not any(each.abstract_syntax == needed for each in self._association.accepted_contexts):
            hint = ', or set sr_class = "comprehensive"' if needed == uid.Comprehensive3DSRStorage else ""
            raise NotAccepted(f"{self._who} does not accept {uid.UID(needed).name}.\nAllow it for our AE title{hint}.")
        return self._association

    def _associate(self, contexts: list[Any], provided: Sequence[str]) -> Association:
        peer, title = self._peer, self._config.listen.ae_title
        entity = wire.new_entity(title)
        entity.connection_timeout = entity.acse_timeout = min(peer.timeout, CONNECT_SECONDS)
        entity.dimse_timeout, entity.network_timeout = peer.timeout, None
        connected: list[bool] = []
        handlers = [
            *wire.handlers(peer.timeout, self._inbox.new_arrival if self._inbox else None),
            (evt.EVT_CONN_OPEN, lambda event: connected.append(True)),
            (evt.EVT_C_STORE, lambda event: store_status(event, self._take)),
            (evt.EVT_N_EVENT_REPORT, self._on_report),
        ]
        tls = (tls_context(self._config.tls, serving=False), str(peer.host)) if peer.tls and self._config.tls else None
        try:
            family, *_, address = min(socket.getaddrinfo(peer.host, peer.port, type=socket.SOCK_STREAM))
            association = entity.associate(
                *(str(address[0]), peer.port or 0, contexts, str(peer.ae_title), wire.PDU_SIZE),
                bind_address=("::" if family == socket.AF_INET6 else "0.0.0.0", 0),
                ext_neg=[build_role(class_uid, scp_role=True) for class_uid in provided],
                tls_args=tls,
                evt_handlers=handlers,
            )
        except (OSError, UnicodeError) as error:
            raise PeerUnavailable(
                f"{self._who} cannot be reached: its name is not known.\nCheck its `host`."
            ) from error
        if association.is_established:
            return association
        if association.is_rejected:
            raise PeerUnavailable(f"{self._who} refused the association: {self._why_rejected(association)}")
        if association.rejected_contexts:
            raise PeerError(f"{self._who} accepts none of the services that we asked for.\nAllow them for {title}.")
        if connected:
            raise PeerUnavailable(
                f"{self._who} took the connection, but then closed it or did not answer.\n"
                f"Check that this is its DICOM port, that it knows {title}, and that both ends agree on TLS."
            )
        trust = ", and that its certificate is in `trusted` and names its `host`" if tls else ""
        raise PeerUnavailable(
            f"{self._who} cannot be reached.\nCheck that it is running and that no firewall is in the way{trust}."
        )

    def _why_rejected(self, association: Association) -> str:
        answer, title = association.acceptor.primitive, self._config.listen.ae_title
        assert answer is not None
        if (answer.result_source, answer.diagnostic) == (1, 7):
            return f"its AE title is not {self._peer.ae_title}.\nCorrect its `ae_title`, then run `priorcheck echo`."
        if answer.result == 2:
            return "it is busy."
        return f"it does not know our AE title {title}.\nAdd it to its list of modalities, then run `priorcheck echo`."

    def _take(self, arrival: Any) -> None:
        assert self._inbox is not None
        self._inbox.take(arrival)
        self._received += 1

    def _on_report(self, event: evt.Event) -> tuple[int, None]:
        self.on_report(event.event_information)
        return SUCCESS, None
