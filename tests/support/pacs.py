"""The demo's PACS, with C-MOVE, a list of what it was asked, and ways to misbehave."""

from pynetdicom import build_context, evt

from node.demo.pacs import HOST, PENDING, MemoryPacs
from node.dicom.net.dimse_archive import ATTACHMENT_CLASSES, MOVE
from tests.support.ports import reserved_port


class ScriptedPacs(MemoryPacs):
    services = (*MemoryPacs.services, MOVE)

    def __init__(self, services=None):
        super().__init__(reserved_port())
        self.services = services or self.services
        self.node_port = None
        self.retrieved, self.offered = [], []
        self.store_answers = []
        """Statuses, or "abort", for the next reports. Like `offered`, they leave pictures out."""
        self.find_status = None

    def handlers(self):
        return [*super().handlers(), (evt.EVT_C_MOVE, self.on_move)]

    def stop(self):
        self.__exit__()

    def start(self):
        self.__enter__()

    def on_store(self, event):
        if event.request.AffectedSOPClassUID in ATTACHMENT_CLASSES:
            return super().on_store(event)
        self.offered.append(event.request.AffectedSOPInstanceUID)
        answer = self.store_answers.pop(0) if self.store_answers else 0
        if answer in (0, 0xB000, "abort"):
            super().on_store(event)
        if answer == "abort":
            event.assoc.abort()
        return 0 if answer == "abort" else answer

    def on_find(self, event):
        yield from [(self.find_status, None)] if self.find_status else super().on_find(event)

    def on_get(self, event):
        self.retrieved.append(event.identifier.SOPInstanceUID)
        yield from super().on_get(event)

    def on_move(self, event):
        found = self.matching(event.identifier)
        self.retrieved.append(event.identifier.SOPInstanceUID)
        yield HOST, self.node_port, {"contexts": [build_context(each.SOPClassUID) for each in found]}
        yield len(found)
        yield from ((PENDING, each) for each in found)
