"""The store's formats, in order. A released migration never changes; a new format is a new one."""

from collections.abc import Callable

from storage.database import Database
from storage.migrations import m001_first_format, m002_alert_codes

FORMATS: dict[str, tuple[str, Callable[[Database], None] | None]] = {
    "001_first_format": (m001_first_format.SQL, None),
    "002_alert_codes": (m002_alert_codes.SQL, m002_alert_codes.convert),
}
"""For each its SQL, and what converts the rows afterwards."""


def applied(db: Database) -> list[str]:
    known = db.value("SELECT 1 FROM sqlite_master WHERE name = '_sqlite_migrations'")
    return db.column("SELECT name FROM _sqlite_migrations ORDER BY rowid") if known else []


def migrate(db: Database) -> None:
    """All in one transaction, so an upgrade that is cut short changes nothing."""
    from sqlite_utils import Migrations

    migrations = Migrations("priorcheck")
    for name in FORMATS:
        migrations(name=name)(lambda _, name=name: _apply(db, name))
    with db.transaction():
        migrations.apply(db.utils)


def _apply(db: Database, name: str) -> None:
    script, convert = FORMATS[name]
    for statement in script.split(";\n"):
        db.execute(statement)
    if convert:
        convert(db)
