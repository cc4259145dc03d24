"""Who saw and did what."""

from typing import Any

from storage.table import Queries


class Trail(Queries):
    def add(self, now: float, user: str, action: str, subject: str = "", *patients: str | None) -> None:
        """An entry for each of the patients, or one that names none."""
        with self._db.transaction():
            for patient in sorted(set(filter(None, patients))) or [""]:
                self._db.insert("trail", at=now, user=user, action=action, subject=subject, patient=patient or None)

    def latest(self, limit: int, patient: str | None = None) -> list[dict[str, Any]]:
        whose = "?1 IS NULL" if patient is None else "patient = ?1"
        sql = f"SELECT at, user, action, subject, patient FROM trail WHERE {whose} ORDER BY id DESC LIMIT ?2"
        return self._db.rows(sql, patient, limit)

    def patients(self) -> list[str]:
        return self._db.column("SELECT DISTINCT patient FROM trail WHERE patient IS NOT NULL")
