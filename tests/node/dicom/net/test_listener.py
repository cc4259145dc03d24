import contextlib
import socket
import ssl
import struct
import threading

import numpy as np
import psutil
import pytest
from pydicom import uid
from pynetdicom import build_context
from pynetdicom.sop_class import Verification

from node.dicom.files.reader import read_dataset
from node.dicom.files.values import encode
from node.dicom.net import wire
from node.support.errors import ConfigError
from tests.support.films import chest, film
from tests.support.peers import certificate
from tests.support.reports import other_object
from tests.support.site import Site, associate, store_to, until

OUT_OF_RESOURCES = 0xA700


def echoes(port, **options):
    association = associate(port, [build_context(Verification)], **options)
    answered = association.is_established and association.send_c_echo().Status == 0
    association.release()
    return answered


def closed_by_the_node(connection):
    connection.settimeout(30)
    with contextlib.suppress(ConnectionError):
        while connection.recv(4096):
            pass
    return True


def test_only_a_known_title_from_a_known_address_gets_in(site):
    site.start(peers={"room": {"ae_title": "ROOM", "host": "127.0.0.2", "addresses": ["127.0.1.0/24"]}})
    assert echoes(site.port)
    assert echoes(site.port, calling="ROOM", bind_address=("127.0.0.2", 0))
    assert echoes(site.port, calling="ROOM", bind_address=("127.0.1.9", 0))
    for stranger in ({"calling": "ROOM"}, {"bind_address": ("127.0.0.2", 0)}, {"called": "OTHER"}, {"calling": "WHO"}):
        assert associate(site.port, [build_context(Verification)], **stranger).is_rejected
    assert "'WHO' at 127.0.0.1 is not a known peer" in site.cli("status")


def test_it_listens_on_loopback_unless_told_otherwise(site):
    site.start()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", site.port))


def test_any_class_and_syntax_is_taken_and_skipped(site):
    like = film(chest())
    objects = [other_object(kind, like) for kind in (uid.CTImageStorage, uid.EncapsulatedPDFStorage, "1.2.3.4.5.6")]
    objects[0].file_meta.TransferSyntaxUID = uid.MPEG4HP41
    site.start().send(*objects)
    site.settle()
    assert [line["status"] for line in site.json("show", like.StudyInstanceUID)] == ["skipped"] * 3
    assert site.study(like).state == "skipped"
    until(lambda: not site.store.spool.names())


def test_an_acknowledged_object_is_in_the_spool_as_it_was_sent(site):
    sent = film(chest(), PatientName="Müller^Jörg")
    sent.compress(uid.JPEG2000Lossless)
    site.pacs.stop()
    site.start().send(sent)
    (image,) = site.store.images.with_uid(sent.SOPInstanceUID)
    kept = read_dataset(site.store.spool.read(image.spooled))
    assert (kept, kept.file_meta.TransferSyntaxUID) == (read_dataset(encode(sent)), uid.JPEG2000Lossless)


def test_a_uid_that_is_a_path_writes_nothing_outside_the_data_folder(site, tmp_path):
    site.start()
    before = set(tmp_path.parent.glob("*")) | set(tmp_path.glob("*"))
    site.send(film(chest(), SOPInstanceUID="../../x", StudyInstanceUID="../../y"))
    site.settle()
    assert set(tmp_path.parent.glob("*")) | set(tmp_path.glob("*")) == before
    assert not list(tmp_path.rglob("x"))


@pytest.mark.parametrize(
    ("limits", "why"), [({"object_mb": 0.1}, "over the limit of 0.1 MB"), ({"free_disk_mb": 1e12}, "the disk has less")]
)
def test_what_cannot_be_kept_is_refused_so_that_the_sender_keeps_it(site, limits, why):
    site.start(limits=limits)
    assert store_to(site.port, film(chest())) == [OUT_OF_RESOURCES]
    assert (site.json("studies"), site.store.spool.names()) == ([], set())
    assert why in site.json("status")[0]["last_refused"]["reason"]


