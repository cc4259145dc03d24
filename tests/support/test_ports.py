import socket

import pytest

from tests.support.ports import reserved_port


def test_a_reserved_port_is_given_to_nobody_else_and_takes_a_server_twice():
    ports = {reserved_port() for _ in range(200)}
    assert len(ports) == 200
    for _ in range(3000):
        with socket.create_server(("127.0.0.1", 0)) as other, socket.create_connection(other.getsockname()) as caller:
            assert not {other.getsockname()[1], caller.getsockname()[1]} & ports
    address = "127.0.0.1", ports.pop()
    for _ in range(2):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
        with socket.create_server(address):
            socket.create_connection(address).close()
