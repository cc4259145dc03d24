"""OHIF and Orthanc's DICOMweb on one loopback origin, and a browser to look at them."""

import contextlib
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support import needs

SOURCE = {
    "name": "pacs",
    "qidoRoot": "/dicom-web",
    "wadoRoot": "/dicom-web",
    "qidoSupportsIncludeField": True,
    "imageRendering": "wadors",
    "thumbnailRendering": "wadors",
    "enableStudyLazyLoad": True,
    "omitQuotationForMultipartRequest": True,
    "bulkDataURI": {"enabled": True},
}
SETTINGS = {
    "routerBasename": None,
    "extensions": [],
    "modes": [],
    "customizationService": {},
    "investigationalUseDialog": {"option": "never"},
    "showWarningMessageForCrossOrigin": False,
    "defaultDataSourceName": "pacs",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "pacs",
            "configuration": SOURCE,
        }
    ],
}
# The two files that OHIF ships point at public hosts.
REPLACED = {"/app-config.js": f"window.config = {json.dumps(SETTINGS)}", "/init-service-worker.js": ""}
QUIET = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextlib.contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def ohif(orthanc):
    built = needs.file(needs.ROOT / ".cache/ohif/package/dist", "OHIF, which .ci/run fetches,")

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=built)

        def do_GET(self):
            path = self.path.split("?")[0]
            if path.startswith("/dicom-web"):
                answer = orthanc.http.get(
                    orthanc.url + self.path, headers={name: self.headers[name] for name in ("Accept", "Host")}
                )
                self.answer(answer.status_code, answer.headers.get("Content-Type", "text/plain"), answer.content)
            elif path in REPLACED:
                self.answer(200, "text/javascript", REPLACED[path].encode())
            else:
                self.path = path if Path(self.translate_path(path)).is_file() else "/index.html"
                super().do_GET()

        def answer(self, status, kind, body):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    return serving(Handler)


@contextlib.contextmanager
def browser_page():
    """It can reach nothing but loopback."""
    chromium = needs.program("chromium")
    options = [
        *QUIET,
        "--use-angle=swiftshader",
        "--enable-unsafe-swiftshader",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=options) as browser:
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(120_000)
        yield page
