import cv2
import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from models.artifacts.marks import Kind
from models.imaging.pixels import squash
from models.inference.picture import Picture
from node.dicom.files.pixels import read_greys
from node.dicom.files.reader import read_contents, read_dataset
from node.dicom.files.values import encode
from tests.support import needs
from tests.support.films import chest, film


def stored(columns, rows, bits=12):
    large = cv2.resize(chest().astype(np.float32), (columns, rows), interpolation=cv2.INTER_CUBIC).clip(0, 255)
    return (large * (2**bits - 1) / 255).astype(np.uint16 if bits > 8 else np.uint8)


def as_jpeg_2000(pixels, bits=12, resolutions=6, **attributes):
    dataset = film(pixels, BitsStored=bits, HighBit=bits - 1, **attributes)
    plain = encode(dataset)
    frame = imagecodecs.jpeg2k_encode(pixels, 0, codecformat="j2k", bitspersample=bits, resolutions=resolutions)
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = encapsulate([frame]), uid.JPEG2000Lossless
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    return plain, encode(dataset)


@pytest.mark.parametrize(
    ("size", "bits", "options", "shape"),
    [
        ((1921, 1029), 12, {"WindowCenter": 2000, "WindowWidth": 3000}, (258, 481)),
        ((1001, 999), 8, {}, (500, 501)),
        ((1000, 1003), 16, {"PhotometricInterpretation": "MONOCHROME1"}, (502, 500)),
        ((1000, 1000), 12, {"PixelPaddingValue": 4095}, (1000, 1000)),
        ((1000, 1000), 12, {"resolutions": 1}, (1000, 1000)),
    ],
    ids=["odd size", "8 bits", "inverted", "padded", "one size only"],
)
def test_a_reduced_decode_shows_what_the_full_one_does(size, bits, options, shape):
    plain, compressed = as_jpeg_2000(stored(*size, bits), bits, **options)
    assert read_greys(read_dataset(compressed)).shape == shape
    full, reduced = (squash(read_contents(each).image.pixels, 224) for each in (plain, compressed))
    assert cv2.absdiff(full, reduced).mean() < 2


def test_a_dead_line_is_placed_in_pixels_of_the_stored_image():
    pixels = stored(2000, 1200)
    pixels[:, 1300] = 0
    (mark,) = [each for each in read_contents(as_jpeg_2000(pixels)[1]).image.marks if each.kind == Kind.COLUMN]
    assert mark.x == pytest.approx(1300, abs=mark.reach)


@pytest.mark.parametrize("name", ["chest_canon_dx_j2k", "chest_philips_cr_j2k_lossy"])
def test_the_networks_see_the_same_person_in_a_makers_file(networks, name):
    dataset = read_dataset(path := needs.data(f"dicom/{name}.dcm"))
    dataset.decompress()
    full, reduced = networks.identify([Picture.of(read_greys(dataset)).pixels, read_contents(path).image.pixels])
    assert full.vector @ reduced.vector > 0.99
