"""What the node is doing, read from the store, whether or not it is running."""

import time
from typing import Any

from node.config.settings import Config
from storage.locks import is_served
from storage.store import Store

NODE, REFUSED, OUTAGE, PAUSED = "node", "refused", "outage:", "paused:"


def read_status(config: Config, store: Store) -> dict[str, Any]:
    now, running = time.time(), is_served(store.folder)
    node, busy_since = store.node_state.get(NODE) or {}, store.studies.busy_since()
    # A running node goes by the settings that it started with.
    settings = node if running and node else config.model_dump(include={"silent", "max_age_days"})
    alerted, checked = store.alerts.rate()
    known = {*config.all_peers, *config.notify}
    return {
        "running": running,
        "since": node.get("since") if running else None,
        "provider": node.get("provider"),
        "fallback": node.get("fallback"),
        "model": node.get("model"),
        "silent": settings["silent"],
        "max_age_days": settings["max_age_days"],
        "studies": store.studies.counts(),
        "unread_images": store.images.count_unread(),
        "queue_age_seconds": round(now - busy_since, 1) if busy_since else 0,
        "films": store.images.count_films(),
        "films_checked": checked,
        "films_alerted": alerted,
        "alert_rate": alerted / checked if checked else None,
        "alerts": store.alerts.counts(),
        "outbox": [
            row if row["destination"] in known else row | {"error": "it is no longer in the configuration"}
            for row in store.outbox.backlog()
        ],
        "outages": store.node_state.under(OUTAGE),
        "priors_errors": store.studies.priors_errors(),
        "paused_stations": sorted(store.node_state.under(PAUSED)),
        "last_refused": store.node_state.get(REFUSED),
        "free_disk_mb": store.spool.free_bytes() // 1_000_000,
    }
