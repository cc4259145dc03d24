"""Real files, damaged at random."""

import numpy as np
from pydicom import uid

from node.dicom.files.values import encode
from tests.support.films import chest, film

SYNTAXES = [uid.RLELossless, uid.JPEG2000Lossless, uid.JPEGLSLossless]


def originals():
    import imagecodecs
    from pydicom.encaps import encapsulate

    small = chest()[::3, ::3].astype(np.uint16) * 16
    named = {"WindowCenter": 2000, "WindowWidth": 4000, "PatientName": "Müller^Jörg", "PatientBirthDate": "19600305"}
    datasets = [film(small, **named) for _ in range(7)]
    for dataset, syntax in zip(datasets, SYNTAXES, strict=False):
        dataset.compress(syntax)
    datasets[3].file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    datasets[4].file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    datasets[5].file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    datasets[5].PixelData = encapsulate([imagecodecs.jpeg8_encode(small, lossless=True, bitspersample=16)])
    datasets[5]["PixelData"].VR = "OB"
    return [encode(dataset) for dataset in datasets]


def mutants(count, seed=0):
    """Most of the damage falls on the header and the start of the pixels, where the structure is."""
    random, files = np.random.default_rng(seed), originals()
    for number in range(count):
        content = bytearray(files[number % len(files)])
        for _ in range(random.integers(1, 6)):
            place = int(random.integers(128, 1200 if random.random() < 0.85 else max(len(content), 1201)))
            kind = random.integers(10)
            if kind < 5:
                content[place : place + 1] = random.bytes(1)
            elif kind < 7:
                content[place : place + 4] = [b"\xff" * 4, b"\0" * 4, b"\xff\xff\xff\x7f"][random.integers(3)]
            elif kind < 9:
                content[place : place + int(random.integers(8))] = random.bytes(int(random.integers(8)))
            else:
                del content[place:]
        yield bytes(content)
