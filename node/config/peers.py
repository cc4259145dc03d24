"""Know a configured peer by its address, and by its certificate under TLS 1.2 or later."""

import contextlib
import ipaddress
import socket
import ssl

from node.config.settings import Peer, Tls
from node.support.errors import ConfigError


def tls_context(settings: Tls, serving: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if serving else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version, context.verify_mode = ssl.TLSVersion.TLSv1_2, ssl.CERT_REQUIRED
    for path in (settings.certificate, settings.key, settings.trusted):
        if not path.is_file():
            raise ConfigError(f"[tls] names {path}, which is not there.")
    try:
        context.load_cert_chain(settings.certificate, settings.key, password="")
        context.load_verify_locations(settings.trusted)
    except OSError as error:
        raise ConfigError(
            f"the files in [tls] cannot be used: {error.strerror}.\n"
            "They must be readable PEM files, and the key must belong to the certificate and have no passphrase."
        ) from None
    return context


def calls_from(peer: Peer, address: str) -> bool:
    caller = ipaddress.ip_address(address.split("%")[0])
    caller = getattr(caller, "ipv4_mapped", None) or caller
    if any(caller in network for network in peer.addresses):
        return True
    with contextlib.suppress(OSError, UnicodeError):
        return any(ipaddress.ip_address(found[4][0]) == caller for found in socket.getaddrinfo(peer.host, None))
    return False
