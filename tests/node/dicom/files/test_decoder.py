import os
import signal
import struct
import threading
import zlib
from collections import Counter

import psutil
import pytest
from pydicom import uid

from node.dicom.files.decoder import Decoder
from node.dicom.files.reader import Refusal
from node.dicom.files.values import encode
from tests.support.films import chest, film
from tests.support.mutations import mutants
from tests.support.site import until


@pytest.fixture
def decoder():
    with Decoder() as started:
        yield started


def after_meta(dataset):
    """A file's preamble and meta information, without its data set."""
    content = encode(dataset)
    return content[: 144 + struct.unpack("<I", content[140:144])[0]]


def reads_a_sound_film(decoder):
    return not isinstance(decoder.read(encode(film(chest()))).image, Refusal)


def test_ten_thousand_mutated_files_give_no_crash_or_hang(decoder):
    outcomes = Counter(getattr(decoder.read(content).image, "reason", "read") for content in mutants(10_000))
    assert outcomes.total() == 10_000
    assert 500 < outcomes["read"] < 9000
    assert not [reason for reason in outcomes if "crashes" in reason or "took more than" in reason]
    assert reads_a_sound_film(decoder)


def test_a_file_that_hangs_the_decoder_takes_only_itself_down(decoder, tmp_path):
    os.mkfifo(never := tmp_path / "never")
    decoder.seconds = 1
    assert decoder.read(never).image == Refusal("unreadable", "decoding it took more than 1 s")
    decoder.seconds = 60
    assert reads_a_sound_film(decoder)


def test_a_file_that_crashes_the_decoder_takes_only_itself_down(decoder, tmp_path):
    os.mkfifo(fatal := tmp_path / "fatal")

    def crash_whoever_reads():
        for _ in range(2):
            with fatal.open("wb"):
                process = psutil.Process(decoder._process.pid)
                process.send_signal(signal.SIGSEGV)
                until(lambda process=process: decoder._process.pid != process.pid)

    threading.Thread(target=crash_whoever_reads, daemon=True).start()
    assert decoder.read(fatal).image == Refusal("unreadable", "it crashes the decoder")
    assert reads_a_sound_film(decoder)


def test_a_decoder_that_was_killed_costs_no_film(decoder):
    decoder._process.kill()
    assert reads_a_sound_film(decoder)


def test_a_deflate_bomb_is_refused(decoder):
    dataset, packer = film(chest()), zlib.compressobj(1, wbits=-15)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    block = packer.compress(bytes(10_000_000)) + packer.flush(zlib.Z_FULL_FLUSH)
    assert "more memory" in decoder.read(after_meta(dataset) + block * 300).image.reason
    assert reads_a_sound_film(decoder)


def test_endless_nesting_is_refused(decoder):
    level = b"\x08\x00\x40\x11SQ\0\0\xff\xff\xff\xff" + b"\xfe\xff\x00\xe0\xff\xff\xff\xff"
    assert "nested too deeply" in decoder.read(after_meta(film(chest())) + level * 100_000).image.reason
