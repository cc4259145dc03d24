"""Ports for servers whose number must be known before they start."""

import socket

_held = []


def reserved_port():
    """One that nobody else is given until `release_ports`, not even between a server's stop and its restart.

    The socket is bound and does not listen. The system then passes over the port when it picks one, and refuses
    connections to it, but lets in a server that names it and sets SO_REUSEADDR, as all of ours and the peers do.
    """
    _held.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("", 0))
    return holder.getsockname()[1]


def release_ports():
    while _held:
        _held.pop().close()
