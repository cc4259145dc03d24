"""Send each scene through the PACS to a node, and keep what comes back."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

from pydicom import Dataset

from node.config.loading import validate
from node.config.settings import Web
from node.demo.pacs import HOST, TITLE, MemoryPacs
from node.demo.scenes import Scene
from node.dicom.files.header import read_header
from node.dicom.files.values import encode
from node.records.films import result_of
from node.records.lines import stored_line
from node.results.picture import draw
from node.service import Node
from node.support.errors import NodeError
from storage.files import write_private
from storage.studies import BUSY

PATIENCE = 300
ANY_PORT = {"port": 0}
"""The system chooses one as it binds, so nobody else can take it first."""


@dataclass(frozen=True)
class Played:
    scene: Scene
    lines: list[dict[str, Any]] = field(default_factory=list)
    description: str | None = None
    """That of the report which reached the PACS."""


@contextmanager
def stage(device: str) -> Iterator[tuple[Node, MemoryPacs]]:
    """A node and its PACS. The node's store is deleted afterwards."""
    with tempfile.TemporaryDirectory() as scratch, MemoryPacs() as pacs:
        peer = {"host": HOST, "port": pacs.port, "ae_title": TITLE}
        settings = {"device": device, "quiet_seconds": 0.2, "pacs": peer, "limits": {"free_disk_mb": 0}}
        config = validate(settings, Path(scratch, "demo.toml"))
        with Node(config.model_copy(update={"listen": config.listen.model_copy(update=ANY_PORT)})) as node:
            yield node, pacs


@contextmanager
def review_pages(node: Node) -> Iterator[tuple[str | None, str]]:
    """Gives their address, and the password of the reviewer `demo`."""
    from node.web.accounts import Accounts, random_password
    from node.web.server import serve_web

    Accounts(node.store).add("demo", password := random_password())
    with serve_web(node, Web().model_copy(update=ANY_PORT)) as web:
        yield web.address, password


def play(node: Node, pacs: MemoryPacs, scenes: Iterable[Scene], out: Path) -> Iterator[Played]:
    for number, scene in enumerate(scenes, 1):
        if scene.dataset and scene.forwarded:
            yield _forward(node, pacs, scene, scene.dataset, out / f"{number:02}")
            continue
        if scene.dataset:
            pacs.add(scene.dataset)
        yield Played(scene)


def _forward(node: Node, pacs: MemoryPacs, scene: Scene, dataset: Dataset, stem: Path) -> Played:
    header = read_header(dataset)
    try:
        pacs.forward(dataset, node.listener.port, node.config.listen.ae_title)
    except (ValueError, AttributeError):
        return Played(Scene(f"{scene.caption}: left out, it is too malformed to be sent", None))
    # The node has it now, and a long folder must not fill the memory.
    dataset.pop("PixelData", None)
    if not node.wakeup.wait_until(lambda: not any(node.store.studies.counts()[state] for state in BUSY), PATIENCE):
        raise NodeError(f"the node did not finish a study within {PATIENCE} s.")
    films, images = node.records.films, node.store.images.with_uid(header.sop_instance_uid)[-1:]
    reports = pacs.results(header.study_instance_uid)
    for image in images:
        if (film := films.load(image.id)) and (result := result_of(image)) and reports:
            prior = films.load(result.baseline.film) if result.baseline else None
            draw(film, result, prior).save(png := BytesIO(), "PNG")
            write_private(stem.with_suffix(".png"), png.getvalue())
            write_private(stem.with_suffix(".sr.dcm"), encode(reports[-1]))
            return Played(scene, [stored_line(films, image)], reports[-1].SeriesDescription)
    return Played(scene, [stored_line(films, image) for image in images])
