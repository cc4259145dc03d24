"""Attribute values in and out of a data set, and its bytes. A malformed value reads the same as a missing one."""

import re
from datetime import time
from io import BytesIO
from typing import Any

from pydicom import Dataset, dcmwrite
from pydicom.multival import MultiValue


def value(dataset: Dataset, keyword: str) -> Any:
    try:
        return dataset.get(keyword)
    except Exception:  # noqa: BLE001 - pydicom converts on first use, and bad bytes can raise anything
        return None


def text(dataset: Dataset, keyword: str) -> str:
    found = value(dataset, keyword)
    if isinstance(found, MultiValue):
        return "\\".join(str(part).strip() for part in found)
    return "" if found is None else str(found).strip(" \0")


def whole(dataset: Dataset, keyword: str) -> int | None:
    found = text(dataset, keyword)
    return int(found) if re.fullmatch(r"[+-]?[0-9]{1,12}", found) else None


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    found = value(dataset, keyword)
    return [item for item in found if isinstance(item, Dataset)] if hasattr(found, "__iter__") else []


def parse_time(written: str) -> time | None:
    found = re.match(r"([01][0-9]|2[0-3]):?([0-5][0-9])?:?([0-5][0-9])?", written)
    return time(*(int(part or 0) for part in found.groups())) if found else None  # type: ignore[arg-type]


def dataset_of(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, written in attributes.items():
        setattr(dataset, keyword, written)
    return dataset


def encode(dataset: Dataset) -> bytes:
    dcmwrite(out := BytesIO(), dataset, enforce_file_format=True)
    return out.getvalue()
