"""A reviewer at the pages, without a browser."""

import html
import re

from node.domain.alerts import AlertKind
from node.domain.result import Identity, Result
from node.support.http import private_session
from node.web.accounts import Accounts
from tests.support.ports import reserved_port

PASSWORD = "correct horse battery"


def with_pages(site, *names, web=None, **settings):
    """Start the node with its pages, and with an account for each name."""
    site.start(web={"port": reserved_port()} | (web or {}), **settings)
    for name in names:
        Accounts(site.store).add(name, PASSWORD)
    return site


def words(response):
    """What a page says."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", response.text)).split())


def field(response, name):
    return re.search(rf'name="{name}" value="([^"]*)"', response.text)[1]


class Visitor:
    def __init__(self, address, **options):
        self.address, self.http, self._options = address, private_session(), options
        self.http.max_redirects = 3

    def get(self, path, **options):
        return self.http.get(self.address + path, **self._options | options)

    def post(self, path, form, **options):
        return self.http.post(self.address + path, form, **self._options | options)

    def submit(self, page, path, **form):
        """Send a form from `page`, with its hidden fields."""
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))
        return self.post(path, hidden | form)

    def log_in(self, name, password=PASSWORD, to="/"):
        return self.submit(self.get("/login"), "/login", name=name, password=password, to=to)

    def find(self, sought):
        return self.submit(self.get("/password"), "/find", words=sought)

    @property
    def logged_in(self):
        return self.get("/pulse").status_code == 200


def visitor(site, name=None):
    made = Visitor(site.config.web.address)
    if name:
        assert made.log_in(name).status_code == 200
    return made


LISTS = "/", "/?kind=header", "/?state=confirmed", "/queue", "/queue?state=failed", "/rate", "/pulse"


def pad(store, first, last):
    """Rows for so many more checked films, without pixels. One in 10 has an alert; half of those are open."""
    numbers = "WITH RECURSIVE n(i) AS (SELECT ?1 UNION ALL SELECT i + 1 FROM n WHERE i < ?2)"
    result = Result(identity=Identity(verdict="no_prior")).model_dump_json(exclude_defaults=True)
    causes = f"[{AlertKind.HEADER.alert('age', age=64).model_dump_json()}]"
    for rows in (
        f"""images (id, uid, sop_class_uid, study, patient, origin, source, received_at, status, header, result)
        SELECT i, '1.' || i, '', '2.' || i, 'PAD' || (i / 4), 'audited', 'pacs', 1.7e9 + 60 * i, 'analysed',
            json_object('sop_instance_uid', '1.' || i, 'accession_number', 'A' || i), '{result}' FROM n""",
        """studies (uid, accession, patient, source, state, first_at, last_at)
        SELECT '2.' || i, 'A' || i, 'PAD' || (i / 4), 'pacs', iif(i % 10, 'done', 'failed'), 0, 1.7e9 + 60 * i
        FROM n""",
        f"""alerts (id, number, image, kind, state, causes, station, opened_at, closed_at, notified)
        SELECT i, i, i, 'header', iif(i % 20, 'confirmed', 'open'), '{causes}', 'ROOM', 1.7e9, 1.7e9, 1
        FROM n WHERE i % 10 = 0""",
    ):
        store.db.execute(f"{numbers} INSERT INTO {rows}", first, last)
