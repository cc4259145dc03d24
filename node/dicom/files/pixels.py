"""Stored pixels into the greys that a viewer shows, bone bright (PS3.4 N.2, the greyscale pipeline)."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, apply_windowing, pixel_array

from models.numeric import Floats
from node.dicom.files import codecs, reduced
from node.dicom.files.display import is_inverted, lut_entries
from node.dicom.files.values import dataset_of, items, text, value, whole
from node.support.errors import Skipped, Unreadable

MOST_PIXELS = 50_000_000
SHORTEST_SIDE = 128
END_OF_IMAGE = b"\xff\xd9"


def read_greys(dataset: Dataset) -> Floats:
    """They may be fewer than the stored pixels, by a power of two each way."""
    stored = _decode(dataset)
    if text(dataset, "PhotometricInterpretation") == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return _without_colour(stored)
    if stored.dtype.itemsize > 2:
        raise Unreadable(f"its pixels have {stored.dtype.itemsize * 8} bits; radiographs have at most 16")
    # Each step maps grey levels, so it is worked out once a level and not once a pixel.
    indices = stored.astype(stored.dtype.newbyteorder("="), copy=False).view(f"u{stored.dtype.itemsize}")
    levels = np.arange(256**indices.itemsize, dtype=indices.dtype).view(stored.dtype.newbyteorder("="))
    padding = _padding(dataset, levels)
    sample = indices[::8, ::8][~padding[indices[::8, ::8]]]
    if not sample.size:
        raise Skipped("the image is blank")
    greys = _voi(dataset, _modality(dataset, levels), sample).astype(np.float32)
    if is_inverted(dataset):
        greys = -greys
    greys[padding] = greys[sample].min()
    return np.asarray(greys.take(indices))


def _decode(dataset: Dataset) -> NDArray[Any]:
    rows, columns = whole(dataset, "Rows"), whole(dataset, "Columns")
    if not value(dataset, "PixelData") or not rows or not columns:
        raise Unreadable("it has no pixel data; the file may be cut off")
    if rows * columns > MOST_PIXELS:
        raise Unreadable(f"it has {columns} x {rows} pixels; the limit is {MOST_PIXELS:,}")
    if min(rows, columns) < SHORTEST_SIDE:
        raise Skipped(f"it is too small to be a chest film ({columns} x {rows} pixels)")
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        # Decoders fill the rest of a cut-off image with grey, and say nothing.
        if syntax in codecs.MARKED_SYNTAXES:
            frame = next(generate_frames(dataset.PixelData, number_of_frames=1))
            if END_OF_IMAGE not in frame.rstrip(b"\0")[-16:]:
                raise Unreadable("its compressed pixel data is cut off")
            if syntax in reduced.SYNTAXES and (small := reduced.decode_reduced(dataset, frame)) is not None:
                return small
        plugin = codecs.plugin_for(syntax, whole(dataset, "SamplesPerPixel") or 1)
        return pixel_array(dataset, index=0, decoding_plugin=plugin)
    except (Unreadable, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # each decoder raises its own kinds, and a Rust panic is not even an Exception
        name = syntax.name if syntax.name != syntax else "an unknown transfer syntax"
        raise Unreadable(f"its pixel data ({name}) is damaged, cut off or cannot be decoded") from error


def _without_colour(stored: NDArray[Any]) -> Floats:
    sample = stored[::2, ::2]
    if (np.ptp(sample, axis=2) > 0.2 * sample.max()).mean() > 0.001:
        raise Skipped("it is in colour: a photograph or an annotated image")
    return np.asarray(stored.mean(axis=2, dtype=np.float32))


def _padding(dataset: Dataset, levels: NDArray[Any]) -> NDArray[np.bool_]:
    ends = [whole(dataset, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if ends[0] is None:
        return np.zeros(len(levels), bool)
    # Written as US or SS whatever the pixels are, so read as the pixels' own type.
    low, *_, high = sorted([int(levels[end % len(levels)]) for end in ends if end is not None] * 2)
    return np.asarray((levels >= low) & (levels <= high))


def _modality(dataset: Dataset, levels: NDArray[Any]) -> Floats:
    with contextlib.suppress(ValueError, TypeError, IndexError, AttributeError):
        return _look_up(dataset, items(dataset, "ModalityLUTSequence")[0], levels)
    with contextlib.suppress(ValueError):
        slope, intercept = float(text(dataset, "RescaleSlope")), float(text(dataset, "RescaleIntercept") or 0)
        if 1e-9 < abs(slope) < 1e9 and abs(intercept) < 1e9:
            return np.asarray(levels * slope + intercept)
    return levels.astype(float)


def _voi(dataset: Dataset, greys: Floats, sample: NDArray[Any]) -> Floats:
    """The first of the header's LUT and window that shows the image: some are left from another bit depth."""
    for show in (
        lambda: _look_up(dataset, items(dataset, "VOILUTSequence")[0], greys),
        lambda: apply_windowing(greys, _window(dataset)),
    ):
        with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError), np.errstate(all="ignore"):
            shown: Floats = show()
            lost = (shown[sample] == shown.min()) | (shown[sample] == shown.max())
            between = (greys[sample] > greys[sample].min()) & (greys[sample] < greys[sample].max())
            if np.isfinite(shown).all() and (lost & between).sum() <= 0.6 * between.sum():
                return shown
    return greys


def _window(dataset: Dataset) -> Dataset:
    """Alone, since pydicom would turn its output round for a negative slope."""
    written = {keyword: dataset[keyword].value for keyword in ("WindowCenter", "WindowWidth")}
    shape = text(dataset, "VOILUTFunction") or "LINEAR"
    return dataset_of(
        **written, VOILUTFunction=shape, PhotometricInterpretation="MONOCHROME2", BitsStored=16, PixelRepresentation=0
    )


def _look_up(dataset: Dataset, lut: Dataset, levels: NDArray[Any]) -> Floats:
    # pydicom's own overflows on long tables of 8-bit entries, and refuses 10- and 12-bit modality tables.
    _, first, _ = lut.LUTDescriptor
    return np.asarray(np.take(lut_entries(dataset, lut), np.rint(levels).astype(int) - first, mode="clip"), float)
