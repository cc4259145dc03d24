"""What the node is doing, and with each study. It is read from the store, and needs none of the heavy imports."""

import time
from typing import Any

from node.config.settings import Config
from node.support.wording import moment
from storage.locks import is_served
from storage.store import Store
from storage.studies import Study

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


def study_line(store: Store, study: Study) -> dict[str, Any]:
    results: list[dict[str, Any]] = [
        {
            "kind": result.kind,
            "sop_instance_uid": result.uid,
            "series_instance_uid": result.series,
            "series_description": result.description,
            "current": bool(result.current),
            "deliveries": [
                {
                    "destination": each.destination,
                    "state": "not taken" if each.state == "sent" and each.error else each.state,
                    "sent": moment(each.sent_at),
                    "error": each.error,
                }
                for each in store.outbox.of_result(result.id)
            ],
        }
        for result in store.results.of_study(study.uid)
    ]
    alerts = [alert for film in store.images.films_of_study(study.uid) for alert in store.alerts.of_image(film.id)]
    errors = [each["error"] for result in results for each in result["deliveries"] if each["error"]]
    return {
        "study_instance_uid": study.uid,
        "accession_number": study.accession or None,
        "patient_id": study.patient or None,
        "received": moment(study.last_at),
        "state": study.state,
        "reason": study.reason or study.priors_error or next(iter(errors), None),
        "alerts": sorted({alert.kind for alert in alerts if alert.state != "dismissed"}),
        "results": results,
    }
