"""A JPEG 2000 film from bytes to the networks' input, beside pydicom's full decode."""

from io import BytesIO

from pydicom import dcmread, uid

from models.imaging.pixels import squash
from node.dicom.files.reader import read_contents
from node.dicom.files.values import encode
from tests.benchmarks.latency import full_size
from tests.benchmarks.timing import by_turns, compare
from tests.support import needs
from tests.support.films import chest


def race(name, content):
    def ours():
        picture = read_contents(content).image
        return [squash(picture.pixels, side) for side in (224, 336)]

    compare(name, *by_turns(ours, lambda: dcmread(BytesIO(content)).pixel_array, 5), "pydicom", 8)


if __name__ == "__main__":
    large = full_size(chest())
    large.compress(uid.JPEG2000Lossless)
    race("JPEG 2000, lossless, 2740 px, enlarged and noisy", encode(large))
    race("JPEG 2000, lossless, 2128 px, Canon", needs.data("dicom/chest_canon_dx_j2k.dcm").read_bytes())
    race("JPEG 2000, lossy, 1955 px, Philips", needs.data("dicom/chest_philips_cr_j2k_lossy.dcm").read_bytes())
