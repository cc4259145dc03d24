"""What reaches into pynetdicom: limits on what a peer can make us hold, and data sets streamed as they come."""

import contextlib
import socket
import ssl
import threading
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

import pynetdicom
from pynetdicom import AE, Association, _config, evt
from pynetdicom.dimse_messages import C_STORE_RQ, DIMSEMessage
from pynetdicom.transport import ThreadedAssociationServer

from node import __version__
from node.dicom.net import shortcuts
from node.dicom.net.arrival import Arrival

TRIED_VERSION = "3.0.4"
if pynetdicom.__version__ != TRIED_VERSION:
    raise ImportError(f"priorcheck needs pynetdicom {TRIED_VERSION}, and {pynetdicom.__version__} is installed")

# Every storage class and transfer syntax, private ones too, without a list to copy for each association.
_config.UNRESTRICTED_STORAGE_SERVICE = True
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False

IMPLEMENTATION_UID = "2.25.171638240913405268814520471730561927353"
IMPLEMENTATION_NAME = f"PRIORCHECK_{__version__}"[:16]
PDU_SIZE = 1 << 20
LARGEST_PDU = 16 << 20
"""Some senders overrun the size that was agreed."""
LARGEST_MESSAGE = 4 << 20
"""Of a command, or of a data set that is not being stored."""
GREETING_SECONDS = 10
MOST_GREETINGS = 128

NewArrival = Callable[[str, str, str], Arrival]


def new_entity(title: str) -> AE:
    entity = AE(title)
    entity.implementation_class_uid = IMPLEMENTATION_UID
    entity.implementation_version_name = IMPLEMENTATION_NAME
    entity.maximum_pdu_size = PDU_SIZE
    return entity


class _Bounded(BytesIO):
    def __init__(self, connection: socket.socket, largest: int) -> None:
        super().__init__()
        self._connection, self._largest = connection, largest

    def write(self, content: Any) -> int:
        if self.tell() + len(content) <= self._largest:
            return super().write(content)
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        return 0


class _DataSet(_Bounded):
    """Stands in for a message's buffer, and hands a C-STORE's bytes on to an Arrival."""

    def __init__(self, connection: socket.socket, largest: int, begin: Callable[[], Arrival | None]) -> None:
        super().__init__(connection, largest)
        self._begin = begin
        self.arrival: Arrival | None = None

    def write(self, content: Any) -> int:
        self.arrival = self.arrival or self._begin()
        if self.arrival is None:
            return super().write(content)
        self.arrival.write(content)
        return len(content)


def arrival_of(event: evt.Event) -> Arrival | None:
    """What a C-STORE brought, for its handler."""
    buffer = getattr(event.request, "DataSet", None)
    return buffer.arrival if isinstance(buffer, _DataSet) else None


def handlers(timeout: float, new_arrival: NewArrival | None = None, largest: int = LARGEST_MESSAGE) -> list[Any]:
    """Bind these on every association."""
    return [(evt.EVT_CONN_OPEN, _tune, [timeout, new_arrival, largest])]


