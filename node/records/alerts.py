"""Keep the stored alerts in step with what the checks find, so that one mistake has one number."""

from collections.abc import Iterable, Sequence

from pydantic import TypeAdapter

from node.domain.alerts import IN_RESULTS, MISFILING, Alert, AlertKind
from node.domain.film import Film
from node.domain.result import Result, Verdict
from node.records.films import Films, result_of
from storage.alerts import AlertPart, AlertState

VOUCHED = "A reviewer has confirmed that the film is filed rightly."
CAUSES = TypeAdapter(list[Alert])


def causes_of(*parts: AlertPart) -> list[Alert]:
    return [alert for part in parts for alert in CAUSES.validate_json(part.causes)]


class Alerts:
    def __init__(self, films: Films) -> None:
        self._films, self._table = films, films.store.alerts

    def reviewed(self, image: int, state: AlertState) -> bool:
        """Whether a reviewer has settled, that way, whose film this is."""
        return any(part.state == state and part.kind in MISFILING for part in self._table.of_image(image))

    def open_number(self, image: int, *kinds: AlertKind) -> int | None:
        found = (part for part in self._table.of_image(image) if part.state == AlertState.OPEN and part.kind in kinds)
        return next((part.number for part in found), None)

    def without_dismissed(self, film: Film, result: Result) -> Result:
        """A dismissal covers its whole kind on its own film. A lasting one covers its codes on the patient's others."""
        kinds = {AlertKind(part.kind) for part in _dismissed(self._table.of_image(film.id)) if part.kind in IN_RESULTS}
        record = self._table.of_patient(film.header.patient_key) if film.header.patient_key else []
        lasting = {alert.key for alert in causes_of(*_dismissed(record)) if alert.kind.row.lasting}
        kept = tuple(alert for alert in result.alerts if alert.kind not in kinds and alert.key not in lasting)
        kinds |= {alert.kind for alert in result.alerts} - {alert.kind for alert in kept}
        changes: dict[str, object] = {"alerts": kept, "dismissed": tuple(sorted(kinds))}
        if AlertKind.WRONG_PATIENT in kinds:
            changes["likely_owner"] = None
            if result.identity.verdict == Verdict.MISMATCH:
                vouched = {"verdict": Verdict.INCONCLUSIVE, "reason": VOUCHED}
                changes["identity"] = result.identity.model_copy(update=vouched)
        return result.model_copy(update=changes)

    def follow_result(self, film: Film, result: Result, now: float, notified: bool, number: int | None = None) -> None:
        """`number` is that of an alert which is moving to this film."""
        standing = {part.kind: part for part in self._table.of_image(film.id)}
        for kind in IN_RESULTS:
            found, part = [alert for alert in result.alerts if alert.kind == kind], standing.get(kind)
            joined = (number or self._same_mistake(film, result)) if found and not part and kind in MISFILING else None
            self._follow(part, found, film.id, film.header.station, now, notified, joined)

    def follow_report(
        self, stations: dict[int, str], found: Sequence[tuple[int, Alert]], amended: bool, now: float, notified: bool
    ) -> None:
        """`stations` has a study's films. The study has one open alert at most, on the first film in `found`."""
        parts = [part for film in stations for part in self._table.of_image(film) if part.kind not in IN_RESULTS]
        settled = {alert.key for part in parts if part.state != AlertState.OPEN for alert in causes_of(part)}
        fresh = [(film, alert) for film, alert in found if alert.key not in settled]
        for part in parts:
            gone = {alert.key for alert in causes_of(part)}.isdisjoint(alert.key for _, alert in found)
            mended = part.state == AlertState.CONFIRMED and amended and gone
            if mended or (part.state == AlertState.OPEN and not fresh):
                self._table.close(part, AlertState.CORRECTED if amended else AlertState.WITHDRAWN, now)
        if fresh:
            film, waiting = fresh[0][0], next((part for part in parts if part.state == AlertState.OPEN), None)
            self._follow(waiting, [alert for _, alert in fresh], film, stations[film], now, notified)

    def close_on_refiling(self, image: int, now: float) -> None:
        self._films.store.reports.release(image)
        for part in self._table.of_image(image):
            if part.kind not in IN_RESULTS:
                # What it quotes of one patient's report must not go with the film to another.
                self._table.restate(part.id, image, _stored([AlertKind(part.kind).alert("left_study")]))
            self._table.close(part, AlertState.CORRECTED, now)

    def _follow(
        self,
        part: AlertPart | None,
        found: list[Alert],
        image: int,
        station: str,
        now: float,
        notified: bool,
        number: int | None = None,
    ) -> None:
        """Open, reword or withdraw the part, so that it says what was `found`. Every alert is opened here."""
        if found and not part:
            self._table.open(image, found[0].kind, _stored(found), station, now, number, notified)
        elif part and found:
            self._table.restate(part.id, image, _stored(found))
        elif part and part.state == AlertState.OPEN:
            self._table.close(part, AlertState.WITHDRAWN, now)

    def _same_mistake(self, film: Film, result: Result) -> int | None:
        """The number of an open alert on this film, on another of its study, or on the other half of a swap."""
        images = [image.id for image in self._films.store.images.films_of_study(film.header.study_instance_uid)]
        if number := next(filter(None, (self.open_number(image, *MISFILING) for image in images)), None):
            return number
        owner = self._films.header_of(result.likely_owner)
        theirs = self._table.of_patient(owner.patient_id) if owner else []
        return next((part.number for part in theirs if self._points_at(part, film)), None)

    def _points_at(self, part: AlertPart, film: Film) -> bool:
        result = result_of(self._films.store.images.get(part.image)) if part.state == AlertState.OPEN else None
        owner = self._films.header_of(result.likely_owner) if result and part.kind in MISFILING else None
        return owner is not None and owner.same_patient(film.header)


def _dismissed(parts: Iterable[AlertPart]) -> list[AlertPart]:
    return [part for part in parts if part.state == AlertState.DISMISSED]


def _stored(alerts: list[Alert]) -> str:
    return CAUSES.dump_json(alerts).decode()
