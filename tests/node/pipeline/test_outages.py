import socket

import pytest

from tests.support.films import chest, film, retaken
from tests.support.pacs import ScriptedPacs
from tests.support.reports import verdicts
from tests.support.site import until


def test_an_outage_fails_no_study_and_ends_in_one_result(site):
    site.pacs.add(film(chest()))
    site.pacs.stop()
    site.start().send(subject := film(retaken(1), on=9))
    until(lambda: site.json("status")[0]["outages"].get("pacs (priors)", {}).get("attempts", 0) >= 2)
    until(lambda: site.study(subject).state == "waiting for priors")
    assert "cannot be reached" in site.json("studies")[0]["reason"]

    site.stop()
    site.start()
    site.pacs.start()
    site.cli("retry")
    site.settle()
    assert [verdicts(report) for report in site.results(subject)] == [["match"]]
    assert site.json("status")[0]["outages"] == {}


@pytest.mark.parametrize(
    ("answers", "tries"), [([0xA700, 0xC000], 3), (["abort"], 2), ([0xB000], 1)], ids=["refusals", "abort", "warning"]
)
def test_the_same_result_is_sent_until_the_pacs_says_that_it_has_it(site, answers, tries):
    site.pacs.store_answers = list(answers)
    site.start().forward(image := film(chest()))
    (report,) = site.results(image)
    assert site.pacs.offered == [report.SOPInstanceUID] * tries


def test_a_refused_result_does_not_block_the_next(site):
    site.pacs.store_answers = [0xA900]
    site.start().send(first := film(chest(), "A"))
    until(lambda: site.store.outbox.backlog() and site.store.outbox.backlog()[0]["error"])
    site.store.db.execute("UPDATE outbox SET due_at = ? WHERE id = 1", float("inf"))
    site.send(second := film(retaken(1), "B"))
    until(lambda: site.results(second))
    site.cli("retry", first.StudyInstanceUID)
    site.settle()
    assert len(site.results(first)) == 1


def test_a_pacs_that_never_answers_shows_in_status_and_other_work_goes_on(site):
    with socket.create_server(("127.0.0.1", 0)) as mute, ScriptedPacs() as second:
        other = {"host": "127.0.0.1", "port": second.port, "ae_title": "SECOND"}
        site.start(pacs={"port": mute.getsockname()[1], "timeout": 1}, peers={"second": other})
        site.send(stuck := film(chest(), "A"))
        site.send(free := film(retaken(1), "B"), calling="SECOND")
        until(lambda: second.results(free.StudyInstanceUID) and "did not answer" in site.cli("status"))
        assert until(lambda: site.line(stuck)["identity"])["verdict"] == "inconclusive"
        assert second.results(stuck.StudyInstanceUID) == []


def test_rules_say_what_is_analysed_and_where_results_go(site):
    with ScriptedPacs() as second:
        site.start(
            peers={
                "second": {"host": "127.0.0.1", "port": second.port, "ae_title": "SECOND"},
                "room": {"host": "127.0.0.1", "ae_title": "ROOM1"},
            },
            rules=[
                {"tags": {"StationName": "research*"}, "analyse": False},
                {"caller": "ROOM?", "send_to": ["pacs", "second"]},
                {"tags": {"StudyDescription": "trial"}, "send_to": []},
            ],
        )
        images = [
            film(chest(), "A", StationName="RESEARCH2"),
            film(chest(), "B"),
            film(retaken(1), "C", StudyDescription="Trial"),
            film(retaken(2), "D"),
        ]
        for image, caller in zip(images, ("ROOM1", "ROOM1", "PACS", "PACS"), strict=True):
            site.send(image, calling=caller)
        site.settle()
        assert [(len(site.results(each)), len(second.results(each.StudyInstanceUID))) for each in images] == [
            (0, 0),
            (1, 1),
            (0, 0),
            (1, 0),
        ]
        assert site.study(images[0]).reason == "rule 1 says not to analyse it"
