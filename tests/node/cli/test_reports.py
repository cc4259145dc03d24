import csv
import json
import random
import subprocess
import sys

import numpy as np
import pytest
import torch

from models.errors import ModelError
from models.indications.fit import common_findings, fit_predictor
from models.indications.predictor import Inputs
from models.training import indications as networks
from node.modelops.indications import stored_reports
from node.records.report_files import read_reports
from node.reports.indications import examples_of, request_of
from node.reports.vocabulary import load_vocabulary
from node.support.errors import NodeError
from storage.store import Store
from tests.support.films import ANN, ONE_BOX, film, save
from tests.support.hl7_messages import structured
from tests.support.site import invoke, lines, run

OUTCOMES = {
    "Fever, no trauma.": "Left opacity.",
    "Trauma, no fever.": "Rib fracture.",
    "Ankle swelling.": "Cardiomegaly.",
}


def test_parse_gives_a_flat_object_without_heavy_imports(tmp_path):
    (file := tmp_path / "report.txt").write_text("No effusion. New left opacity, possibly atelectasis.")
    traced = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "node", "reports", "parse", file, "--json"],
        capture_output=True,
        text=True,
    )
    assert json.loads(traced.stdout) == {"effusion": "absent", "opacity": "present", "atelectasis": "uncertain"}
    assert not any(name in traced.stderr for name in ("numpy", "cv2", "pydicom"))
    assert "New ... left ... opacity" in invoke("reports", "parse", file)
    (details,) = lines(invoke("reports", "parse", file, "--details"))
    assert {name: details["statements"][1][name] for name in ("side", "change")} == {"side": "left", "change": "new"}


def test_parse_says_that_another_language_is_unread(tmp_path):
    (file := tmp_path / "report.txt").write_text("Kein Pneumothorax.")
    ran = run("reports", "parse", file, "--json")
    assert (ran.returncode, ran.stdout) == (1, "null\n")
    assert "unread" in ran.stderr


def test_an_audit_weighs_reports_and_sends_none_of_it_to_the_pacs(site):
    unknown = {"PatientSex": None, "PatientAge": None, "ViewPosition": None}
    folder, out = site.folder / "films", site.folder / "out"
    save(film(ONE_BOX, "P1", AccessionNumber="A1", **unknown), folder / "1.dcm")
    save(second := film(ANN[0], "P2", AccessionNumber="A2"), folder / "2.dcm")
    save(structured(second, "Left opacity.", "Right opacity."), folder / "3.dcm")
    (table := folder / "reports.csv").write_text("accession,text\nA1,No <b>consolidation.\nA9,Clear lungs.\n")
    found = site.json("audit", folder, "--reports", table, "--out", out, "--store", "--send")
    assert [each["alerts"] for each in found] == [["reading"], ["reading"], []]
    assert "No &lt;b&gt;consolidation." in (out / "alerts.html").read_text()
    assert "which the report denies" in (out / "alerts.csv").read_text()
    assert site.results(second) == []
    (site.folder / "A1.txt").write_text("Addendum: there is a right opacity.")
    assert "1 new, 1 matched" in site.cli("reports", "import", site.folder / "A1.txt")
    assert [each["patient_id"] for each in site.json("alerts", "list")] == ["P2"]
    with Store(site.config.data_dir, site.config.key_path) as store:
        examples = examples_of(stored_reports(store), load_vocabulary())
        assert {each.patient: (each.request.age, each.findings) for each in examples} == {
            "P1": (None, {"opacity"}),
            "P2": (64, {"opacity"}),
        }


@pytest.fixture
def reports(tmp_path):
    draw = random.Random(0)
    with (tmp_path / "reports.csv").open("w") as file:
        writer = csv.writer(file)
        writer.writerow(["patient_id", "age", "indication", "findings"])
        for number in range(240):
            reason, finding = draw.choice(list(OUTCOMES.items()))
            name = " Seen by Zebedee." * (number < 3)
            writer.writerow(
                [number, draw.randint(20, 90), reason + name, finding if draw.random() < 0.8 else "Clear lungs."]
            )
    return tmp_path / "reports.csv"


def test_the_ranking_learns_from_denied_symptoms_and_joins_with_a_film(site, reports):
    with pytest.raises(NodeError, match="models train ranking"):
        site.cli("reports", "rank", "fever")
    compared = {each["method"]: each for each in site.json("models", "train", "ranking", reports)}
    assert compared.pop("frequency")["top_1"] < 0.5
    assert {method: each["top_1"] for method, each in compared.items()} == dict.fromkeys(
        ("logistic", "dart", "dense", "cnn"), 1
    )
    for reason, first in (("fever without trauma", "opacity"), ("trauma, denies fever", "fracture")):
        assert site.json("reports", "rank", reason)[0]["finding"] == first
    path = save(film(ONE_BOX), site.folder / "film.dcm")
    opacity = next(
        each for each in site.json("reports", "rank", "fever", "--film", path) if each["finding"] == "opacity"
    )
    assert opacity["probability"] > max(opacity["film"], opacity["reason"])
    with Store(site.config.data_dir, site.config.key_path) as store:
        assert "zebedee" not in store.node_state.get("ranker")["words"]


@pytest.mark.parametrize("method", ["dense", "cnn"])
def test_a_network_runs_without_torch_as_it_does_with_it(reports, method):
    examples, kept = list(examples_of(read_reports([reports]), load_vocabulary())), []

    def fit(inputs, truth):
        kept.append(networks.trained(inputs, truth, convolved=method == "cnn"))
        return {"weights": kept[0].weights()}

    predictor = fit_predictor(examples, common_findings(examples), method, fit)
    requests = [request_of(reason, 70, "F", load_vocabulary()) for reason in ("", "fever, fever, ankle swelling")]
    inputs = Inputs.of(requests, predictor.words)
    expected = kept[0](torch.from_numpy(inputs.words), torch.from_numpy(inputs.person)).sigmoid().detach()
    np.testing.assert_allclose(predictor.chances(requests), expected, atol=1e-5)
    with pytest.raises(ModelError, match="200 patients"):
        common_findings(examples[:50])
