"""Write an audit's alerts into the PACS, when asked to."""

import contextlib
from collections.abc import Sequence

from models.inference.manifest import Manifest
from node.audit.worklist import Ranked
from node.config.settings import PACS, Config
from node.dicom.net.connect import connect
from node.domain.alerts import IN_RESULTS
from node.domain.result import outcome_of
from node.records.films import Films
from node.results.attachments import attachments
from node.results.structured_report import build_report
from node.support.errors import NotAccepted
from storage.images import Origin


def send_results(config: Config, films: Films, manifest: Manifest, ranked: Sequence[Ranked]) -> int:
    """One for each study with an alert. The UIDs follow from the outcome, so auditing twice files nothing twice."""
    sent = 0
    with connect(config, PACS) as archive:
        alerted = (each.header for each in ranked if each.result.reasons.keys() & IN_RESULTS)
        for study, patient in dict.fromkeys((header.study_instance_uid, header.patient_id) for header in alerted):
            images = films.store.images.films_of_study(study)
            # The node itself keeps the result of a forwarded study up to date.
            if any(image.origin == Origin.FORWARDED for image in images):
                continue
            checked = filter(None, map(films.checked, images))
            own = [film for film in checked if film.header.patient_id == patient and not film.result.repeats]
            three_d, seed = config.sr_class == "comprehensive-3d", f"{patient} {outcome_of(own)}"
            archive.store(report := build_report(own, manifest, three_d=three_d, seed=seed))
            for attachment in attachments(report, own, films.load, config.picture, config.presentation_state):
                with contextlib.suppress(NotAccepted):
                    archive.store(attachment)
            sent += 1
    return sent
