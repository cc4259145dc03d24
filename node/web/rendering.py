"""The templates, and how they write values. Whatever they are given is escaped."""

from datetime import date, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from node.checks.identity import MISFILE_RATE
from node.domain.alerts import AlertKind
from node.domain.film import Header
from node.domain.result import Finding
from node.records.alert_groups import reason_of
from node.results import wording
from node.support.wording import counted

UNITS = ("year", 365.25 * 86_400), ("month", 30.44 * 86_400), ("day", 86_400), ("hour", 3600), ("minute", 60)
SURE_ODDS = 2
PATIENT_NAME = "00100010"


def span(seconds: float) -> str:
    """In the largest unit of which there are two."""
    unit, length = next((each for each in UNITS if seconds >= 2 * each[1]), ("second", 1))
    return counted(round(seconds / length), unit)


def day(when: date) -> str:
    """With the month in letters, which reads the same in every country."""
    return f"{when.day} {when:%b %Y}"


def clock(seconds: float) -> str:
    when = datetime.fromtimestamp(seconds)
    return f"{day(when)}, {when:%H:%M}"


def taken(header: Header) -> str:
    if header.acquired is None:
        return "undated"
    return day(header.acquired) + (f", {header.acquired:%H:%M}" if header.timed else "")


def name_of(header: Header) -> str:
    """The family name, then the others. It is empty where it only repeats the ID."""
    groups = (header.filing.get(PATIENT_NAME, {}).get("Value") or [{}])[0]
    family, *others = next(filter(None, groups.values()), "").split("^")
    name = ", ".join(filter(None, [family, " ".join(filter(None, others[:2]))]))
    return "" if name == header.patient_id else name


def person(header: Header) -> str:
    parts = header.sex, None if header.age is None else f"{int(header.age)} y"
    return " ".join(filter(None, parts))


def chance(probability: float) -> str:
    """Never 0% or 100%, which no network can know."""
    return "under 1%" if probability < 0.01 else "over 99%" if probability > 0.99 else f"{probability:.0%}"


def leaning(log_odds: float, yes: str, no: str) -> str:
    return yes if log_odds > SURE_ODDS else no if log_odds < -SURE_ODDS else "unsure"


def finding_words(finding: Finding) -> str:
    """Without its change, which the pages set apart."""
    return wording.finding_line(finding.model_copy(update={"change": None}))


def sentence(error: Exception) -> str:
    words = " ".join(str(error).split())
    return words[:1].upper() + words[1:]


templates = Environment(loader=PackageLoader("node.web"), autoescape=True, undefined=StrictUndefined, auto_reload=False)
templates.trim_blocks = templates.lstrip_blocks = True
templates.filters |= {
    each.__name__: each for each in (counted, span, day, clock, taken, name_of, person, chance, leaning, finding_words)
}
templates.filters["reason"] = reason_of
templates.globals |= {"KINDS": {kind: kind.row for kind in AlertKind}, "MISFILE_RATE": MISFILE_RATE, "wording": wording}
templates.globals |= {"problem": "", "news": ""}
