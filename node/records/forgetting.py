"""Remove all that the store holds of a patient."""

import json
import math

from node.records.films import Films
from node.records.report_matching import report_of
from node.support.errors import NodeError
from storage import upkeep
from storage.images import Image
from storage.tombstones import Tombstones


def images_of(films: Films, patient: str, issuer: str | None) -> list[Image]:
    """With those that are still unread or were unreadable, which are known only by their study."""
    images = films.store.images
    studies = films.store.studies.latest(-1, patient=patient)
    unplaced = [image for study in studies for image in images.of_study(study.uid) if image.patient is None]
    found = [*images.of_patient(patient), *unplaced]
    return [image for image in found if issuer is None or not image.header or films.header(image).issuer == issuer]


def forget(films: Films, patient: str, issuer: str | None, now: float) -> tuple[int, bool]:
    """Returns how many images went, and whether the note that outlives the data folder could be written."""
    issuers = {films.header(image).issuer for image in images_of(films, patient, issuer) if image.header}
    if len(issuers - {""}) > 1:
        named = ", ".join(sorted(map(repr, issuers)))
        raise NodeError(
            f"this ID comes from several issuers ({named}), who may mean different people.\nName one with --issuer."
        )
    noted = Tombstones(films.store).add(json.dumps([patient, issuer]), now)
    return _erase(films, patient, issuer, math.inf), noted


def forget_again(films: Films) -> None:
    """After a restore. What came in since a patient was forgotten is new, and stays."""
    tombstones = Tombstones(films.store)
    if not (times := tombstones.times()):
        return
    store = films.store
    tables = store.images, store.studies, store.trail, store.reports
    for patient in {patient for table in tables for patient in table.patients()}:
        issuers = {films.header(image).issuer for image in store.images.of_patient(patient)}
        issuers |= {report_of(films, each).patients[patient] for each in store.reports.of_patient(patient)}
        for issuer in {None, *issuers}:
            if when := times.get(tombstones.mark(json.dumps([patient, issuer]))):
                _erase(films, patient, issuer, when)


def _erase(films: Films, patient: str, issuer: str | None, before: float) -> int:
    store = films.store
    with store.records_lock, store.transaction():
        images = [image for image in images_of(films, patient, issuer) if image.received_at <= before]
        upkeep.erase(store, patient, [image.id for image in images], every_study=issuer is None, before=before)
        # Those of the erased films have gone with them. One that names no issuer may be this patient's.
        for report in store.reports.of_patient(patient):
            fits = report_of(films, report).patients[patient] in (issuer, "")
            theirs = issuer is None or (report.image is None and fits)
            if theirs and report.received_at <= before:
                store.reports.delete(report.id)
    upkeep.scrub(store)
    return len(images)
