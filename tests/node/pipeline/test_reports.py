import socket
import ssl
import time

import pytest

from node.records.reports import agreement_of
from storage import upkeep
from tests.support.films import ANN, BETH, ONE_BOX, film
from tests.support.hl7_messages import exchange, framed, oru, send_hl7, structured
from tests.support.peers import certificate
from tests.support.ports import reserved_port
from tests.support.site import until

NORMAL = "FINDINGS: The lungs are clear. No effusion.\nIMPRESSION: Normal chest."
RIGHT = "FINDINGS: There is a right lung opacity."


@pytest.fixture
def port(site):
    site.configure(hl7={"port": (port := reserved_port())})
    return port


def weighed(site):
    until(lambda: site.store.reports.next_pending() is None and not site.store.alerts.next_to_notify())
    return site.json("alerts", "list", "--all")


def marked(**attributes):
    return film(ONE_BOX, PatientSex=None, PatientAge=None, ViewPosition=None, AccessionNumber="A1", **attributes)


@pytest.mark.parametrize("report_first", [False, True])
def test_a_film_by_dicom_and_its_report_by_hl7_reach_the_webhook_and_not_the_record(site, port, hook, report_first):
    roles = {name: hook.target(name, role=name) for name in ("radiologist", "radiographer")}
    site.start(notify=roles)
    steps = [lambda: site.forward(dataset), lambda: send_hl7(port, oru(NORMAL))]
    dataset = marked()
    assert "AA" in [step() for step in steps[:: -1 if report_first else 1]]
    ((path, message),) = until(lambda: hook.posts)
    assert (path, message["number"]) == ("/radiologist", 1)
    assert "opacity" not in str(message)
    line = site.line(dataset)
    assert line["alerts"] == ["reading"]
    assert [(each["kind"], each["sentences"]) for each in line["reading"]["disagreements"]] == [
        ("denied", ["The lungs are clear."])
    ]
    site.cli("retry", "A1")
    site.settle()
    assert [each["state"] for each in weighed(site)] == ["open"]
    site.cli("alerts", "dismiss", 1)
    site.settle()
    assert [each["state"] for each in weighed(site)] == ["dismissed"]
    assert site.line(dataset)["alerts"] == []
    (result,) = site.results(dataset)
    assert "denies" not in str(result)
    assert len(hook.posts) == 1


def test_only_a_signed_report_of_this_patient_counts_and_an_addendum_settles_it(site, port):
    site.start().forward(dataset := marked())
    for message in (oru(NORMAL, status="P"), oru(NORMAL, patient="P2"), oru(NORMAL, accession="A2")):
        assert send_hl7(port, message) == "AA"
    assert weighed(site) == []
    assert [each["state"] for each in site.json("reports", "list")] == ["unmatched"] * 2
    send_hl7(port, oru(NORMAL))
    assert [each["state"] for each in weighed(site)] == ["open"]
    send_hl7(port, oru("ADDENDUM: On review there is a right lung opacity.", status="C"))
    assert [each["state"] for each in weighed(site)] == ["corrected"]
    # The sender repeats the first, having missed its acknowledgement.
    assert send_hl7(port, oru(NORMAL)) == "AA"
    assert [each["state"] for each in weighed(site)] == ["corrected"]
    assert site.line(dataset)["alerts"] == []
    send_hl7(port, oru("There is a left lung opacity.", status="C"))
    assert "on the left" in weighed(site)[1]["reason"]
    send_hl7(port, oru("", status="X"))
    assert [each["state"] for each in weighed(site)] == ["corrected"] * 2


def test_a_structured_report_is_weighed_and_brings_no_new_result(site):
    site.start().forward(dataset := marked())
    site.forward(structured(dataset, "No opacity.", signed=False))
    assert weighed(site) == []
    site.forward(structured(dataset, "Right lung opacity.", "Left pneumonia."))
    (alert,) = weighed(site)
    assert "the impression on the left" in alert["reason"]
    assert len(site.store.results.of_study(dataset.StudyInstanceUID)) == len(site.line(dataset)["results"])
    assert all(each["current"] for each in site.line(dataset)["results"])
    assert site.study(dataset).state == "done"


