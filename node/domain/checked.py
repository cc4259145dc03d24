"""A checked film, from which DICOM results are made."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from node.domain.film import Header
from node.domain.result import Result


@dataclass(frozen=True)
class CheckedFilm:
    """A film's result, with the headers of the priors that were offered to it."""

    id: int
    header: Header
    result: Result
    priors: Sequence[Header]

    @property
    def named_priors(self) -> list[Header]:
        """Those that were used, and that are filed under the same patient: a result refers to nobody else's."""
        used = self.result.identity.priors
        return [prior for prior in self.priors if prior.sop_instance_uid in used and self.header.same_patient(prior)]


def outcome_of(films: Sequence[CheckedFilm]) -> str:
    """What a reader would act on. A new result is sent only when this changes; similarities are not part of it."""
    return json.dumps(
        sorted(
            [
                film.header.sop_instance_uid,
                film.header.issuer,
                film.result.identity.verdict,
                sorted(film.result.reasons),
                sorted(
                    f"{finding.label} {finding.side} {finding.zone} {finding.change}"
                    for finding in film.result.findings
                ),
                sorted(f"{finding.label} {finding.side} {finding.zone}" for finding in film.result.resolved),
            ]
            for film in films
        )
    )
