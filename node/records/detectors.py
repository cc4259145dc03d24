"""Watch each station's films for a fault of its detector, and put one alert for it on one film."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cache, partial
from io import BytesIO

import numpy as np

from models.artifacts.blots import View, find_spots
from models.artifacts.marks import FilmMarks, Frame, Kind
from models.artifacts.recurrence import NEEDED, PATIENTS, has_gone, recurring
from models.artifacts.windows import Windows
from models.numeric import Floats
from node.checks.quality import detector_alert
from node.domain.alerts import Alert, AlertKind
from node.domain.film import Film
from node.domain.result import Result
from node.records.films import Films
from storage.alerts import AlertPart, AlertState
from storage.stations import StoredFault

LEARNED_AT = 76
ONE_PERSON = 0.6  # the similarity from which two films without a patient ID are taken for one person's
FAMILIES: dict[int, str] = {Kind.COLUMN: "line", Kind.ROW: "line", Kind.STRIPES: "stripes", Kind.BLOT: "blot"}


class DetectorMonitor:
    """Films without a station name count as one station's."""

    def __init__(self, films: Films) -> None:
        self._films, self._stations = films, films.store.stations

    def observe(self, film: Film, result: Result) -> list[partial[None]]:
        """Look at a film that is checked for the first time. Returns what to write, for the result's transaction."""
        header, kept = film.header, self._stations.recent_marks(film.header.station)
        acquired = header.acquired.toordinal() if header.acquired else None
        days = [each.acquired for each in kept if each.acquired]
        # A copy is not another exposure, and a film from the archive says nothing of the detector as it is now.
        # Today's films count even after a station's clock has run ahead.
        archived = acquired and len(days) == PATIENTS and acquired < min(*days, date.today().toordinal() - 1)
        if result.repeats or result.copy_of or archived:
            return []
        own = header.patient_key or header.study_instance_uid
        others = [each for each in kept if each.image != film.id and (each.patient or each.study) != own]
        recent = [_unpacked(each.content, each.image) for each in others[: PATIENTS - 1]]
        model, view = self._stations.model(header.station), _view(film)
        windows = Windows(np.load(BytesIO(model))) if model else Windows.initial()
        marks = FilmMarks(view.frame, [*film.analysis.marks, *find_spots(view, windows)], film.id)
        beside = [each.film for each in recent]
        writes = [partial(self._stations.add_marks, header.station, film.id, acquired, _packed(marks), beside)]
        faults = []
        for fault in filter(_is_followed, self._stations.faults(header.station)):
            faults.append(now := replace(fault, present=not has_gone(_places(fault), [marks, *recent])))
            writes += [partial(self._stations.save_fault, now)] * (now != fault)
        faults = list(filter(_is_followed, faults))
        shown = [fault for fault in faults if marks.shown_by(_places(fault)).any()]
        # One film has one alert of a kind, and a review of it must be about one thing.
        if not result.alert(AlertKind.QUALITY) and not self._stations.carried_by(film.id):
            if orphan := next(filter(self._lost_its_alert, shown), None):
                writes.append(partial(self._stations.save_fault, replace(orphan, image=film.id)))
            else:
                writes += self._new_fault(film, marks, recent, faults)
        striped = any(mark.kind == Kind.STRIPES for mark in marks.marks)
        if not striped and all(fault.state == AlertState.DISMISSED for fault in shown):
            np.save(updated := BytesIO(), windows.updated(view.at(LEARNED_AT)).unmixing)
            writes.append(partial(self._stations.save_model, header.station, updated.getvalue()))
        return writes

    def with_fault(self, film: Film, result: Result) -> Result:
        """The result with its station's alert, if this is the film that carries it."""
        fault = self._stations.carried_by(film.id)
        # Re-filing a film closes its alerts, and is no reason to review a fault again.
        if not fault or (fault.state != AlertState.OPEN and not self._has_alert(fault)):
            return result
        return result.model_copy(update={"alerts": (Alert.model_validate_json(fault.cause), *result.alerts)})

    def note_review(self, alert: AlertPart, state: AlertState) -> None:
        """The fault remembers it, since the alert goes when its film does."""
        if alert.kind == AlertKind.QUALITY and (fault := self._stations.carried_by(alert.image)):
            self._stations.save_fault(replace(fault, state=state))

    def films_showing(self, image_id: int) -> dict[int, list[tuple[int, int, int, int]]]:
        """If the film carries a fault's alert: it, then the station's latest films that show the fault, with boxes."""
        if not (fault := self._stations.carried_by(image_id)):
            return {}
        places = _places(fault)
        found = {image_id: places[0].boxes()}
        for kept in self._stations.recent_marks(fault.station):
            film_marks = _unpacked(kept.content, kept.image)
            if (shown := film_marks.shown_by(places).any(axis=(1, 2))).any():
                found[kept.image] = FilmMarks(film_marks.frame, film_marks.table[shown]).boxes()
        return found

    def _new_fault(
        self, film: Film, marks: FilmMarks, recent: list[FilmMarks], faults: list[StoredFault]
    ) -> list[partial[None]]:
        known = [place for fault in faults for place in _places(fault)]
        found = recurring(marks, recent, known, cache(self._stored_view))
        found = [each for each in found if self._people([film.id, *each.films]) >= NEEDED[each.mark.kind]]
        if not found:
            return []
        family, station = FAMILIES[found[0].mark.kind], film.header.station
        place = [marks.frame, [each.mark for each in found if FAMILIES[each.mark.kind] == family]]
        waiting = (fault for fault in faults if fault.state == AlertState.OPEN and fault.present)
        # Whoever repairs one line will find the other, so it needs no alert of its own.
        if fault := next((fault for fault in waiting if fault.family == family), None):
            places = json.dumps([*json.loads(fault.places), place])
            return [partial(self._stations.save_fault, replace(fault, places=places))]
        cause = detector_alert(station, found[0], len(recent) + 1).model_dump_json()
        return [partial(self._stations.add_fault, station, film.id, family, cause, json.dumps([place]))]

    def _stored_view(self, image_id: int) -> View | None:
        return _view(film) if (film := self._films.load(image_id)) else None

    def _people(self, image_ids: Sequence[int]) -> int:
        """Films with a patient ID are of different patients already. For the others, the pictures tell."""
        images = list(filter(None, map(self._films.store.images.get, image_ids)))
        nameless: list[Floats] = []
        for film in filter(None, (self._films.current(image.id) for image in images if image.patient is None)):
            if all(film.analysis.identity.vector @ other < ONE_PERSON for other in nameless):
                nameless.append(film.analysis.identity.vector)
        return len(nameless) + sum(image.patient is not None for image in images)

    def _lost_its_alert(self, fault: StoredFault) -> bool:
        """Whether its film was forgotten or withdrawn before anybody had reviewed it."""
        return fault.state == AlertState.OPEN and not self._has_alert(fault)

    def _has_alert(self, fault: StoredFault) -> bool:
        alerts = self._films.store.alerts.of_image(fault.image) if fault.image else []
        return any(alert.kind == AlertKind.QUALITY for alert in alerts)


def _is_followed(fault: StoredFault) -> bool:
    """All are, but for those that were confirmed and have since been mended."""
    return fault.present or fault.state != AlertState.CONFIRMED


def _view(film: Film) -> View:
    analysis, header = film.analysis, film.header
    return View(analysis.pose.apply(analysis.pixels), analysis.crop, Frame(header.columns, header.rows))


def _places(fault: StoredFault) -> list[FilmMarks]:
    return [FilmMarks(Frame(*frame), marks) for frame, marks in json.loads(fault.places)]


def _packed(film_marks: FilmMarks) -> bytes:
    return np.append(film_marks.frame, film_marks.table).astype("<f4").tobytes()


def _unpacked(content: bytes, film: int) -> FilmMarks:
    values = np.frombuffer(content, "<f4")
    return FilmMarks(Frame(*values[:2].tolist()), values[2:], film)