def test_one_association_too_many_is_told_to_come_back(site):
    site.start(limits={"associations": 2})
    associations = [associate(site.port, [build_context(Verification)]) for _ in range(3)]
    assert [each.is_established for each in associations] == [True, True, False]
    assert associations[2].acceptor.primitive.result_str == "Rejected Transient"
    for association in associations:
        association.release()


def test_an_idle_association_is_closed(site):
    site.start(limits={"idle_seconds": 0.5})
    association = associate(site.port, [build_context(Verification)])
    assert association.is_established
    until(lambda: association.is_aborted)


def test_a_sender_that_dies_in_the_middle_leaves_nothing_behind(site):
    site.start()
    large = film(np.zeros((2000, 2000), np.uint16))
    association = associate(site.port, [build_context(large.SOPClassUID, large.file_meta.TransferSyntaxUID)])
    send, sent = association.dul.socket.send, []

    def die_after_three(content):
        sent.append(send(content))
        if len(sent) == 3:
            until(site.store.spool.names)
            wire.cut(association)

    association.dul.socket.send = die_after_three
    assert "Status" not in association.send_c_store(large)
    until(lambda: not site.store.spool.names())
    assert site.json("studies") == []


def test_a_pdu_that_claims_four_gigabytes_is_cut_off(site):
    site.start()
    with socket.create_connection(("127.0.0.1", site.port)) as connection:
        connection.sendall(struct.pack(">BBL", 1, 0, 0xFFFFFFF0))
        assert closed_by_the_node(connection)
    assert echoes(site.port)


def test_callers_that_stall_in_their_request_do_not_shut_a_real_one_out(site):
    site.start(limits={"associations": 1})
    with contextlib.ExitStack() as stalled:
        for _ in range(wire.MOST_GREETINGS + 20):
            stalled.enter_context(socket.create_connection(("127.0.0.1", site.port))).sendall(b"\x01")
        assert echoes(site.port)


def open_files():
    """But for the database's, of which there are as many as threads have ever read it at once."""
    return psutil.Process().num_fds() - sum("store.db" in each.path for each in psutil.Process().open_files())


def test_port_checks_leave_no_threads_files_or_log_lines(site, caplog):
    site.start()
    threads, files = threading.active_count(), open_files()
    with caplog.at_level("INFO"):
        for _ in range(2000):
            socket.create_connection(("127.0.0.1", site.port)).close()
        assert echoes(site.port)
        until(lambda: threading.active_count() <= threads and open_files() <= files)
    assert not [record for record in caplog.records if record.name == "priorcheck"]


def test_tls_needs_a_trusted_client_and_is_not_held_up_by_silent_ones(site, tmp_path):
    ours, theirs, strangers = (certificate(tmp_path, name) for name in ("node", "pacs", "stranger"))
    site.start(tls={"certificate": ours[0], "key": ours[1], "trusted": theirs[0]}, listen={"tls": True})

    def client(*identity):
        context = ssl.create_default_context(cafile=ours[0])
        if identity:
            context.load_cert_chain(*identity)
        return {"tls_args": (context, "127.0.0.1")}

    with contextlib.ExitStack() as silent:
        for _ in range(wire.MOST_GREETINGS + 20):
            last = silent.enter_context(socket.create_connection(("127.0.0.1", site.port)))
        assert echoes(site.port, **client(*theirs))
        last.setblocking(False)
        with pytest.raises(BlockingIOError):
            last.recv(1)  # still open, so the echo did not wait for it to time out
    assert not any(echoes(site.port, **options) for options in (client(*strangers), client(), {}))


def test_a_port_that_is_taken_is_named(site, tmp_path, networks):
    (tmp_path / "second").mkdir()
    site.start()
    with (
        Site(tmp_path / "second", site.pacs, networks) as second,
        pytest.raises(ConfigError, match=f"cannot listen on 127.0.0.1:{site.port}"),
    ):
        second.start(listen={"port": site.port})
