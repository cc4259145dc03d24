"""Write a sample of today's store format, of made-up content. Run once for each new migration; never for an old one."""

import tempfile
from pathlib import Path

import numpy as np

from models.artifacts.marks import Mark
from models.imaging.geometry import MIRROR, Box
from models.imaging.pixels import to_png
from models.inference.analysis import Analysis
from models.inference.manifest import Versions
from models.inference.outputs import Detections, IdentityOutput, VisualEmbedding
from node.dicom.files.header import read_header
from node.domain.alerts import AlertKind
from node.domain.film import Film
from node.domain.result import Finding, Heart, Identity, Result
from node.records.admission import save_header
from node.records.alerts import Alerts
from node.records.films import Films
from node.records.reports import keep_reports
from node.reports.report import Report
from node.web.accounts import Accounts
from storage.backup import back_up
from storage.images import Origin
from storage.migrations import FORMATS
from storage.outbox import StoredResult
from storage.questions import Label
from storage.store import Store
from tests.support.films import film

SAMPLES = Path(__file__).parent / "formats"
KEY, PASSWORD = "00" * 32, "a made-up password"
PIXELS, VECTOR = np.arange(64, dtype=np.uint8).reshape(8, 8), np.array([0.6, 0.8], np.float32)

if __name__ == "__main__":
    header = read_header(film(PIXELS, "P1", PatientName="Müller^Jörg", SOPInstanceUID="1.1", StudyInstanceUID="1"))
    analysis = Analysis(
        *(
            Versions("sample"),
            to_png(PIXELS),
            Box(0, 0.1, 1, 1),
            MIRROR,
            IdentityOutput(VECTOR, VECTOR, 0.6, 0, 0, 66, VECTOR),
        ),
        *(VECTOR, 25, Detections(*[VECTOR] * 4, PIXELS), VisualEmbedding(VECTOR, VECTOR), (Mark(0, 3, 0, 1, -0.5),)),
    )
    place = {"box": (1, 2, 3, 4), "side": "left", "zone": "lower"}
    result = Result(
        identity=Identity(verdict="mismatch", similarity=0.1, priors={"0.1": 0.1}),
        findings=[Finding(label="opacity", probability=0.8, change="new", tracking_uid="2.25.1", **place)],
        heart=Heart(ratio=0.5),
        alerts=[AlertKind.WRONG_PATIENT.alert("text", text="It differs.")],
    )
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "key").write_text(KEY)
        with Store(Path(scratch, "data"), Path(scratch, "key")) as store:
            (draft := store.spool.draft()).write(b"as received")
            image = store.images.add("1.1", "", "1", Origin.FORWARDED, "pacs", 1, draft.finish())
            save_header(store, image, header)
            (films := Films(store, analysis.versions)).save_analysis(image, "P1", analysis)
            store.images.join_record(image)
            store.images.save_result(image, result.model_dump_json(), "[]")
            store.studies.arrive("1", "A1", "P1", 1, "pacs")
            Alerts(films).follow_result(Film(image, header, analysis), result, 1, notified=True)
            report = StoredResult(0, "1.9", "report", "1.8", "1", "P1", "[]", "d", 1, current=True)
            store.outbox.add_result("pacs", 1, store.results.add(report, b"the report"))
            keep_reports(
                store, [Report(text="No effusion.", patients={"P1": ""}, accessions=("A1",))], Origin.AUDITED, 1
            )
            store.questions.save("port", [Label(image, True, None)], 1)
            cause = AlertKind.QUALITY.alert("text", text="A line.").model_dump_json()
            store.stations.add_fault("ER1", image, "line", cause, "[]")
            store.rechecks.add(image, forced=True)
            Accounts(store).add("kim", PASSWORD)
            store.trail.add(1, "kim", "showed study", "1", "P1")
            back_up(store, SAMPLES / f"{list(FORMATS)[-1]}.backup")
