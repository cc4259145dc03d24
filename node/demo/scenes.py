"""What the demo plays."""

import csv
import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import requests
from pydicom import Dataset, dcmread

from models.imaging.pixels import from_file
from node.dicom.files.header import read_header
from node.dicom.files.reader import read_dataset
from node.dicom.files.synthetic import radiograph
from node.support.errors import NodeError, Skipped, Unreadable
from node.support.folders import files_in

PUBLISHER = "https://raw.githubusercontent.com/ml-workgroup/covid-19-image-repository/ad7ab099b425f16e06bba22322336b7d6a732965/png"
CREDIT = "Films: Hannover Medical School, CC BY 3.0, doi:10.6084/m9.figshare.12275009."
LARGEST_DOWNLOAD = 20_000_000
PLANTED = 5


@dataclass(frozen=True)
class Scene:
    """An image that is not `forwarded` lies in the PACS, for the node to fetch. With none, the caption says why."""

    caption: str
    dataset: Dataset | None
    forwarded: bool = True


def built_in() -> Iterator[Scene]:
    """The one real chest that comes with the package: NEMA's test image RG1, from pydicom-data."""
    stored = dcmread(str(files("data_store") / "data" / "RG1_UNCR.dcm")).pixel_array
    pixels, today = stored.max() - stored, date.today()
    her = {"PatientSex": "F", "PatientBirthDate": f"{today.year - 64}0305", "ViewPosition": "PA"}
    him = {"PatientSex": "M", "PatientBirthDate": f"{today.year - 25}0712", "ViewPosition": "PA"}
    yield Scene("DEMO-1: a first visit", radiograph(pixels, "DEMO-1", today - timedelta(days=90), **her))
    follow_up = radiograph(breathed(pixels, 1), "DEMO-1", today - timedelta(days=30), **her)
    yield Scene("DEMO-1: a follow-up (simulated, by warping the first film)", follow_up)
    misfile = radiograph(breathed(pixels, 2), "DEMO-2", today, **him)
    yield Scene("DEMO-2, a man of 25: her next film (simulated too), filed under him", misfile)


def breathed(pixels: Any, seed: int) -> Any:
    """A stand-in for another exposure: every part of the chest moves a little, and each in its own way."""
    rows, columns = pixels.shape
    drift = np.random.default_rng(seed).normal(0, 0.012 * rows, (6, 6, 2)).astype(np.float32)
    grid = np.dstack(np.meshgrid(np.arange(columns, dtype=np.float32), np.arange(rows, dtype=np.float32)))
    moved = grid + cv2.resize(drift, (columns, rows), interpolation=cv2.INTER_CUBIC)
    return cv2.remap(pixels, moved[..., 0], moved[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def hannover(cache: Path, publisher: str) -> Iterator[Scene]:
    """Four patients with three films each. The second patient's last film is filed under the first."""
    rows = list(csv.DictReader((files("node.demo") / "hannover.csv").read_text("utf-8").splitlines()))
    folder = publisher.rstrip("/")
    pictures = [from_file(_download(f"{folder}/{row['file']}", row["sha256"], cache / row["file"])) for row in rows]
    patients = dict.fromkeys(row["patient"] for row in rows)
    names = {patient: f"DEMO-{number}" for number, patient in enumerate(patients, 1)}
    films = list(zip(rows, pictures, strict=True))
    films.append(films.pop(PLANTED))
    for index, (row, pixels) in enumerate(films):
        first = all(row["patient"] != earlier["patient"] for earlier, _ in films[:index])
        planted = index == len(films) - 1
        record = rows[0] if planted else row
        name = names[record["patient"]]
        caption = f"{names[row['patient']]}: day {row['day']}" + f", filed under {name} on purpose" * planted
        day = date.today() + timedelta(days=0 if planted else int(row["day"]) - 20)
        dataset = radiograph(pixels, name, day, PatientSex=record["sex"], ViewPosition=row["view"])
        yield Scene(caption, dataset, forwarded=not first)


def from_folder(folder: Path, but: Path) -> Iterator[Scene]:
    """In date order."""
    dated = []
    for path in files_in(folder, but):
        try:
            header = read_header(read_dataset(path, pixels=False))
            dated.append((header.acquired or datetime.max, path))
        except (Skipped, Unreadable) as error:
            yield Scene(f"{path}: left out, {error}", None)
    if not dated:
        raise NodeError(f"there is no DICOM file in {folder}.")
    for _, path in sorted(dated):
        try:
            yield Scene(str(path.relative_to(folder)), read_dataset(path))
        except Unreadable as error:
            yield Scene(f"{path}: left out, {error}", None)


def _download(url: str, digest: str, path: Path) -> bytes:
    if path.exists() and hashlib.sha256(content := path.read_bytes()).hexdigest() == digest:
        return content
    try:
        with requests.get(url, timeout=30, stream=True) as response:
            response.raise_for_status()
            content = b"".join(itertools.islice(response.iter_content(100_000), LARGEST_DOWNLOAD // 100_000))
    except requests.RequestException as error:
        raise NodeError(
            f"{url} could not be downloaded ({type(error).__name__}).\nWithout --download the demo needs no network."
        ) from None
    if hashlib.sha256(content).hexdigest() != digest:
        raise NodeError(f"{url} is not the published film: its SHA-256 hash differs.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return content
