"""Real peers: Orthanc and DCMTK's dcmqrscp, each on ports of its own, and certificates for them."""

import contextlib
import ipaddress
import json
import socket
import subprocess
from datetime import UTC, datetime, timedelta
from io import BytesIO

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from pydicom import dcmread

from node.dicom.files.values import encode
from node.support.http import private_session
from tests.support import needs
from tests.support.ports import reserved_port
from tests.support.site import until

FORWARD_EVERYTHING = """
function OnStoredInstance(instance, tags, metadata, origin)
  if origin['RequestOrigin'] == 'DicomProtocol' then
    RestApiPost('/modalities/node/store', '{"Resources":["' .. instance .. '"],"Synchronous":false}')
  end
end
"""


def listening(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


@contextlib.contextmanager
def running(command, folder, port):
    with (folder / "peer.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        until(lambda: listening(port) or process.poll() is not None)
        assert process.poll() is None, (folder / "peer.log").read_text()
        yield
    finally:
        process.kill()
        process.wait()


class Orthanc:
    """It forwards all that it is sent by DICOM to the node, our own results too, as a careless rule would."""

    def __init__(self, folder):
        self.folder, self.port, self.web_port = folder / "orthanc", reserved_port(), reserved_port()
        self.url, self.node_port, self.http = f"http://127.0.0.1:{self.web_port}", None, private_session()

    def run(self, node=None, **settings):
        plugin = needs.file("/usr/share/orthanc/plugins/libOrthancDicomWeb.so", "Orthanc's DICOMweb plug-in")
        self.folder.mkdir()
        (self.folder / "forward.lua").write_text(FORWARD_EVERYTHING)
        modalities = {
            "node": {"AET": "PRIORCHECK", "Host": "127.0.0.1", "Port": self.node_port, **(node or {})},
            "room": ["ROOM", "127.0.0.1", 1],
        }
        defaults = {
            "StorageDirectory": "db",
            "Plugins": [str(plugin)],
            "LuaScripts": ["forward.lua"],
            "HttpPort": self.web_port,
            "RemoteAccessAllowed": False,
            "AuthenticationEnabled": False,
            "DicomAet": "PACS",
            "DicomPort": self.port,
            "DicomAlwaysAllowEcho": False,
            "DicomAlwaysAllowStore": False,
            "DicomCheckModalityHost": True,
            "DicomModalities": modalities,
            "DefaultEncoding": "Utf8",
            "DicomWeb": {"Enable": True, "Root": "/dicom-web/"},
        }
        (self.folder / "orthanc.json").write_text(json.dumps(defaults | settings))
        return running([needs.program("Orthanc"), "orthanc.json"], self.folder, self.web_port)

    def add(self, dataset):
        """Into the archive, without being forwarded."""
        answer = self.http.post(f"{self.url}/instances", encode(dataset))
        answer.raise_for_status()
        return answer.json()

    def push(self, dataset):
        self.http.post(f"{self.url}/modalities/node/store", json=[self.add(dataset)["ID"]]).raise_for_status()

    def results(self, study):
        query = {"Level": "Instance", "Query": {"StudyInstanceUID": study, "Modality": "SR"}}
        found = self.http.post(f"{self.url}/tools/find", json=query).json()
        reports = [dcmread(BytesIO(self.http.get(f"{self.url}/instances/{each}/file").content)) for each in found]
        return sorted(reports, key=lambda report: report.SeriesNumber)


class Dcmqrscp:
    def __init__(self, folder):
        self.folder, self.port, self.node_port = folder / "dcmqrscp", reserved_port(), None

    def run(self, *options):
        (self.folder / "db").mkdir(parents=True)
        (self.folder / "config").write_text(
            f"NetworkTCPPort = {self.port}\nMaxPDUSize = 16384\nMaxAssociations = 16\n"
            f"HostTable BEGIN\nnode = (PRIORCHECK, localhost, {self.node_port})\n"
            "room = (ROOM, localhost, 1)\nHostTable END\n"
            "VendorTable BEGIN\nVendorTable END\n"
            f"AETable BEGIN\nPACS {self.folder / 'db'} RW (200, 1024mb) node room\nAETable END\n"
        )
        return running([needs.program("dcmqrscp"), "-c", "config", *options], self.folder, self.port)

    def results(self, study):
        held = [dcmread(path) for path in (self.folder / "db").glob("*.dcm")]
        return [each for each in held if (each.Modality, each.StudyInstanceUID) == ("SR", study)]


def storescu(port, path, *options, called="PACS", calling="ROOM"):
    command = [needs.program("storescu"), "-R", *options, "-aet", calling, "-aec", called, "127.0.0.1", str(port), path]
    subprocess.run(command, check=True, capture_output=True)


def certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, and its key."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signed = (
        x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
        )
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, paths = serialization.Encoding.PEM, (folder / f"{name}.crt", folder / f"{name}.key")
    paths[0].write_bytes(signed.public_bytes(pem))
    paths[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return tuple(map(str, paths))
