"""Model-labelled: whether a film of each of 540 NIH `dev` patients shows an implanted port or pacemaker, and where."""

import csv
from pathlib import Path


def devices(half):
    """The patients were dealt at random into the halves `fit` and `test`."""
    with Path(__file__).with_suffix(".csv").open() as file:
        return [row for row in csv.DictReader(file) if row["half"] == half]
