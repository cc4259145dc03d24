"""JPEG 2000 holds each image at several sizes, and most of the time goes on detail that the small copy discards."""

import math
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset, uid
from pydicom.pixels.utils import get_j2k_parameters

from node.dicom.files.display import is_inverted
from node.dicom.files.values import text, whole

SYNTAXES = uid.JPEG2000Lossless, uid.JPEG2000
LONG_SIDE = 480
"""The least that is decoded. The networks see 336 px."""


def decode_reduced(dataset: Dataset, frame: bytes) -> NDArray[Any] | None:
    """Stored values at a half, a quarter or an eighth of the size. None for all but the plain case."""
    size, coded = (dataset.Columns, dataset.Rows), get_j2k_parameters(frame)
    levels, bits = int(math.log2(max(max(size) / LONG_SIDE, 1))), whole(dataset, "BitsStored")
    # Padding is found by its exact value, which averaging loses. Black padding needs no finding.
    padded = "PixelPaddingValue" in dataset and (whole(dataset, "PixelPaddingValue") or is_inverted(dataset))
    grey = text(dataset, "PhotometricInterpretation").startswith("MONOCHROME")
    plain = grey and not whole(dataset, "PixelRepresentation") and not padded
    if not (levels and plain and bits) or (coded.get("precision"), coded.get("is_signed")) != (bits, False):
        return None
    try:
        with Image.open(BytesIO(frame), formats=["JPEG2000"]) as image:
            if image.size != size or image.mode not in ("L", "I;16"):
                return None
            # Pillow rounds the reduced size to the nearest and the codec rounds it up, so give both a whole multiple.
            image._size = -(-size[0] >> levels) << levels, -(-size[1] >> levels) << levels
            image.reduce = levels  # type: ignore[method-assign,assignment]
            image.load()
            widened = np.asarray(image)
    except (OSError, ValueError, SyntaxError):  # it has fewer sizes, or the full decoder will say what is wrong
        return None
    return np.asarray(widened >> (8 * widened.itemsize - bits))
