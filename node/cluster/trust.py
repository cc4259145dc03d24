"""Whoever reaches a Dask scheduler can run code on its workers, so all of a cluster share one secret certificate."""

import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed.security import Security

from node.support.errors import NodeError
from storage.files import close_synced, open_private

LOOPBACK = "127.0.0.1", "::1", "localhost"
VALID = timedelta(days=3650)


def make_key(path: Path) -> None:
    """A self-signed certificate and its key, in one PEM file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "priorcheck cluster")])
    serial = x509.random_serial_number()
    draft = x509.CertificateBuilder(name, name, key.public_key(), serial, now - timedelta(1), now + VALID)
    pem, file = serialization.Encoding.PEM, open_private(path)
    file.write(draft.sign(key, hashes.SHA256()).public_bytes(pem))
    file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    close_synced(file)


def security(address: str, key: Path | None) -> Security:
    place = urlsplit(address)
    if place.scheme == "tcp" and place.hostname in LOOPBACK and key is None:
        return Security(require_encryption=False)
    if place.scheme != "tls" or not place.hostname or key is None:
        raise NodeError(
            f"the scheduler {address} cannot be used: pictures leave this machine only over TLS.\n"
            "Give an address such as tls://scheduler:8786, and the file that `priorcheck cluster key` wrote."
        )
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(key, password="")
    except OSError as error:
        raise NodeError(
            f"{key} is not a cluster's key: {error.strerror}.\nCopy the file that `priorcheck cluster key` wrote."
        ) from None
    roles = {f"tls_{role}_cert": str(key) for role in ("client", "scheduler", "worker")}
    return Security(require_encryption=True, tls_ca_file=str(key), **roles)
