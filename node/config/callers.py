"""Which addresses a configured peer calls from."""

import contextlib
import ipaddress
import socket

from node.config.settings import Peer


def calls_from(peer: Peer, address: str) -> bool:
    caller = ipaddress.ip_address(address.split("%")[0])
    caller = getattr(caller, "ipv4_mapped", None) or caller
    if any(caller in network for network in peer.addresses):
        return True
    with contextlib.suppress(OSError, UnicodeError):
        return any(ipaddress.ip_address(found[4][0]) == caller for found in socket.getaddrinfo(peer.host, None))
    return False
