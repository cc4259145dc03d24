"""From what files hold to what the networks make of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Protocol

from models.analyser import Analyser
from models.analysis import Analysis
from models.picture import Picture
from node.dicom.reader import Contents, Refusal
from node.settings import Cluster


class Analysing(Protocol):
    """An Analyser here, or a cluster of them."""

    @property
    def batch(self) -> int: ...
    def analyse(self, pictures: Sequence[Picture]) -> list[Analysis | str]: ...


@contextmanager
def analysing(
    local: Analyser, settings: Cluster | None, live: bool, tell: Callable[[str], None]
) -> Iterator[Analysing]:
    """An audit wants to hear at once of a cluster that is not there. The live node goes on without it."""
    if settings is None:
        yield local
        return
    from node.cluster.remote import RemoteAnalyser

    with closing(RemoteAnalyser(local, settings, live, tell)) as remote:
        if not live:
            remote.connect()
        yield remote


def analyse(analyser: Analysing, batch: Sequence[Contents]) -> list[Analysis | Refusal]:
    seen = iter(analyser.analyse([each.image for each in batch if not isinstance(each.image, Refusal)]))
    outcomes = [each.image if isinstance(each.image, Refusal) else next(seen) for each in batch]
    return [Refusal("skipped", each) if isinstance(each, str) else each for each in outcomes]
