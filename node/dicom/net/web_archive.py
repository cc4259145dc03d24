"""A PACS that speaks DICOMweb: QIDO-RS, WADO-RS and STOW-RS."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus

import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset
from pynetdicom.dsutils import encode

from node.config.settings import PACS, Config
from node.dicom.files.values import items, text
from node.dicom.net.archive import Inbox, Instance, Level
from node.support.errors import PeerError, PeerUnavailable
from node.support.http import private_session

# It logs addresses, and a query's address holds the patient ID.
logging.getLogger("dicomweb_client").propagate = False
logging.getLogger("dicomweb_client").addHandler(logging.NullHandler())


class WebArchive:
    def __init__(self, config: Config, name: str, inbox: Inbox | None = None) -> None:
        self._peer, self._inbox = config.all_peers[name], inbox
        self._who = f"the DICOMweb service of {'the PACS' if name == PACS else name}"
        self._session = private_session()
        if self._peer.tls and config.tls:
            self._session.verify = str(config.tls.trusted)
            self._session.cert = str(config.tls.certificate), str(config.tls.key)
        root = str(self._peer.url).rstrip("/")
        self._client = DICOMwebClient(root, self._session, timeout=self._peer.timeout, permissive_uid=True)
        self._client.set_http_retry_params(retry=False)

    def echo(self) -> None:
        with self._request("query"):
            self._client.search_for_studies(limit=1)

    def find(self, level: Level, **keys: str) -> list[Dataset]:
        study = keys.pop("StudyInstanceUID") if level != "STUDY" else ""
        series = keys.pop("SeriesInstanceUID") if level == "IMAGE" else ""
        fields, filters = list(keys), {keyword: wanted for keyword, wanted in keys.items() if wanted}
        with self._request("query"):
            try:
                if level == "STUDY":
                    found = self._client.search_for_studies(fields=fields, search_filters=filters, get_remaining=True)
                elif level == "SERIES":
                    found = self._client.search_for_series(study, fields=fields, search_filters=filters)
                else:
                    found = self._client.search_for_instances(study, series, fields=fields, search_filters=filters)
            except requests.HTTPError as error:
                if level == "STUDY" or error.response.status_code != HTTPStatus.NOT_FOUND:
                    raise
                return []
            return [Dataset.from_json(answer) for answer in found]

    def retrieve(self, instance: Instance) -> None:
        assert self._inbox is not None
        with self._request("retrieval"):
            dataset = self._client.retrieve_instance(instance.study, instance.series, instance.uid)
            syntax = dataset.file_meta.TransferSyntaxUID
            content = encode(dataset, syntax.is_implicit_VR, syntax.is_little_endian, syntax.is_deflated)
        arrival = self._inbox.new_arrival(text(dataset, "SOPClassUID"), instance.uid, syntax)
        arrival.write(content or b"")
        self._inbox.take(arrival)

    def store(self, dataset: Dataset, offer: Callable[[], bool] = lambda: True) -> None:
        if not offer():
            return
        with self._request("result"):
            answer = self._client.store_instances([dataset])
        # A server can answer 200 and store nothing.
        stored = {text(item, "ReferencedSOPInstanceUID") for item in items(answer, "ReferencedSOPSequence")}
        if dataset.SOPInstanceUID not in stored:
            raise PeerError(f"{self._who} answered, but did not list the result as stored.")

    def close(self) -> None:
        self._session.close()

    @contextmanager
    def _request(self, what: str) -> Iterator[None]:
        """The library's errors quote the address, so they are put in other words."""
        if token_file := self._peer.token_file:
            try:
                self._session.headers["Authorization"] = f"Bearer {token_file.read_text('utf-8-sig').strip()}"
            except (OSError, UnicodeError):
                raise PeerUnavailable(f"the token file {token_file} cannot be read.") from None
        try:
            yield
        except requests.HTTPError as error:
            code = error.response.status_code
            kind = PeerUnavailable if code in (401, 408, 429, 502, 503, 504) else PeerError
            advice = "\nCheck `token_file`." if code in (401, 403) else "\nCheck `url`." if code == 404 else ""
            raise kind(f"{self._who} refused a {what} with HTTP status {code}.{advice}") from None
        except requests.RequestException as error:
            raise PeerUnavailable(
                f"{self._who} cannot be reached ({type(error).__name__}).\nCheck `url`, and that it is running."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError, EOFError):
            raise PeerError(f"{self._who} gave an answer to a {what} that is not DICOMweb.\nCheck `url`.") from None
