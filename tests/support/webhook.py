"""A webhook that checks signatures and keeps what it is sent."""

import contextlib
import hmac
import json
from http.server import BaseHTTPRequestHandler

from tests.support.viewer import serving

SECRET = "sixteen characters or more"


@contextlib.contextmanager
def webhook():
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            signed = (
                self.headers["X-Priorcheck-Signature"]
                == f"sha256={hmac.new(SECRET.encode(), body, 'sha256').hexdigest()}"
            )
            Hook.posts.append((self.path, json.loads(body) if signed else "forged"))
            self.send_response(Hook.statuses.pop(0) if Hook.statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with serving(Hook) as url:
        Hook.posts, Hook.statuses = [], []
        Hook.target = staticmethod(lambda path, **more: {"webhook": f"{url}/{path}", "secret": SECRET, **more})
        yield Hook