def test_no_priors_is_contradicted_only_by_an_earlier_film_of_the_same_person(site, port):
    site.start().forward(*(film(name, on=on, AccessionNumber=f"A{on}") for on, name in enumerate([*ANN[:2], BETH[0]])))
    for on in range(3):
        send_hl7(port, oru("COMPARISON: None.\nFINDINGS: Bilateral scarring.", accession=f"A{on}"))
    found = [(each["kind"], each["films"][0]["accession_number"]) for each in weighed(site)]
    assert sorted(found) == [("reading", "A1"), ("wrong_patient", "A2")]


def test_a_refiled_film_leaves_its_report_behind(site, port):
    site.start().forward(dataset := marked())
    send_hl7(port, oru(NORMAL))
    weighed(site)
    dataset.PatientID = "P2"
    site.forward(dataset)
    assert [each["state"] for each in weighed(site)] == ["corrected"]
    assert "lungs are clear" not in str(weighed(site))
    assert "reading" not in site.line(dataset)
    assert [each["state"] for each in site.json("reports", "list")] == ["unmatched"]


def test_reports_are_encrypted_backed_up_expired_and_forgotten(site, port):
    site.start().forward(marked())
    for patient in ("P1", "P2~N2^^^NHS", "P3"):
        send_hl7(port, oru(RIGHT, patient))
    weighed(site)
    assert agreement_of(site.store, 1).text == RIGHT
    assert not any(b"lung opacity" in path.read_bytes() for path in site.config.data_dir.glob("store.db*"))
    site.cli("backup", site.folder / "backup")
    upkeep.expire(site.store, time.time() + 31 * upkeep.DAY, **site.config.retention.model_dump())
    assert site.store.reports.patients() == ["P1"]
    site.stop()
    for patient in ("P1", "N2"):
        site.cli("forget", patient, "--yes")
    assert site.json("reports", "list") == []
    site.cli("restore", site.folder / "backup")
    assert [each["patient_ids"] for each in site.json("reports", "list")] == [{"P3": ""}]


def test_what_is_not_stored_is_not_accepted(site, port):
    site.start(limits={"object_mb": 0.2, "associations": 8})
    answers = {
        oru(RIGHT + " No effusion." * 9000): "AA",
        oru(RIGHT, header="|||AL"): "CA",
        oru(RIGHT, patient=""): "AE",
        oru(RIGHT).replace("ORU^R01", "ADT"): "AR",
        "MSH|^~\\&|RIS": "AR",
        "hello": "AE",
        oru(RIGHT).replace("^~", "&~"): "AE",
    }
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        assert [str(exchange(connection, framed(each))[1]) for each in answers] == list(answers.values())
        assert "MLLP" in str(exchange(connection, b"unframed\x1c\r"))
    assert send_hl7(port, oru("x" * 300_000)) in ("AE", None)
    assert len(site.json("reports", "list")) == 2
    site.stop()
    site.start(limits={"free_disk_mb": 10**9})
    assert [send_hl7(port, oru(NORMAL, header=header)) for header in ("", "|||AL")] == ["AR", "CE"]
    assert len(site.json("reports", "list")) == 2


def test_only_known_addresses_may_call_and_not_too_many_or_for_too_long(site, port):
    site.start(hl7={"addresses": ["127.0.0.3/32"]}, limits={"associations": 1, "idle_seconds": 1})
    assert send_hl7(port, oru(RIGHT), source="127.0.0.2") is None
    with socket.create_connection(("127.0.0.1", port), 30, ("127.0.0.3", 0)) as connection:
        assert str(exchange(connection, framed(oru(RIGHT)))[1]) == "AA"
        assert send_hl7(port, oru(NORMAL)) is None
        assert connection.recv(1) == b""
    assert until(lambda: send_hl7(port, oru(NORMAL))) == "AA"


def test_tls_needs_a_trusted_certificate(site, port):
    own, sender, stranger = (certificate(site.folder, name) for name in ("node", "ris", "stranger"))
    site.start(listen={"tls": True}, tls={"certificate": own[0], "key": own[1], "trusted": sender[0]})

    def answer(files):
        context = ssl.create_default_context(cafile=own[0])
        context.load_cert_chain(*files)
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port), 30), server_hostname="127.0.0.1") as tls:
            return exchange(tls, framed(oru(RIGHT)))

    assert send_hl7(port, oru(RIGHT)) is None
    assert answer(stranger) is None
    assert str(answer(sender)[1]) == "AA"
