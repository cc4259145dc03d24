"""A reviewer at the pages, without a browser."""

import html
import re

from node.demo.play import free_port
from node.http import private_session
from node.web.accounts import Accounts

PASSWORD = "correct horse battery"


def with_pages(site, *names, web=None, **settings):
    """Start the node with its pages, and with an account for each name."""
    site.start(web={"port": free_port()} | (web or {}), **settings)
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
