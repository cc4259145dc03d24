"""DICOM TLS: version 1.2 or later, with a certificate at each end."""

import ssl

from node.config.settings import Tls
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
