"""What the node asks of a PACS, whichever protocol it speaks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from pydicom import Dataset

from node.dicom.net.arrival import Arrival

Level = Literal["STUDY", "SERIES", "IMAGE"]
MOST_ANSWERS = 20_000


@dataclass(frozen=True)
class Instance:
    study: str
    series: str
    uid: str


@dataclass(frozen=True)
class Inbox:
    """Where retrieved objects go. `expect` is told before a C-MOVE, whose object comes in by the listener."""

    new_arrival: Callable[[str, str, str], Arrival]
    take: Callable[[Arrival], None]
    expect: Callable[[str, bool], None] | None = None


class Archive(Protocol):
    """Each method raises PeerUnavailable if the peer is away, and PeerError if it refuses."""

    def echo(self) -> None: ...

    def find(self, level: Level, **keys: str) -> list[Dataset]:
        """An empty key asks for that attribute."""

    def retrieve(self, instance: Instance) -> None: ...
    def store(self, dataset: Dataset, offer: Callable[[], bool] = ...) -> None:
        """`offer` is called once the peer is there and before anything leaves; False calls it off."""

    def close(self) -> None: ...
