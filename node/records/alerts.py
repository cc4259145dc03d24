"""Keep the table of alerts in step with results, so that one mistake has one number."""

from node.domain.alerts import AlertKind
from node.domain.film import Film
from node.domain.result import Result, Verdict
from node.records.films import Films, result_of
from storage.alerts import AlertState, StoredAlert

MISFILING = AlertKind.WRONG_PATIENT, AlertKind.DUPLICATE
# These can be how the patient is made, so a reviewer's word holds for later films too.
LASTING = AlertKind.HEADER, AlertKind.ORIENTATION
LEFT_BEHIND = "It disagreed with the report of a study that it has since left."
VOUCHED = "A reviewer has confirmed that the film is filed rightly."


class Alerts:
    def __init__(self, films: Films) -> None:
        self._films, self._alerts = films, films.store.alerts

    def reviewed(self, image: int, state: AlertState) -> bool:
        """Whether a reviewer has settled, that way, whose film this is."""
        return any(alert.state == state and alert.kind in MISFILING for alert in self._alerts.of_image(image))

    def open_number(self, image: int, *kinds: AlertKind) -> int | None:
        found = (
            alert for alert in self._alerts.of_image(image) if alert.state == AlertState.OPEN and alert.kind in kinds
        )
        return next((alert.number for alert in found), None)

    def without_dismissed(self, film: Film, result: Result) -> Result:
        record = self._alerts.of_patient(film.header.patient_key) if film.header.patient_key else []
        lasting = {each.reason for each in record if each.state == AlertState.DISMISSED and each.kind in LASTING}
        kinds = {AlertKind(each.kind) for each in self._alerts.of_image(film.id) if each.state == AlertState.DISMISSED}
        kinds.discard(AlertKind.READING)
        kinds |= {alert.kind for alert in result.alerts if alert.reason in lasting}
        changes: dict[str, object] = {
            "alerts": tuple(alert for alert in result.alerts if alert.kind not in kinds),
            "dismissed": tuple(sorted(kinds)),
        }
        if AlertKind.WRONG_PATIENT in kinds:
            changes["likely_owner"] = None
            if result.identity.verdict == Verdict.MISMATCH:
                changes["identity"] = result.identity.model_copy(
                    update={"verdict": Verdict.INCONCLUSIVE, "reason": VOUCHED}
                )
        return result.model_copy(update=changes)

    def enter(self, film: Film, result: Result, now: float, told: bool, number: int | None = None) -> None:
        """`number` is that of an alert which is moving to this film."""
        # Reading alerts are no part of a result. They follow when the patient's reports are weighed again.
        standing = {alert.kind: alert for alert in self._alerts.of_image(film.id) if alert.kind != AlertKind.READING}
        self._films.store.reports.set_pending(film.header.patient_id, True)
        for alert in result.alerts:
            if alert.kind not in standing:
                joined = (number or self._same_mistake(film, result)) if alert.kind in MISFILING else None
                self._alerts.open(film.id, alert.kind.value, alert.reason, film.header.station, now, joined, told)
            elif standing[alert.kind].reason != alert.reason:
                self._alerts.update(standing[alert.kind].id, reason=alert.reason)
        for kind, stored in standing.items():
            if stored.state == AlertState.OPEN and not result.alert(AlertKind(kind)):
                self._alerts.close(stored, AlertState.WITHDRAWN, now)

    def close_on_refiling(self, image: int, now: float) -> None:
        self._films.store.reports.release(image)
        for alert in self._alerts.of_image(image):
            # What it quotes of one patient's report must not go with the film to another.
            reason = LEFT_BEHIND if alert.kind == AlertKind.READING else alert.reason
            self._alerts.close(alert, AlertState.CORRECTED, now, reason=reason)

    def _same_mistake(self, film: Film, result: Result) -> int | None:
        """The number of an open alert on this film, on another of its study, or on the other half of a swap."""
        images = [image.id for image in self._films.store.images.films_of_study(film.header.study_instance_uid)]
        if number := next(filter(None, (self.open_number(image, *MISFILING) for image in images)), None):
            return number
        owner = self._films.header_of(result.likely_owner)
        theirs = self._alerts.of_patient(owner.patient_id) if owner else []
        return next((alert.number for alert in theirs if self._points_at(alert, film)), None)

    def _points_at(self, alert: StoredAlert, film: Film) -> bool:
        image = self._films.store.images.get(alert.image)
        result = result_of(image) if image and alert.state == AlertState.OPEN else None
        owner = self._films.header_of(result.likely_owner) if result and alert.kind in MISFILING else None
        return owner is not None and owner.same_patient(film.header)
