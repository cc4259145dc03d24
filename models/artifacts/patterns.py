"""Lines and stripes. They are looked for on the full image, since the small copy blurs them away."""

import cv2
import numpy as np
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view

from models.artifacts.marks import Greys, Kind, Mark

BANDS, BAND_DEPTH = 24, 12
EDGE = 0.03  # share of each side in which frames and the plate's own rim lie
FAINTEST_LINE = 0.01  # of the grey range
LINE_OVER_NOISE = 6
NEIGHBOURS = 5  # to each side, over a hundredth of the image; a wider band is not a line
MOST_LINES = 4
PATCH = 320
FEWEST_CYCLES = 10
FAINTEST_STRIPES = 0.004
STRIPES_OVER_NOISE = 6


def find_patterns(full: Greys, small: Greys) -> tuple[Mark, ...]:
    """`small` is the whole of `full` at about 256 px. Strengths are shares of the grey range."""
    low, high = np.quantile(small[::4, ::4], [0.01, 0.99])
    if high <= low or min(small.shape) < 2 * BANDS:
        return ()
    span = float(high - low)
    stripes = _stripes(full, 1, span) or _stripes(small, len(full) / len(small), span)
    columns = [Mark(Kind.COLUMN, at, 0, reach, strength) for at, reach, strength in _lines(full, span)]
    rows = [Mark(Kind.ROW, 0, at, reach, strength) for at, reach, strength in _lines(full.T, span)]
    if stripes:
        # Stripes are many lines, and one fault. Only a line that stands out from them is another.
        columns, rows = (
            [line for line in lines if abs(line.strength) > 2.5 * stripes[0].strength and len(lines) <= 2 * MOST_LINES]
            for lines in (columns, rows)
        )
    return (*stripes, *columns[:MOST_LINES], *rows[:MOST_LINES])


def _lines(image: Greys, span: float) -> list[tuple[float, float, float]]:
    """Columns that stand out from both sides along most of the upper or the lower half."""
    rows, columns = image.shape
    depth = min(BAND_DEPTH, rows // BANDS)
    weights = np.full(depth, 1 / depth / span, np.float32)
    bands = np.stack([weights @ image[top : top + depth] for top in np.linspace(0, rows - depth, BANDS, dtype=int)])
    # Anatomy crosses a band or two, so the middle steps from column to column are those of what runs through all.
    steps = np.sort(np.diff(bands, prepend=bands[:, :1]).reshape(2, BANDS // 2, columns), axis=1)
    profiles = steps[:, BANDS // 6 : BANDS // 3].mean(axis=1).cumsum(axis=1)
    spacing, edge = max(columns // (100 * NEIGHBOURS), 1), max(int(EDGE * columns), 6)
    found = []
    for profile in profiles:
        near = sliding_window_view(np.pad(profile, NEIGHBOURS * spacing, "edge"), 2 * NEIGHBOURS * spacing + 1)
        ridge = profile - np.sort(near[:, ::spacing])[:, NEIGHBOURS]
        least = max(FAINTEST_LINE, LINE_OVER_NOISE * float(np.abs(ridge).mean().clip(max=3 * np.median(np.abs(ridge)))))
        ends = np.flatnonzero(np.diff(np.abs(ridge) > least, prepend=False, append=False)).tolist()
        for run in map(slice, ends[::2], ends[1::2]):
            if run.start < edge or run.stop > columns - edge:
                continue
            heights = np.abs(ridge[run])
            height = float(ridge[run][heights.argmax()])
            # Sharpening leaves a ridge along a collimator's edge, but there the two sides differ.
            even = abs(profile[run.start - 3] - profile[run.stop + 2]) < 0.6 * abs(height)
            beyond = bands[:, : run.start - 2] if run.start < columns / 2 else bands[:, run.stop + 2 :]
            if even and not _is_border(beyond):
                middle = float(np.average(np.arange(run.start, run.stop), weights=heights)) + 0.5
                found.append((round(middle, 1), max(1.0, columns / 1000), round(height, 4)))
    strongest = {round(line[0]): line for line in sorted(found, key=lambda line: abs(line[2]))}
    return sorted(strongest.values(), key=lambda line: -abs(line[2]))


def _is_border(beyond: Greys) -> bool:
    """A line with no picture beyond it is a frame."""
    sample = beyond[:, :: beyond.shape[1] // 16 + 1]
    return bool((np.abs(sample - np.median(sample)) < 2 * FAINTEST_LINE).mean() > 0.85)


def _stripes(image: Greys, scale: float, span: float) -> list[Mark]:
    """The strongest sharp peak in the spectrum of the image's middle. `scale` is its pixel in those of the full one."""
    side = min(PATCH, *image.shape) // 32 * 32
    top, left = ((length - side) // 2 for length in image.shape)
    patch, taper = image[top : top + side, left : left + side], np.hanning(side).astype(np.float32)
    waves = np.abs(fft.rfft2((patch - patch.mean()) * taper * taper[:, None])) * np.float32(2 / span / taper.sum() ** 2)
    down, across = fft.fftshift(fft.fftfreq(side)).tolist(), fft.rfftfreq(side).tolist()
    # A straight edge or a dead line spreads along a row or a column of the spectrum, where stripes make a point.
    beside = np.r_[np.ones(6), np.zeros(5), np.ones(6)].astype(np.float32)[None] / 12
    waves = fft.fftshift(waves, 0)
    around = np.maximum(cv2.filter2D(waves, -1, beside), cv2.filter2D(waves, -1, beside.T))
    sharp = (waves > STRIPES_OVER_NOISE * around) & (waves > FAINTEST_STRIPES)
    peaks = [
        Mark(Kind.STRIPES, across[x] / scale, abs(down[y]) / scale, 2 / side / scale, float(waves[y, x]))
        for y, x in np.argwhere(sharp)
        if np.hypot(across[x], down[y]) * side >= FEWEST_CYCLES
    ]
    return sorted(peaks, key=lambda peak: -peak.strength)[:1]
