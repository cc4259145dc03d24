"""Write a sample of today's store format, of made-up content. Run once for each new migration; never for an old one."""

import tempfile
from pathlib import Path

import numpy as np

from models.artifacts.marks import Mark
from models.imaging.geometry import MIRROR, Box
from models.imaging.pixels import to_png
from models.inference.analysis import Analysis
from models.inference.outputs import Detections, IdentityOutput, VisualEmbedding
from node.dicom.files.header import read_header
from node.domain.alerts import Alert
from node.domain.result import Finding, Heart, Identity, Result
from node.records.reports import keep_reports
from node.reports.report import Report
from node.web.accounts import Accounts
from storage.backup import back_up
from storage.images import Origin
from storage.migrations import FORMATS
from storage.questions import Label
from storage.store import Store
from storage.vectors import VectorIndex
from tests.support.films import film

SAMPLES = Path(__file__).parent / "formats"
KEY, PASSWORD = "00" * 32, "a made-up password"
PIXELS, VECTOR = np.arange(64, dtype=np.uint8).reshape(8, 8), np.array([0.6, 0.8], np.float32)

if __name__ == "__main__":
    header = read_header(film(PIXELS, "P1", PatientName="Müller^Jörg", SOPInstanceUID="1.1", StudyInstanceUID="1"))
    analysis = Analysis(
        to_png(PIXELS),
        Box(0, 0.1, 1, 1),
        MIRROR,
        IdentityOutput(*[VECTOR] * 3),
        VECTOR,
        25,
        Detections(*[VECTOR] * 4, PIXELS),
        VisualEmbedding(VECTOR, VECTOR),
        (Mark(0, 3, 0, 1, -0.5),),
    )
    result = Result(
        identity=Identity(verdict="mismatch", similarity=0.1, priors={"0.1": 0.1}),
        findings=[
            Finding(
                label="opacity",
                probability=0.8,
                box=(1, 2, 3, 4),
                side="left",
                zone="lower",
                change="new",
                tracking_uid="2.25.1",
            )
        ],
        heart=Heart(ratio=0.5),
        alerts=[Alert(kind="wrong_patient", reason="It differs.")],
    )
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "key").write_text(KEY)
        with Store(Path(scratch, "data"), Path(scratch, "key")) as store:
            (draft := store.spool.draft()).write(b"as received")
            image = store.images.add(
                uid="1.1", kind="", study="1", origin=Origin.FORWARDED, source="pacs", now=1, spooled=draft.finish()
            )
            stored = {"header": header.model_dump_json(), "result": result.model_dump_json()}
            store.images.update(image, status="analysed", patient="P1", model="sample", rank=1, **stored)
            store.images.save_analysis(image, analysis.to_bytes())
            VectorIndex(store.db, "sample").save(image, "patient P1", VECTOR)
            store.studies.arrive("1", "A1", "P1", 1, "pacs")
            store.alerts.open(image, "wrong_patient", "It differs.", "ER1", 1, None, True)
            report = {"uid": "1.9", "series": "1.8", "outcome": "[]", "description": "d", "content": b"the report"}
            store.outbox.add("pacs", 1, result=store.results.add(study="1", patient="P1", created_at=1, **report))
            keep_reports(
                store, [Report(text="No effusion.", patients={"P1": ""}, accessions=("A1",))], Origin.AUDITED, 1
            )
            store.questions.save("port", [Label(image, True, None)], 1)
            store.stations.add_fault(station="ER1", image=image, family="line", reason="A line.", places="[]")
            Accounts(store).add("kim", PASSWORD)
            store.trail.add(1, "kim", "showed study", "1", "P1")
            back_up(store, SAMPLES / f"{list(FORMATS)[-1]}.backup")
