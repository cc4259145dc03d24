import re
import threading
from collections import Counter

import pytest
from pydicom.uid import CTImageStorage

from models.artifacts.marks import Kind
from models.artifacts.recurrence import NEEDED
from models.imaging.pixels import squash
from node.records.admission import reject
from node.records.status import OUTAGE
from storage import database
from tests.support.faults import line, painted
from tests.support.films import ANN, BETH, CARL, ONE_BOX, chest, film, pixels, retaken
from tests.support.hl7_messages import oru, send_hl7
from tests.support.pages import LISTS, pad, visitor, with_pages, words
from tests.support.ports import reserved_port
from tests.support.site import until


def roles(page):
    return re.findall(r"<figcaption>\s*<p><b>(.*?)</b>", page.text)


def states(site):
    return [(each["state"], each["reviewer"], each["note"]) for each in site.json("alerts", "list", "--all")]


@pytest.fixture
def misfiled(site):
    """Alert 1, on film 3: Beth's, filed under Ann."""
    with_pages(site, "ann").forward(film(ANN[0], "ANN-ID"), film(BETH[0], "BETH-ID"), film(BETH[1], "ANN-ID", on=9))
    return site


def test_a_dismissal_sends_a_new_result_and_a_second_reviewer_is_told_of_it(misfiled):
    made = misfiled.cli("reviewers", "add", "bob", "--generate").split()[-1]
    ann, bob = visitor(misfiled, "ann"), visitor(misfiled)
    hers, his = ann.get("/alerts/1"), bob.log_in("bob", made, to="/alerts/1")
    for _ in ("a double", "click"):
        assert "Alert 1 is dismissed" in words(ann.submit(hers, "/alerts/1", verdict="dismissed", note="Asked her."))
    late = bob.submit(his, "/alerts/1", verdict="confirmed", note="Ribs differ.")
    assert (late.status_code, states(misfiled)) == (409, [("dismissed", "ann", "Asked her.")])
    assert re.search("was not recorded.*Dismissed by ann .*Asked her", words(late))
    assert "Ribs differ.</textarea>" in late.text
    misfiled.settle()
    assert "replaces result 1" in words(ann.get("/queue"))

    bob.submit(late, "/alerts/1", verdict="confirmed", note="Ribs differ.")
    assert states(misfiled) == [("confirmed", "bob", "Ribs differ.")]
    reviews = [each for each in misfiled.store.trail.latest(99, "ANN-ID") if each["action"] != "viewed alert"]
    assert [(each["user"], each["action"]) for each in reviews] == [
        ("bob", "confirmed alert"),
        ("ann", "dismissed alert"),
    ]


def test_every_patient_shown_is_in_the_trail_and_none_in_an_address_or_title(misfiled):
    ann, seen, waiting = visitor(misfiled, "ann"), set(), {"/"}
    while waiting:
        seen.add(path := waiting.pop())
        page = ann.get(path)
        assert page.status_code == 200, path
        assert "-ID" not in page.url + re.search("<title>.*</title>", page.text)[0]
        if "<image" in page.text:
            shown = set(re.findall(r"\w+-ID", words(page)))
            assert {each["patient"] for each in misfiled.store.trail.latest(len(shown))} == shown, path
        waiting |= {link.replace("&amp;", "&") for link in re.findall(r'<a [^>]*href="(/[^"]*)"', page.text)} - seen
    assert {"/alerts/1", "/films/2/timeline", "/films/3/similar", "/queue", "/rate"} <= seen
    assert "33.33% 1 of the latest 3 checked films" in words(ann.get("/rate"))