def _tune(event: evt.Event, timeout: float, new_arrival: NewArrival | None, largest: int) -> None:
    association, wrapper = event.assoc, event.assoc.dul.socket
    assert wrapper is not None
    connection = wrapper.socket
    assert connection is not None
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # pynetdicom would wait for ever on a peer that stops in the middle of a PDU.
    connection.settimeout(min(timeout, GREETING_SECONDS))
    association.bind(evt.EVT_ACCEPTED, lambda _: connection.settimeout(timeout))
    shortcuts.stream_fragments(association, partial(_receive, association, connection), LARGEST_PDU)
    shortcuts.wake_on_data(association, connection)
    if new_arrival and association.is_acceptor:
        shortcuts.rest_when_idle(association)
    if association.is_requestor:
        # On a busy machine pynetdicom's own thread can take an answer that a caller waits for, and drop it.
        get = association.dimse.get_msg
        association.dimse.get_msg = lambda block=False: get(block) if block else (None, None)  # type: ignore[method-assign]
    unfinished: list[Arrival] = []

    def begin(message: DIMSEMessage) -> Arrival | None:
        context = association._accepted_cx.get(message.context_id or 0)
        if not (new_arrival and context and isinstance(message, C_STORE_RQ)):
            return None
        command = message.command_set
        uids = (str(command.get(keyword) or "") for keyword in ("AffectedSOPClassUID", "AffectedSOPInstanceUID"))
        unfinished[:] = [each for each in unfinished if not each.settled]
        unfinished.append(new_arrival(next(uids), next(uids), context.transfer_syntax[0]))
        return unfinished[-1]

    def prepare(_: evt.Event) -> None:
        if association.dimse.message is None:
            message = association.dimse.message = DIMSEMessage()
            message.encoded_command_set = _Bounded(connection, largest)
            message.data_set = _DataSet(connection, largest, lambda: begin(message))

    def close(_: evt.Event) -> None:
        for arrival in unfinished:
            arrival.discard()
        if association.is_acceptor and association.requestor.primitive is None:
            association.dul.to_user_queue.put(None)  # type: ignore[arg-type]  # or its thread waits out the timeout

    association.bind(evt.EVT_PDU_RECV, prepare)
    association.bind(evt.EVT_CONN_CLOSE, close)


def _receive(association: Association, connection: socket.socket, size: int) -> bytearray:
    """pynetdicom reads 4 kB at a time, and believes any length. A short read makes it close the connection."""
    if size > (LARGEST_PDU if association._accepted_cx else PDU_SIZE):
        return bytearray()
    content, filled = bytearray(size), 0
    view = memoryview(content)
    while filled < size and (count := connection.recv_into(view[filled:])):
        filled += count
    if hasattr(socket, "TCP_QUICKACK"):
        # A sender that waits for our delayed ACK loses 40 ms on every message.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
    return content if filled == size else content[:filled]


class Server(ThreadedAssociationServer):
    """Starts an association only once a connection sends data, and does the TLS handshake on its own thread."""

    daemon_threads = True
    request_queue_size = 256
    tls: ssl.SSLContext | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._greeting: dict[socket.socket, None] = {}
        self._greeting_lock = threading.Lock()
        super().__init__(*args, **kwargs)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            request.settimeout(GREETING_SECONDS)
            if self.tls:
                request = self.tls.wrap_socket(request, server_side=True, do_handshake_on_connect=False)
            self._greet(request)
        except OSError:
            request.close()
        else:
            super().process_request_thread(request, client_address)

    def _greet(self, connection: socket.socket) -> None:
        with self._greeting_lock:
            self._greeting[connection] = None
            if len(self._greeting) > MOST_GREETINGS:
                # The oldest silent one is closed, so that silent connections cannot shut a real sender out.
                self._greeting.pop(oldest := next(iter(self._greeting)))
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(oldest, socket.SHUT_RDWR)
        try:
            if isinstance(connection, ssl.SSLSocket):
                connection.do_handshake()
            elif connection.recv(1, socket.MSG_PEEK) != b"\x01":
                raise ConnectionError("not an association request")
            for stalled in [each for each in self.active_associations if not each._accepted_cx][:-MOST_GREETINGS]:
                cut(stalled)
        finally:
            with self._greeting_lock:
                self._greeting.pop(connection, None)

    def shutdown(self) -> None:
        # pynetdicom's own expects a server that start_server() made.
        self.ae._servers.append(self)
        super().shutdown()


def cut(association: Association) -> None:
    """End an association at once, even one that is stuck in a read."""
    connection = association.dul.socket.socket if association.dul.socket else None
    with contextlib.suppress(OSError):
        if connection:
            socket.socket.shutdown(connection, socket.SHUT_RDWR)
