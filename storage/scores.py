"""The identity scores of the site's follow-ups, from which the node adapts and shows drift."""

import statistics
from collections import defaultdict

from storage.table import Queries


class ScoreTable(Queries):
    def save(self, image: int, station: str, score: float, impostor_score: float | None, similarity: float) -> None:
        values = image, station, score, impostor_score, similarity
        self._db.execute("REPLACE INTO scores VALUES (?, ?, ?, ?, ?)", *values)

    def delete(self, image: int) -> None:
        self._db.execute("DELETE FROM scores WHERE image = ?", image)

    def mark_stale(self, image: int) -> None:
        """The score is from other identity weights, so it sets no threshold until it is worked out again."""
        self._db.execute("UPDATE scores SET impostor_score = NULL WHERE image = ?", image)

    def stale(self) -> list[int]:
        return self._db.column("SELECT image FROM scores WHERE impostor_score IS NULL ORDER BY image DESC")

    def latest(self, count: int) -> list[tuple[float, float]]:
        """Each score with its impostor score."""
        sql = "SELECT score, impostor_score FROM scores WHERE impostor_score IS NOT NULL ORDER BY image DESC LIMIT ?"
        rows = self._db.rows(sql, count)
        return [(row["score"], row["impostor_score"]) for row in rows]

    def drift(self, recent: int = 50, fewest: int = 10, horizon: int = 20_000) -> dict[str, float]:
        """For each station, the median similarity of its latest follow-ups less that of the whole site's."""
        rows = self._db.rows("SELECT station, similarity FROM scores ORDER BY image DESC LIMIT ?", horizon)
        stations = defaultdict(list)
        for row in rows:
            stations[row["station"]].append(row["similarity"])
        usual = statistics.median(row["similarity"] for row in rows) if rows else 0
        return {name: statistics.median(own[:recent]) - usual for name, own in stations.items() if len(own) >= fewest}
