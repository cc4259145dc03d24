import email

from aiosmtpd.controller import Controller

from node.pipeline.notify import resume_quiet_stations
from node.support.http import private_session
from tests.support.films import ANN, BETH, CARL, film
from tests.support.ports import reserved_port
from tests.support.site import until


def delivered(site):
    until(lambda: not site.store.outbox.backlog())


def test_an_alert_is_posted_at_once_signed_and_without_the_patient(site, hook):
    site.start(
        quiet_seconds=3600, link="https://viewer.example/alerts/{number}", notify={"admin": hook.target("admin")}
    )
    site.send(film(ANN[0]), film(BETH[0], on=9, StationName="ER1"))
    ((_, message),) = until(lambda: hook.posts)
    assert set(message) == {"id", "event", "time", "message", "number", "station", "link"}
    assert (message["number"], message["station"], message["link"]) == (1, "ER1", "https://viewer.example/alerts/1")
    site.store.db.execute("UPDATE studies SET last_at = 0")


def test_a_post_is_tried_again_under_the_same_id_and_follows_no_redirect(site, hook):
    hook.statuses += [500, 307]
    site.start(notify={"admin": hook.target("admin")}).forward(film(CARL[0]))
    delivered(site)
    assert hook.posts == [hook.posts[0]] * 3


def test_the_radiographer_hears_of_their_own_station_only(site, hook):
    room = hook.target("room", role="radiographer", stations=["er*"], patient_details=True)
    site.start(notify={"room": room}).forward(
        film(CARL[0], "A", StationName="ICU"), film(CARL[1], "B", StationName="ER1")
    )
    delivered(site)
    ((_, message),) = hook.posts
    assert (message["patient_id"], message["message"]) == (
        "B",
        "Check the patient's wristband against the worklist. Do not expose again.",
    )


def test_a_burst_pauses_its_station_and_the_administrator_hears_once(site, hook):
    site.start(burst={"alerts": 2}, notify={"admin": hook.target("admin")})
    site.forward(
        *(film(name, name, StationName="ER1") for name in CARL),
        film(BETH[0], "B", ViewPosition="AP", StationName="ICU"),
    )
    delivered(site)
    assert [(message["event"], message["station"]) for _, message in hook.posts] == [
        *[("alert", "ER1")] * 2,
        ("burst", "ER1"),
        ("alert", "ICU"),
    ]
    assert (site.json("status")[0]["paused_stations"], len(site.json("alerts", "list"))) == (["ER1"], 5)
    resume_quiet_stations(site.config, site.store, site.store.node_state.get("paused:ER1") + 7200)
    assert site.json("status")[0]["paused_stations"] == []


def test_silent_mode_tells_nobody(site, hook):
    site.start(silent=True, notify={"admin": hook.target("admin")}).forward(film(CARL[0]))
    assert (len(site.json("alerts", "list")), site.store.outbox.backlog()) == (1, [])


def test_an_alert_goes_by_mail_and_a_stations_name_stays_text(site):
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(envelope)
            return "250 OK"

    server = Controller(mailbox := Mailbox(), hostname="127.0.0.1", port=reserved_port())
    server.start()
    site.callback(server.stop)
    smtp = {"host": "127.0.0.1", "port": server.port, "sender": "node@example.org", "starttls": False}
    site.start(smtp=smtp, notify={"admin": {"email": ["admin@example.org"]}})
    site.forward(film(CARL[0], "SECRET-ID", StationName="X\r\nBcc: a@b.c"))
    (envelope,) = until(lambda: mailbox)
    mail = email.message_from_bytes(envelope.content)
    assert (envelope.rcpt_tos, mail["Subject"], mail["Bcc"]) == (["admin@example.org"], "priorcheck alert 1", None)
    assert "Station: X Bcc: a@b.c" in mail.get_payload()
    assert b"SECRET-ID" not in envelope.content


def test_doctor_sends_a_test_message_only_when_asked(site, hook):
    site.configure(notify={"admin": hook.target("admin")})
    site.cli("doctor")
    assert hook.posts == []
    site.cli("doctor", "--send-tests")
    assert [message["event"] for _, message in hook.posts] == ["test"]


def test_health_and_metrics(site):
    site.start(web={"port": reserved_port()}).forward(film(ANN[0], "SECRET-ID"), film(BETH[0], "SECRET-ID", on=9))
    health, ready, metrics = (
        private_session().get(f"http://127.0.0.1:{site.config.web.port}/{page}")
        for page in ("healthz", "readyz", "metrics")
    )
    assert (health.status_code, ready.status_code) == (200, 200)
    for line in (
        "alert_rate 0.5",
        'studies{state="done"} 2.0',
        "latency_seconds_count 2.0",
        "queue_age_seconds 0.0",
        "score_drift gauge",
    ):
        assert f"priorcheck_{line}" in metrics.text
    assert "SECRET-ID" not in metrics.text


def test_a_node_that_would_refuse_images_is_not_ready(site):
    site.start(web={"port": reserved_port()}, limits={"free_disk_mb": 1e12})
    ready = private_session().get(f"http://127.0.0.1:{site.config.web.port}/readyz")
    assert (ready.status_code, ready.text) == (503, "the disk is nearly full\n")