def test_films_that_are_withdrawn_or_forgotten_leave_the_pages(misfiled):
    ann = visitor(misfiled, "ann")
    page = ann.get("/alerts/1")
    assert roles(page) == ["On this record", "This film", "Likely true patient"]
    misfiled.cli("forget", "BETH-ID", "--yes")
    assert "BETH-ID" not in "".join(ann.get(path).text for path in ("/alerts/1", "/films/3/similar", "/queue"))
    reject(misfiled.node.records, [misfiled.store.images.get(3).uid])
    late = ann.submit(page, "/alerts/1", verdict="confirmed")
    assert (late.status_code, "<image" in late.text, "needs no review" in words(late)) == (409, False, True)
    assert [ann.get(f"/films/3{path}").status_code for path in ("", "/timeline", "/similar")] == [200] * 3
    misfiled.cli("forget", "ANN-ID", "--yes")
    assert ann.submit(page, "/alerts/1", verdict="confirmed").status_code == 404
    gone = ("/alerts/1", "/films/1", "/films/3/timeline", "/films/x", f"/alerts/{2**70}", "/?state=odd", "/nowhere")
    assert {ann.get(path).status_code for path in gone} == {404}


def test_a_swap_is_one_page_and_one_decision(site):
    with_pages(site, "ann").forward(
        film(ANN[0], "P1"), film(BETH[0], "P2"), film(BETH[1], "P1", on=9), film(ANN[1], "P2", on=9)
    )
    ann = visitor(site, "ann")
    page = ann.get("/alerts/1")
    assert ("two films swapped" in words(page), roles(page).count("This film")) == (True, 2)
    assert "No open alerts" in words(ann.submit(page, "/alerts/1", verdict="confirmed"))
    assert [part.state for part in site.store.alerts.numbered(1)] == ["confirmed"] * 2


def test_a_mirrored_film_is_shown_as_it_is_stored_and_flipped_back(site):
    with_pages(site, "ann").forward(film(pixels(ANN[0])[:, ::-1]))
    page = visitor(site, "ann").get("/alerts/1")
    assert roles(page) == ["This film", "Flipped back"]
    assert len(set(re.findall('<image href="(.*?)"', page.text))) == 2


def test_the_timeline_follows_the_heart_and_leaves_a_misfiled_film_out_of_the_trend(site):
    with_pages(site, "ann").pacs.add(film(chest()))
    site.forward(last := film(retaken(2), on=30), film(CARL[0], on=60))
    ann, ratio = visitor(site, "ann"), f"{site.line(last)['cardiothoracic']['ratio']:.2f}"
    page = ann.find("P1")
    assert re.findall(r"<b>(\d+ \w+) 2024", page.text) == ["1 Mar", "31 Jan", "1 Jan"]
    assert re.findall(r'class="value">(.*?)<', page.text)[1:] == [ratio]
    assert re.search("Wrong patient: open.*match.*fetched as a prior", words(page))
    assert roles(ann.find(last.SOPInstanceUID)) == ["Prior", "This film", "Subtraction"]


def test_finding_a_patient_or_a_study(site):
    first = film(chest(), "P1", AccessionNumber="A-77", IssuerOfPatientID="NORTH")
    with_pages(site, "ann").forward(first, film(ANN[0], "P1", IssuerOfPatientID="SOUTH"), film(BETH[0], ""))
    ann = visitor(site, "ann")
    assert {ann.find(each).url for each in (" a-77 ", first.StudyInstanceUID)} == {ann.address + "/films/1"}
    assert re.findall("NORTH|SOUTH", words(ann.find("P1"))) == ["SOUTH", "NORTH"]
    assert ["1 film the latest" in words(ann.get(f"/films/{each}/timeline")) for each in (1, 2, 3)] == [True] * 3
    assert ["Nothing." in words(ann.find(each)) for each in ("", "%", "P", "' OR 1 --", "\0")] == [True] * 5


