import logging

import pytest
from fastapi import Request

from node.config.settings import Web
from node.support.errors import ConfigError
from node.web import alerts, films, login, overview
from node.web.access import caller_of
from tests.support.films import chest, film
from tests.support.pages import PASSWORD, Visitor, field, visitor, with_pages, words
from tests.support.peers import certificate
from tests.support.ports import reserved_port

URL, NAME = "https://review.example.org", "review.example.org"
PROXIED = {"host": NAME, "x-forwarded-proto": "https"}


@pytest.mark.parametrize(
    ("scheme", "peer", "headers", "origin"),
    [
        ("http", "127.0.0.1", {"host": "localhost:8112"}, "http://localhost:8112"),
        ("http", "::1", {"host": "[::1]:9000"}, "http://[::1]:9000"),
        ("http", "127.0.0.1", {"host": "localhost.example.org:8112"}, None),
        ("http", "127.0.0.1", {}, None),
        ("http", "127.0.0.1", {"host": NAME}, None),
        ("http", "127.0.0.1", PROXIED, URL),
        ("http", "127.0.0.1", PROXIED | {"x-forwarded-proto": "http"}, None),
        ("http", "127.0.0.1", {"host": "127.0.0.1:8112", "x-forwarded-for": "192.0.2.9"}, None),
        ("http", "192.0.2.1", PROXIED, URL),
        ("http", "192.0.2.9", PROXIED, None),
        ("http", "192.0.2.9", {"host": "localhost:8112"}, None),
        ("https", "192.0.2.9", {"host": "Review.example.org:443"}, URL),
        ("https", "192.0.2.9", {"host": "other.example.org"}, None),
    ],
)
def test_the_pages_cross_no_network_in_the_clear_and_answer_only_to_their_name(scheme, peer, headers, origin):
    written = [(name.encode(), value.encode()) for name, value in headers.items()]
    request = Request({"type": "http", "scheme": scheme, "client": (peer, 1), "headers": written})
    caller = caller_of(request, Web(url=URL + "/", proxies=["192.0.2.1"]))
    assert (caller and caller.origin) == origin


def test_every_page_needs_a_login_and_every_form_its_seal(site):
    with_pages(site, "ann").forward(film(chest()))
    stranger, ann = visitor(site), visitor(site, "ann")
    routes = [route for module in (alerts, films, login, overview) for route in module.router.routes]
    paths = {(method, route.path.format(number=1)) for route in routes for method in route.methods}
    form, csrf_token = (
        {"verdict": "confirmed", "version": "0", "words": "P1"},
        field(stranger.get("/login"), "csrf_token"),
    )
    assert len(paths) > 12
    for method, path in paths - {("GET", "/login"), ("GET", "/pulse"), ("POST", "/login")}:
        answer = stranger.get(path) if method == "GET" else stranger.post(path, form | {"csrf_token": csrf_token})
        assert answer.url.startswith(stranger.address + "/login"), path
        if method == "POST":
            assert [ann.post(path, form | {"csrf_token": each}).status_code for each in ("", csrf_token, "é")] == [
                403
            ] * 3, path
    assert (stranger.logged_in, ann.logged_in) == (False, True)


def test_the_login(site, caplog):
    caplog.set_level(logging.INFO, "priorcheck")
    ann = visitor(with_pages(site, "ann"))
    form = {"name": "ann", "password": PASSWORD, "csrf_token": field(ann.get("/login"), "csrf_token")}
    before = ann.http.cookies.values()
    assert ann.post("/login", form | {"csrf_token": ""}).status_code == 403
    assert ann.post("/login", form, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    assert ann.post("/login", form | {"name": "x" * 40_000}).status_code == 413
    assert words(ann.log_in("ann", "wrong")) == words(ann.log_in(PASSWORD, "wrong"))
    assert not ann.logged_in

    answer = ann.log_in("Ann", to="//example.org/")
    assert (answer.url, ann.http.cookies.values() == before) == (ann.address + "/", False)
    assert {"HttpOnly", "SameSite=lax"} <= set(answer.history[0].headers["Set-Cookie"].split("; "))
    assert answer.headers["Cache-Control"] == "no-store"
    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
    assert ann.get("/", headers={"Host": "example.org"}).status_code == 403

    cookies = ann.http.cookies.copy()
    ann.submit(answer, "/logout")
    assert visitor(site).get("/pulse", cookies=cookies).status_code == 401
    trail = [(each["user"], each["action"]) for each in reversed(site.store.trail.latest(99))]
    assert trail == [("ann", each) for each in ("gave a wrong password", "logged in", "listed alerts", "logged out")]
    assert [record.fields for record in caplog.records if record.msg == "login refused"] == [{"address": "127.0.0.1"}]
    assert [ann.log_in("ann", "wrong").status_code for _ in range(6)] == [403] * 5 + [429]


def test_a_new_password_or_a_removal_ends_the_reviewers_sessions(site):
    with_pages(site, "ann", "bob")
    here, there, bob = (visitor(site, name) for name in ("ann", "ann", "bob"))
    page, new = here.get("/password"), "a much better password"
    assert here.submit(page, "/password", old="wrong", new=new, again=new).status_code == 403
    assert "differ" in words(here.submit(page, "/password", old=PASSWORD, new=new, again=new + "!"))
    assert "is changed" in words(here.submit(page, "/password", old=PASSWORD, new=new, again=new))
    assert [each.logged_in for each in (here, there, bob)] == [True, False, True]
    site.cli("reviewers", "remove", "bob")
    site.cli("reviewers", "password", "ann", "--generate")
    assert [each.logged_in for each in (here, bob)] == [False, False]


def test_https_serves_the_pages_while_health_stays_plain(site, tmp_path):
    (pem, key), port = certificate(tmp_path, "web"), reserved_port()
    web = {"certificate": pem, "key": key, "tls_port": port, "url": f"https://127.0.0.1:{port}"}
    ann = Visitor(with_pages(site, "ann", web=web).config.web.address, verify=pem)
    assert "No open alerts" in words(ann.log_in("ann"))
    assert [(cookie.name[:7], cookie.secure) for cookie in ann.http.cookies] == [("__Host-", True)]
    plain = Visitor(f"http://127.0.0.1:{site.config.web.port}", headers={"Host": "node:8112"})
    assert [plain.get(path).status_code for path in ("/healthz", "/metrics", "/login")] == [200, 200, 403]
    assert site.config.alert_link == f"https://127.0.0.1:{port}/alerts/{{number}}"
    site.stop()
    with pytest.raises(ConfigError, match="its own key"):
        site.start(web={"key": certificate(tmp_path, "other")[1]})


def test_the_pages_can_be_turned_off(site):
    with_pages(site, web={"pages": False})
    plain = Visitor(f"http://127.0.0.1:{site.config.web.port}")
    assert [plain.get(path).status_code for path in ("/healthz", "/login")] == [200, 404]
    assert site.config.alert_link is None
