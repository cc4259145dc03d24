"""The cardiothoracic ratio beside that of Wingspan's drawn masks, on films that the network did not learn from."""

import zipfile

import numpy as np

from models.imaging.anatomy import HEART, cardiothoracic_ratio
from models.imaging.pixels import from_file
from models.inference.manifest import Manifest
from models.inference.networks import Networks
from models.inference.picture import Picture
from tests.support import needs
from tests.support.films import labelled


def width(mask):
    return np.ptp(np.nonzero(mask)[1]) + 1


if __name__ == "__main__":
    masks, networks = zipfile.ZipFile(needs.data("films/wingspan.zip")), Networks(Manifest.load())
    rows, errors = [row for row in labelled().split("dev") if f"{row.film}_mask.png" in masks.namelist()], []
    for row, found in zip(
        rows, networks.detect([Picture.of(labelled().pixels(row)).pixels for row in rows]), strict=True
    ):
        drawn = from_file(masks.read(f"{row.film}_mask.png"))
        if ratio := cardiothoracic_ratio(found.anatomy):
            errors.append(abs(ratio - width(drawn == HEART) / width((drawn > 0) & (drawn != HEART))))
    print(f"Measured on {len(errors)} of {len(rows)} films; mean error {np.mean(errors):.3f}, worst {max(errors):.3f}")
