"""A PACS in memory, just large enough for the demo: C-ECHO, C-STORE, C-FIND and C-GET."""

import threading
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, Self

from pydicom import Dataset
from pynetdicom import build_context, evt
from pynetdicom.sop_class import Verification

from node.dicom.files.values import dataset_of, text
from node.dicom.net import wire
from node.dicom.net.dimse_archive import FIND, GET, PLAIN
from node.support.errors import PeerError

TITLE, HOST, PENDING = "PACS", "127.0.0.1", 0xFF00
IDENTIFIED_BY = {
    "STUDY": ("PatientID", "StudyInstanceUID"),
    "SERIES": ("SeriesInstanceUID",),
    "IMAGE": ("SOPInstanceUID",),
}


class MemoryPacs:
    services: tuple[str, ...] = Verification, FIND, GET

    def __init__(self, port: int = 0) -> None:
        self.port = port
        self.instances: dict[str, Dataset] = {}
        self.changed = threading.Condition()

    def __enter__(self) -> Self:
        self._entity = wire.new_entity(TITLE)
        self._entity.supported_contexts = [build_context(service) for service in self.services]
        server = self._entity.start_server((HOST, self.port), block=False, evt_handlers=self.handlers())
        assert server is not None
        self.port = server.server_address[1]
        return self

    def __exit__(self, *_: object) -> None:
        self._entity.shutdown()

    def handlers(self) -> list[Any]:
        services = {evt.EVT_C_STORE: self.on_store, evt.EVT_C_FIND: self.on_find, evt.EVT_C_GET: self.on_get}
        return [*wire.handlers(60, largest=64 << 20), *services.items()]

    def add(self, dataset: Dataset) -> None:
        with self.changed:
            self.instances[dataset.SOPInstanceUID] = dataset
            self.changed.notify_all()

    def results(self, study: str) -> list[Dataset]:
        return self.matching(dataset_of(StudyInstanceUID=study, Modality="SR"))

    def forward(self, dataset: Dataset, port: int, title: str) -> None:
        """Keep an image, and send it on as it is."""
        self.add(dataset)
        syntax = dataset.file_meta.TransferSyntaxUID
        context = build_context(dataset.SOPClassUID, PLAIN if syntax in PLAIN else syntax)
        association = wire.new_entity(TITLE).associate(HOST, port, [context], title, evt_handlers=wire.handlers(60))
        status = association.send_c_store(dataset).get("Status") if association.is_established else None
        association.release()
        if status != 0:
            raise PeerError("the node did not take an image from the demo's PACS; the disk may be nearly full.")

    def on_store(self, event: evt.Event) -> int:
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        self.add(dataset)
        return 0

    def on_find(self, event: evt.Event) -> Iterator[tuple[int, Dataset | None]]:
        query = event.identifier
        groups: dict[tuple[str, ...], list[Dataset]] = {}
        for dataset in self.matching(query):
            keys = tuple(text(dataset, key) for key in IDENTIFIED_BY[query.QueryRetrieveLevel])
            groups.setdefault(keys, []).append(dataset)
        for group in groups.values():
            answer = dataset_of(**{element.keyword: text(group[0], element.keyword) or None for element in query})
            answer.QueryRetrieveLevel, answer.SpecificCharacterSet = query.QueryRetrieveLevel, "ISO_IR 192"
            answer.ModalitiesInStudy = sorted({text(dataset, "Modality") for dataset in group})
            yield PENDING, answer

    def on_get(self, event: evt.Event) -> Iterator[Any]:
        found = self.matching(event.identifier)
        yield len(found)
        yield from ((PENDING, dataset) for dataset in found)

    def matching(self, query: Dataset) -> list[Dataset]:
        keys = {element.keyword for element in query if element.value} - {"QueryRetrieveLevel", "SpecificCharacterSet"}
        wanted = {key: text(query, key).replace("[", "[[]") for key in keys}
        with self.changed:
            held = list(self.instances.values())
        return [each for each in held if all(fnmatchcase(text(each, key), pattern) for key, pattern in wanted.items())]
