"""From what files hold to what the networks make of it."""

from collections.abc import Sequence
from typing import Protocol

from models.inference.analysis import Analysis
from models.inference.picture import Picture
from node.dicom.files.reader import Contents, Refusal


class BatchAnalyser(Protocol):
    """An Analyser here, or a cluster of them."""

    @property
    def batch(self) -> int: ...
    def analyse(self, pictures: Sequence[Picture]) -> list[Analysis | str]: ...


def analyse(analyser: BatchAnalyser, batch: Sequence[Contents]) -> list[Analysis | Refusal]:
    seen = iter(analyser.analyse([each.image for each in batch if not isinstance(each.image, Refusal)]))
    outcomes = [each.image if isinstance(each.image, Refusal) else next(seen) for each in batch]
    return [Refusal("skipped", each) if isinstance(each, str) else each for each in outcomes]
