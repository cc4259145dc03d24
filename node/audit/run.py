"""A whole audit: read every image, check the films in date order, compare the reports, and write the worklist."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from models.inference.analyser import Analyser
from models.inference.networks import Device, Networks
from node.audit.analyse import read_items
from node.audit.sending import send_results
from node.audit.sources import Item, PacsSource, folder_items
from node.audit.worklist import Ranked, rank, write_worklist
from node.audit.workspace import open_workspace
from node.audit.yielding import yielding_to_node
from node.config.settings import Cluster, Config, Reports
from node.dicom.files.decoder import Decoders
from node.modelops.placement import analysing
from node.records import importing
from node.records.lines import stored_line
from node.records.records import Records
from node.records.report_files import reports_to_match
from node.records.report_matching import ReportMatcher
from node.support.priority import at_low_priority
from node.support.wording import counted


@dataclass(frozen=True)
class Audit:
    source: Path | tuple[date, date]
    """A folder, or the first and last day to ask the PACS for."""
    out: Path
    config: Config | None
    model: Path
    device: Device
    cluster: Cluster | None
    reports: Sequence[Path]
    stored_by: str | None
    """The user, if the films also go into the node's store."""
    send: bool
    rate: float
    niceness: int
    progress: Callable[..., Iterable[Any]]
    tell: Callable[[str], None]
    show: Callable[[dict[str, Any]], None] | None
    """Is given each image's JSON line. Without it, only the unreadable images are told of."""

    def run(self, decoder: Decoders) -> tuple[Counter[str], list[Ranked]]:
        """Returns how many images have each status, and the worklist."""
        config, reports = self.config, reports_to_match(self.reports)
        with open_workspace(config, self.out, self.source, self.stored_by, self.model) as (records, manifest):
            matcher = ReportMatcher(records.films, config.reports if config else Reports())
            networks = at_low_priority(partial(Networks, manifest, self.device), self.niceness)
            read = self._check_all(records, Analyser(networks, records.calibration.gate), decoder)
            matched = matcher.import_reports(reports).matched
            if self.reports:
                self.tell(f"{matched:,} of {counted(len(reports), 'signed report')} matched a film.")
            # Only now, since a later film can move an alert.
            statuses = Counter(self._statuses(records, read))
            ranked = rank(records.films, {image: item.file for item, image in reversed(read.items())})
            write_worklist(records.films, ranked, statuses["analysed"], self.out)
            if self.send and config:
                self.tell(f"Sent {counted(send_results(config, records.films, manifest, ranked), 'result')}.")
        return statuses, ranked

    def _check_all(self, records: Records, local: Analyser, decoder: Decoders) -> dict[Item, int]:
        """Each item, in the source's order, with the ID of its image."""
        with contextlib.ExitStack() as stack:
            analyser = stack.enter_context(analysing(local, self.cluster, live=False, tell=self.tell))
            give_way = stack.enter_context(yielding_to_node(self.config))
            if isinstance(self.source, Path):
                items = folder_items(self.source, self.out, self.reports)
            else:
                assert self.config is not None
                pacs = stack.enter_context(PacsSource(self.config, records.store.spool, self.rate))
                days = self.progress(pacs.days(*self.source), "Asking the PACS")
                items = [item for day in days for item in pacs.items_of(day)]
            read = dict(give_way(self.progress(read_items(records, analyser, decoder, items), "Reading", len(items))))
            read = {item: read[item] for item in items}
            if not self.stored_by:
                importing.drop_others(records, read.values())
            for image_id in give_way(self.progress(importing.in_date_order(records, read.values()), "Checking")):
                importing.check(records, image_id)
        return read

    def _statuses(self, records: Records, read: dict[Item, int]) -> Iterable[str]:
        for item, image_id in read.items():
            if image := records.store.images.get(image_id):
                if self.show:
                    self.show(stored_line(records.films, image, item.file))
                elif image.status == "unreadable":
                    self.tell(f"{item.file or image.uid} is unreadable: {image.reason}")
                yield image.status
