"""From what files hold to what the networks make of it."""

from collections.abc import Sequence

from models.analyser import Analyser
from models.analysis import Analysis
from node.dicom.reader import Contents, Refusal


def analyse(analyser: Analyser, batch: Sequence[Contents]) -> list[Analysis | Refusal]:
    seen = iter(analyser.analyse([each.image for each in batch if not isinstance(each.image, Refusal)]))
    outcomes = [each.image if isinstance(each.image, Refusal) else next(seen) for each in batch]
    return [Refusal("skipped", each) if isinstance(each, str) else each for each in outcomes]
