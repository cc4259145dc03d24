"""Open the client that suits a peer."""

from collections.abc import Iterator
from contextlib import contextmanager

from node.config.settings import Config
from node.dicom.net.archive import Archive, Inbox


@contextmanager
def connect(config: Config, name: str, inbox: Inbox | None = None) -> Iterator[Archive]:
    """Connections open on first use."""
    archive: Archive
    if config.all_peers[name].url:
        from node.dicom.net.web_archive import WebArchive

        archive = WebArchive(config, name, inbox)
    else:
        from node.dicom.net.dimse_archive import DimseArchive

        archive = DimseArchive(config, name, inbox)
    try:
        yield archive
    finally:
        archive.close()
