"""Faster paths through pynetdicom for an ordinary C-STORE. Anything unusual goes through its own code.

Only `wire` uses this, and it refuses an untried version of pynetdicom. docs/performance.md has what each one gains.
"""

import select
import socket
import struct
import threading
from collections.abc import Callable
from typing import Any

from pynetdicom import Association

from node.dicom.net.arrival import Arrival

PDU, PDV = struct.Struct(">BxL"), struct.Struct(">LBB")
P_DATA, MORE_OF_A_DATA_SET, DATA_TRANSFER, CONNECTION_CLOSED = 4, 0, "Sta6", "Evt17"
POLL_SECONDS, REST_SECONDS = 0.001, 0.05


def wake_on_data(association: Association, connection: socket.socket) -> None:
    """pynetdicom sleeps between looks at the socket. Waiting on the socket instead ends when the data comes."""
    provider = association.dul
    look = provider._is_transport_event

    def wait_and_look() -> bool:
        if look():
            return True
        if provider.event_queue.empty():
            try:
                select.select([connection], [], [], POLL_SECONDS)
            except (OSError, ValueError):  # it is closed, and the loop goes back to sleeping
                provider._run_loop_delay = POLL_SECONDS
        return False

    provider._run_loop_delay = 0
    provider._is_transport_event = wait_and_look  # type: ignore[method-assign]


def stream_fragments(association: Association, receive: Callable[[int], bytearray], largest: int) -> None:
    """Hand the middle of a data set straight to its Arrival. pynetdicom would copy each fragment five times."""
    provider, unread = association.dul, bytearray()
    read_pdu = provider._read_pdu_data

    def recv(nr_bytes: int) -> bytearray:
        if not unread:
            return receive(nr_bytes)
        first = unread[:nr_bytes]
        del unread[:nr_bytes]
        return first + receive(nr_bytes - len(first))

    def fragment(arrival: Arrival, context_id: int) -> bool:
        unread.extend(receive(PDU.size))
        kind, length = PDU.unpack(unread)
        if kind != P_DATA or not PDV.size < length <= largest:
            return False
        unread.extend(receive(PDV.size))
        if PDV.unpack_from(unread, PDU.size) != (length - 4, context_id, MORE_OF_A_DATA_SET):
            return False
        if len(content := receive(length - PDV.size)) < length - PDV.size:
            raise ConnectionError
        unread.clear()
        arrival.write(content)
        provider._idle_timer.restart()
        return True

    def read() -> None:
        message = association.dimse.message
        arrival = getattr(message and message.data_set, "arrival", None)
        try:
            while (
                message and arrival and _nothing_else_waits(association) and fragment(arrival, message.context_id or 0)
            ):
                if not provider.to_provider_queue.empty():
                    return None
        except (OSError, struct.error):
            provider.event_queue.put(CONNECTION_CLOSED)
            return None
        return read_pdu()

    assert provider.socket is not None
    provider.socket.recv = recv  # type: ignore[method-assign]
    provider._read_pdu_data = read  # type: ignore[method-assign]


def _nothing_else_waits(association: Association) -> bool:
    provider = association.dul
    return provider.state_machine.current_state == DATA_TRANSFER and provider.event_queue.empty()


def rest_when_idle(association: Association) -> None:
    """An acceptor's second thread looks for work each millisecond, which interrupts the one that receives."""
    queues, woken = (association.dimse.msg_queue, association.dul.to_user_queue), threading.Event()
    get = association.dimse.get_msg

    def rest_and_get(block: bool = False) -> Any:
        woken.clear()
        if not block and all(each.empty() for each in queues):
            woken.wait(REST_SECONDS)
        return get(block)

    def waking(put: Callable[..., None]) -> Callable[..., None]:
        def put_and_wake(*item: Any) -> None:
            put(*item)
            woken.set()

        return put_and_wake

    for each in queues:
        each.put = waking(each.put)  # type: ignore[method-assign]
    association.dimse.get_msg = rest_and_get  # type: ignore[method-assign]
