"""A forwarded study as the JSON line of `priorcheck studies`. It needs none of the heavy imports."""

from typing import Any

from node.support.wording import moment
from storage.store import Store
from storage.studies import Study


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
