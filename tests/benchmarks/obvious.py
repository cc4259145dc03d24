"""The node that one would write first, as a yardstick: stock pynetdicom and pydicom, and PyTorch eager.

It keeps each patient's last vector in memory, syncs nothing and encrypts nothing. Arguments: its port, the PACS's.
"""

import queue
import sys
import tempfile
from pathlib import Path

import cv2
import highdicom as hd
import torch
from pydicom import dcmread, uid
from pydicom.pixels import apply_voi_lut
from pydicom.sr.coding import Code
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt

from models.inference.manifest import Manifest
from models.training.tasks import TASKS
from models.training.weights import load_weights


def report(image, similarity, boxes):
    numbers = {"similarity": similarity, "boxes": boxes}
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(uid.generate_uid(), "check"),
        measurements=[
            hd.sr.Measurement(Code(name, "99X", name), each, Code("1", "UCUM", "1")) for name, each in numbers.items()
        ],
    )
    content = hd.sr.MeasurementReport(hd.sr.ObservationContext(), Code("363679005", "SCT", "Imaging"), [group])
    return hd.sr.Comprehensive3DSR([image], content, uid.generate_uid(), 9001, uid.generate_uid(), 1, "obvious")


def serve(port, pacs_port, folder):
    manifest, waiting, last = Manifest.load(), queue.Queue(), {}
    networks = [
        (load_weights(TASKS[name].build(), manifest.weights(name)).eval(), TASKS[name].size)
        for name in ("identity", "findings")
    ]

    def on_store(event):
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        dataset.save_as(path := folder / uid.generate_uid(), enforce_file_format=True)
        waiting.put(path)
        return 0

    entity = AE("PRIORCHECK")
    for context in AllStoragePresentationContexts:
        entity.add_supported_context(context.abstract_syntax, ALL_TRANSFER_SYNTAXES)
    entity.add_requested_context(uid.Comprehensive3DSRStorage)
    entity.start_server(("127.0.0.1", port), block=False, evt_handlers=[(evt.EVT_C_STORE, on_store)])
    print("listening", flush=True)
    while image := dcmread(waiting.get()):
        greys = apply_voi_lut(image.pixel_array, image).astype("float32")
        greys = (greys - greys.min()) / (greys.max() - greys.min())
        with torch.no_grad():
            person, found = (
                network(torch.from_numpy(cv2.resize(greys, (side, side), interpolation=cv2.INTER_AREA))[None, None])
                for network, side in networks
            )
        similarity = float(person[0][0] @ last.get(image.PatientID, person[0][0]))
        last[image.PatientID] = person[0][0]
        association = entity.associate("127.0.0.1", pacs_port, ae_title="PACS")
        association.send_c_store(report(image, similarity, int((found[1][0, :, 0] > 0.7).sum())))
        association.release()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        serve(int(sys.argv[1]), int(sys.argv[2]), Path(scratch))
