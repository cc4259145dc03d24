"""Radiologists' reports, and how each agrees with its films. The node's JSON is not looked into."""

from collections.abc import Iterable
from dataclasses import dataclass

from storage.table import Table


@dataclass(frozen=True)
class StoredReport:
    id: int
    digest: str
    origin: str
    received_at: float
    image: int | None
    """A film of the study that it was matched to. It is kept for as long as that film."""
    content: str


@dataclass(frozen=True)
class StoredAgreement:
    image: int
    basis: str
    """A digest of all that was compared, so that nothing is compared twice."""
    doubt: float | None
    """How sure the node was of the film, if every disagreement rests on that."""
    content: str


class ReportTable(Table[StoredReport]):
    name, row = "reports", StoredReport

    def add(self, digest: str, origin: str, now: float, content: str, patients: Iterable[str]) -> bool:
        """Keep a report under each of its patient's IDs. Returns False if it has come before."""
        with self._db.transaction():
            if self._db.value("SELECT 1 FROM reports WHERE digest = ?", digest):
                return False
            report = self._db.insert("reports", digest=digest, origin=origin, received_at=now, content=content)
            for patient in set(patients):
                self._db.insert("report_patients", report=report, patient=patient)
        return True

    def delete(self, report: int) -> None:
        """With the agreements that quote it."""
        study = "SELECT study FROM images JOIN reports ON image = images.id WHERE reports.id = ?"
        films = f"SELECT id FROM images WHERE study = ({study})"
        self._db.execute(f"DELETE FROM agreements WHERE image IN ({films})", report)
        self._db.execute("DELETE FROM reports WHERE id = ?", report)

    def match(self, report: int, image: int | None) -> None:
        self._set(report, image=image)

    def is_matched(self, digest: str) -> bool:
        return self._db.value("SELECT image FROM reports WHERE digest = ?", digest) is not None

    def of_patient(self, patient: str) -> list[StoredReport]:
        return self._where("id IN (SELECT report FROM report_patients WHERE patient = ?) ORDER BY id", patient)

    def latest(self, limit: int, unmatched: bool = False) -> list[StoredReport]:
        return self._where(f"{'image IS NULL' if unmatched else 1} ORDER BY id DESC LIMIT ?", limit)

    def patients(self) -> list[str]:
        return self._db.column("SELECT DISTINCT patient FROM report_patients")

    def mark_pending(self, patient: str) -> None:
        """The patient's reports are to be compared with their films again."""
        self._db.execute("UPDATE report_patients SET pending = 1 WHERE patient = ? AND NOT pending", patient)

    def clear_pending(self, patient: str, last: int) -> None:
        """Reports that came after report `last` stay pending."""
        self._db.execute("UPDATE report_patients SET pending = 0 WHERE patient = ? AND report <= ?", patient, last)

    def next_pending(self) -> str | None:
        patient: str | None = self._db.value("SELECT patient FROM report_patients WHERE pending LIMIT 1")
        return patient

    def agreement(self, image: int) -> StoredAgreement | None:
        rows = self._db.rows("SELECT * FROM agreements WHERE image = ?", image)
        return StoredAgreement(**rows[0]) if rows else None

    def save_agreement(self, agreement: StoredAgreement) -> None:
        self._db.execute("REPLACE INTO agreements VALUES (?, ?, ?, ?)", *vars(agreement).values())

    def release(self, image: int) -> None:
        """The film is no longer the one that its reports were about."""
        self._db.execute("DELETE FROM agreements WHERE image = ?", image)
        about = "SELECT id FROM reports WHERE image = ?"
        self._db.execute(f"UPDATE report_patients SET pending = 1 WHERE report IN ({about})", image)
        self._db.execute("UPDATE reports SET image = NULL WHERE image = ?", image)

    def dismissed_doubts(self, kind: str, latest: int) -> tuple[list[float], int]:
        """Among the `latest` agreements, the doubts whose alerts were dismissed; and how many agreements there are."""
        doubts = self._db.column(
            """SELECT (SELECT doubt FROM alerts
                WHERE image = agreements.image AND kind = ? AND +state = 'dismissed')
            FROM agreements ORDER BY image DESC LIMIT ?""",
            *(kind, latest),
        )
        return [doubt for doubt in doubts if doubt is not None], len(doubts)
