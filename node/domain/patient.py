"""A patient's sex and dates, as DICOM and HL7 senders write them."""

import re
from datetime import date
from typing import Literal

Sex = Literal["M", "F"]


PLACEHOLDER_BIRTH_DATES = {date(1900, 1, 1), date(1901, 1, 1), date(1911, 11, 11), date(1970, 1, 1)}
SEXES: dict[str, Sex] = {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F"}


def parse_date(written: str) -> date | None:
    """A DA value, also with the dots or hyphens of old equipment."""
    try:
        return date.fromisoformat(digits) if len(digits := re.sub(r"[.-]", "", written)) == 8 else None
    except ValueError:
        return None
