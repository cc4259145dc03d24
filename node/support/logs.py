"""The node's log: an event and its fields, as a JSON line or for a terminal. It never holds patient data."""

import json
import logging
import sys
import time
import traceback
from datetime import datetime
from pathlib import Path
from typing import Any

logger = logging.getLogger("priorcheck")
logger.addHandler(logging.NullHandler())


def log(event: str, level: int = logging.INFO, **fields: Any) -> None:
    logger.log(level, event, extra={"fields": fields})


def locate_error(error: BaseException) -> str:
    """An unexpected error's kind and place. Its message is left out, since it may quote a header."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    places = " < ".join(f"{Path(each.filename).name}:{each.lineno}" for each in reversed(frames))
    return f"{type(error).__name__} at {places}"


class Throttle:
    """Lets a message through once a minute, and only so many different ones, so that a flood cannot fill the log."""

    def __init__(self, most: int = 20) -> None:
        self._most, self._since = most, time.monotonic()
        self._seen: set[str] = set()

    def allows(self, message: str) -> bool:
        if time.monotonic() - self._since > 60:
            self._seen, self._since = set(), time.monotonic()
        if message in self._seen or len(self._seen) >= self._most:
            return False
        self._seen.add(message)
        return True


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when, fields = datetime.fromtimestamp(record.created).astimezone(), getattr(record, "fields", {})
        if self._as_json:
            stamp = when.isoformat(timespec="milliseconds")
            head = {"time": stamp, "level": record.levelname.lower(), "event": record.msg}
            return json.dumps(head | fields)
        details = " ".join(f"{name}={json.dumps(value)}" for name, value in fields.items() if value is not None)
        return f"{when:%H:%M:%S} {record.levelname.lower():7} {record.msg} {details}".rstrip()


def start_logging(form: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(form == "json" or (form == "auto" and not sys.stderr.isatty())))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
