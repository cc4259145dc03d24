"""Prometheus metrics. All but the latency are read from the store, so they survive a restart."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from node.config.settings import Config
from node.records.status import read_status
from storage.store import Store

MOST_STATIONS = 200


class Metrics(Collector):
    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        words = "From a study's last image to its result at the PACS, quiet time included"
        buckets = 1, 2.5, 3, 4, 6, 10, 30, 60, 300, 3600
        self.observe = Histogram("priorcheck_latency_seconds", words, buckets=buckets, registry=self._registry).observe

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = read_status(self._config, self._store)
        for name, words in {
            "queue_age_seconds": "How long the oldest unfinished study has waited",
            "unread_images": "Objects received and not yet read",
            "films_checked": "Films that have a result",
            "films_alerted": "Films that have had an alert",
            "alert_rate": "The share of checked films that have had an alert",
        }.items():
            yield GaugeMetricFamily(f"priorcheck_{name}", words, status[name] or 0)
        free = self._store.spool.free_bytes()
        yield GaugeMetricFamily("priorcheck_disk_free_bytes", "Free space for the spool", free)
        yield _family("studies", "Studies in each state", "state", status["studies"])
        yield _family("alerts", "Alerts in each state", "state", status["alerts"])
        waiting = {row["destination"]: row["waiting"] for row in status["outbox"]}
        yield _family("outbox", "Results and messages not yet delivered", "destination", waiting)
        yield _family("peer_away", "Peers that are being tried again", "peer", dict.fromkeys(status["outages"], 1))
        paused = dict.fromkeys(status["paused_stations"], 1)
        yield _family("station_paused", "Stations whose messages are paused", "station", paused)
        drift = dict(list(self._store.scores.drift().items())[:MOST_STATIONS])
        yield _family("score_drift", "A station's recent median similarity less the site's", "station", drift)


def _family(name: str, words: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"priorcheck_{name}", words, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
