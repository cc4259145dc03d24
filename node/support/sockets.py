"""A listening socket, or an error that says where to change its address."""

import socket

from node.support.errors import ConfigError


def listen_on(host: str, port: int, section: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise cannot_listen(host, port, section, error) from None


def cannot_listen(host: str, port: int, section: str, error: OSError) -> ConfigError:
    advice = f"Choose another host or port under [{section}], or stop the program that uses it."
    return ConfigError(f"the node cannot listen on {host}:{port}: {error.strerror}.\n{advice}")
