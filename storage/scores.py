"""The identity scores of the site's follow-ups, from which the node adapts and shows drift."""

import statistics
from collections import defaultdict

from storage.database import Database


class ScoreTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def save(self, image: int, station: str, score: float, impostor_score: float | None, similarity: float) -> None:
        self._db.execute(
            "REPLACE INTO scores VALUES (?, ?, ?, ?, ?)", image, station, score, impostor_score, similarity
        )

    def delete(self, image: int) -> None:
        self._db.execute("DELETE FROM scores WHERE image = ?", image)

    def latest(self, count: int) -> list[tuple[float, float]]:
        """Each score with its decoy's."""
        rows = self._db.rows(
            "SELECT score, decoy FROM scores WHERE decoy IS NOT NULL ORDER BY image DESC LIMIT ?", count
        )
        return [(row["score"], row["decoy"]) for row in rows]

    def drift(self, recent: int = 50, fewest: int = 10, horizon: int = 20_000) -> dict[str, float]:
        """For each station, the median similarity of its latest follow-ups less that of the whole site's."""
        rows = self._db.rows("SELECT station, similarity FROM scores ORDER BY image DESC LIMIT ?", horizon)
        stations = defaultdict(list)
        for row in rows:
            stations[row["station"]].append(row["similarity"])
        usual = statistics.median(row["similarity"] for row in rows) if rows else 0
        return {name: statistics.median(own[:recent]) - usual for name, own in stations.items() if len(own) >= fewest}