def test_the_lists_are_paged_and_no_page_works_harder_in_a_larger_store(misfiled, monkeypatch):
    """Work is counted in SQLite's instructions, on the threads that answer requests."""
    monkeypatch.setattr("storage.browsing.MOST_COUNTED", 70)
    monkeypatch.setattr("storage.browsing.FILMS_WATCHED", 500)
    ann, store, steps = visitor(misfiled, "ann"), misfiled.store, Counter()

    def counting(connection):
        connection.set_progress_handler(lambda: steps.update([threading.current_thread().name[:5]]), 10)
        return connection

    # Readers are opened now, so that reading the schema is not counted for a page.
    store.db._idle_readers[:] = [database.connect(store.db.path, store.key) for _ in range(30)]
    for connection in (*store.db._idle_readers, store.db.utils.conn):
        counting(connection).execute("SELECT 1 FROM images")

    def work():
        found = {}
        for path in (*LISTS, "/alerts/1", "/films/1", "/films/1/timeline", "A1500", "nobody"):
            steps.clear()
            assert (ann.get(path) if path[0] == "/" else ann.find(path)).status_code == 200
            found[path] = steps["AnyIO"]
        return found

    pad(store, 1001, 3000)
    small = work()
    for path, rows in (("/", 101), ("/queue?state=failed", 200)):
        links = []
        while path:
            page = ann.get(path.replace("&amp;", "&"))
            links += re.findall(r'href="([^"]*)" data-row', page.text)
            path = next(iter(re.findall(r'href="([^"]*)" rel="next"', page.text)), None)
        assert len(links) == len(set(links)) == rows
    pad(store, 3001, 12_000)
    assert {path: count for path, count in work().items() if not 0 < count <= 1.1 * small[path]} == {}
    assert ann.get("/pulse").text == "70+"


def test_a_reading_alert_shows_the_box_beside_the_report_until_an_addendum_settles_it(site):
    port = reserved_port()
    with_pages(site, "ann", hl7={"port": port}).forward(film(ONE_BOX, AccessionNumber="A1"))
    send_hl7(port, oru("Heart size <normal>. The lungs are clear."))
    until(lambda: site.store.alerts.numbered(1))
    ann = visitor(site, "ann")
    page = ann.get("/alerts/1")
    assert "Heart size &lt;normal&gt;. <mark>The lungs are clear" in page.text
    assert (page.text.count('class="edge"'), "unboxed" in page.text) == (1, False)
    send_hl7(port, oru("There is an opacity in both lungs.", status="C"))
    until(lambda: site.store.alerts.numbered(1)[0].state == "corrected")
    late = ann.submit(page, "/alerts/1", verdict="confirmed")
    assert (late.status_code, "opacity in both lungs" in late.text, "<mark>" in late.text) == (409, True, False)


def test_a_stations_alert_shows_other_patients_films_with_the_same_fault(site, monkeypatch):
    monkeypatch.setitem(NEEDED, Kind.COLUMN, 3)
    with_pages(site, "ann")
    for number, name in enumerate((ANN[0], BETH[0], CARL[0])):
        dead = painted(squash(pixels(name), 384), line(0.3))
        site.forward(film(dead, f"P{number}", StationName="ROOM1", PatientSex=None, PatientAge=None, ViewPosition=None))
    page = visitor(site, "ann").get("/alerts/1")
    assert roles(page) == ["From the same station", "This film", "From the same station"]
    outlines = re.findall(r'class="edge" x="(\d+)" y="0" width="(\d+)" height="1000"', page.text)
    assert [int(x) < 300 < int(x) + int(width) for x, width in outlines] == [True] * 3
    assert {each["patient"] for each in site.store.trail.latest(3)} == {"P0", "P1", "P2"}


def test_the_queue_tells_of_a_pacs_that_is_away_and_of_what_was_skipped(site):
    with_pages(site, "ann", pacs={"port": reserved_port(), "retrieve": "none"})
    site.send(film(chest(), "P1"), film(chest(), "P2", Modality="CT", SOPClassUID=CTImageStorage))
    ann = visitor(site, "ann")
    until(lambda: site.store.node_state.under(OUTAGE) and site.store.studies.counts()["skipped"])
    assert re.search("has waited.*Trying pacs.*to be sent to pacs.*Sending 1.*Skipped 1", words(ann.get("/queue")))
    assert re.search("No picture is kept.*It was skipped", words(ann.get("/films/2")))
