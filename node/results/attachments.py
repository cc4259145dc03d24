"""What goes with a report, for viewers that do not draw one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from pydicom import Dataset

from node.domain.checked import CheckedFilm
from node.domain.film import Film
from node.domain.result import Verdict
from node.results.capture import build_capture
from node.results.presentation import build_presentation

KINDS = {"SR": "report", "OT": "picture", "PR": "presentation"}
"""By modality."""


def attachments(
    report: Dataset,
    films: Sequence[CheckedFilm],
    load: Callable[[int], Film | None],
    picture: Literal["notable", "always", "never"] = "notable",
    presentation_state: bool = True,
) -> Iterator[Dataset]:
    """`load` gives a film by its ID, and None for one that has gone."""
    for number, checked in enumerate(films, 1):
        result = checked.result
        wanted = picture == "always" or (picture == "notable" and (result.alerts or result.findings))
        if wanted and (film := load(checked.id)):
            yield build_capture(report, number, film, result, prior_to_show(checked, load))
        if presentation_state and result.findings:
            yield build_presentation(report, number, checked)


def prior_to_show(checked: CheckedFilm, load: Callable[[int], Film | None]) -> Film | None:
    """Only on a match, and only one filed under the same patient: any other may be someone else's."""
    result = checked.result
    if result.baseline is None or result.identity.verdict != Verdict.MATCH:
        return None
    prior = load(result.baseline.film)
    return prior if prior and checked.header.same_patient(prior.header) else None
