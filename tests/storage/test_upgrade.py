"""`001_first_format.reviewed.backup` is from a node of release 0.1.0 that was sent made-up films and reports.

It has open, confirmed and dismissed alerts of every kind, notes, a half-corrected swap, and a result and a message that
were still waiting. The `.jsonl` beside it is what 0.1.0 listed of its alerts and reports. Never remake either.
"""

import json
import tarfile

import pytest

from node.domain.alerts import Alert, AlertKind, reasons
from node.modelops.opening import open_records
from node.records.alerts import causes_of
from storage.errors import StoreError
from storage.locks import claim
from storage.migrations import m002_alert_codes
from storage.store import Store
from tests.storage.make_format import KEY, SAMPLES
from tests.support.made_up import Archive, shot
from tests.support.site import until

BACKUP = SAMPLES / "001_first_format.reviewed.backup"
LISTED = [json.loads(line) for line in BACKUP.with_suffix(".jsonl").read_text().splitlines()]


def unpack(site):
    site.config.key_path.write_text(KEY)
    with tarfile.open(BACKUP) as archive:
        archive.extractall(site.config.data_dir, filter="data")


@pytest.fixture(params=["store", "backup"])
def upgraded(request, site):
    if request.param == "store":
        unpack(site)
    else:
        site.config.key_path.write_text(KEY)
        site.cli("restore", BACKUP)
    return site


def within(now, then):
    """`now`, cut down to the fields that `then` has."""
    if isinstance(then, list):
        return [within(*pair) for pair in zip(now, then, strict=True)]
    return {name: within(now[name], then[name]) if name == "films" else now[name] for name in then}


def assert_listed_as_before(site):
    now = site.json("alerts", "list", "--all") + site.json("reports", "list")
    # 0.1.0 listed the half-corrected swap as corrected, although one of its films was still to be reviewed.
    swap = next(place for place, line in enumerate(LISTED) if line["state"] == "corrected")
    assert (now.pop(swap)["state"], within(now, then := LISTED[:swap] + LISTED[swap + 1 :])) == ("open", then)


def test_alerts_notes_and_reports_read_as_they_did(upgraded):
    assert_listed_as_before(upgraded)
    with Store(upgraded.config.data_dir, upgraded.config.key_path) as store:
        assert "text" not in {alert.code for alert in causes_of(*store.alerts.in_state(None))}
        films = open_records(upgraded.config, store)[0].films
        assert all(films.load(image).analysis.pixels.shape == (128, 128) for image in store.images.ids())
        assert (
            len(films.identity_index().latest(100))
            == len(films.retrieval_index().latest(100))
            == len(store.images.ids())
        )


def test_only_what_was_waiting_is_sent_even_when_all_is_checked_again(upgraded, hook):
    site = upgraded.start(picture="never", pacs={"retrieve": "none"}, notify={"desk": hook.target("desk")})
    site.cli("retry")
    until(lambda: not site.store.outbox.backlog())
    site.settle()
    with site.node.records.changing():
        for image in site.store.images.ids():
            site.store.rechecks.add(image, forced=True)
    until(lambda: site.store.reports.next_pending() is None and not site.store.alerts.next_to_notify())
    site.settle()
    site.stop()
    assert [each.PatientID for each in site.pacs.instances.values()] == ["WAITING"]
    assert [post["number"] for _, post in hook.posts] == [max(line.get("number", 0) for line in LISTED)]
    assert_listed_as_before(site)


def test_a_dismissal_from_before_the_upgrade_outlasts_a_birthday(upgraded):
    with Store(upgraded.config.data_dir, upgraded.config.key_path) as store:
        archive = Archive(open_records(upgraded.config, store)[0])
        archive.add(shot("d", 1, "AGE", 400, seen={"age": 70}, PatientAge="031Y"))
        assert archive.outcomes() == ["match"]


def test_a_store_is_not_upgraded_under_a_running_node(site):
    unpack(site)
    serving = claim(site.config.data_dir)
    with pytest.raises(StoreError, match="an older priorcheck is running"):
        site.cli("status")
    serving.release()
    assert site.json("status")[0]["alerts"] == {
        "open": 9,
        "confirmed": 1,
        "dismissed": 4,
        "withdrawn": 0,
        "corrected": 0,
    }


VALUES = {
    **dict.fromkeys(("sex", "reported"), "F"),
    **dict.fromkeys(("age", "count", "total"), "12"),
    **dict.fromkeys(("other_side", "above", "below", "side"), "left"),
    **{"view": "AP", "seen": "PA", "lungs": "both lungs", "edges": "apex and side", "ratio": "0.61", "label": "mass"},
    **{"source": "station A, (B). 1", "mark": "a dark blot at column 3, row 4", "part": "detector and its cover"},
    **{"finding": "a mass in the left upper zone", "change": "no longer seen", "since": "2024-01-01"},
}


@pytest.mark.parametrize("kind", list(AlertKind)[:6])
def test_every_sentence_of_the_first_format_gets_its_code_back(kind):
    quotes = ('No "mass". The end.', "Two.") if kind == AlertKind.READING else ()
    alerts = [Alert(kind=kind, code=code, values=VALUES, quotes=quotes) for code in kind.row.wording]
    text = " ".join(
        m002_alert_codes.SENTENCES[each.code].format_map(VALUES) + "".join(f' "{quote}"' for quote in quotes)
        for each in alerts
    )
    converted = [Alert(**each) for each in m002_alert_codes._coded(kind, text)]
    assert ([each.code for each in converted], reasons(converted)) == (list(kind.row.wording), reasons(alerts))
