"""priorcheck audit"""

import contextlib
from collections import Counter
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from node.cli.cluster import Key
from node.cli.common import AsJson, DeviceOption, ModelOption, config_of, model_named, note
from node.cli.output import counted, emit, progress, say, table

DATE = ["%Y-%m-%d", "%Y%m%d"]
SHOWN = 20


def audit(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", exists=True, file_okay=False, help="A folder of DICOM files.")
    ] = None,
    first: Annotated[
        datetime | None, typer.Option("--from", formats=DATE, metavar="DATE", help="Audit the PACS, from this day.")
    ] = None,
    last: Annotated[
        datetime | None, typer.Option("--to", formats=DATE, metavar="DATE", help="To this day; by default today.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where the ranked list goes.")] = Path(
        "priorcheck-audit"
    ),
    reports: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", exists=True, help="A file or folder of reports to weigh too. It may be repeated."),
    ] = None,
    store: Annotated[
        bool, typer.Option("--store", help="Also fill the node's store, so that it knows these patients.")
    ] = False,
    send: Annotated[bool, typer.Option("--send", help="Send the PACS a result for each study with an alert.")] = False,
    rate: Annotated[
        float, typer.Option(min=0.01, help="The most studies or images to ask the PACS for in a second.")
    ] = 2,
    ae_title: Annotated[str | None, typer.Option(help="Call the PACS, and take its C-MOVEs, under this title.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Take its C-MOVEs on this port.")] = None,
    model: ModelOption = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the networks on this Dask scheduler's workers.")
    ] = None,
    cluster_key: Key = None,
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Check every film of a folder or a PACS, and rank the alerts.

    Films go in date order, each against the earlier ones. If it is interrupted, the same command
    carries on where it stopped.
    """
    if (folder is None) == (first is None) or (last and not first):
        raise typer.BadParameter("name a folder, or give --from to audit the PACS.")
    if first and first.date() > (last.date() if last else date.today()):
        raise typer.BadParameter("--from is later than --to.")
    if model and store:
        raise typer.BadParameter("the node's store takes the node's model, so leave --model out.")
    config = config_of(context) if first or store or send or context.obj else None

    from node.dicom.files.decoder import Decoders
    from node.support.priority import AUDIT, at_low_priority

    # Only beside a node is there anything to give way to.
    niceness = AUDIT if config else 0
    with contextlib.ExitStack() as stack:
        decoder = stack.enter_context(at_low_priority(Decoders, niceness))

        from models.inference.analyser import Analyser
        from models.inference.networks import Networks
        from node.audit import run, sources, worklist
        from node.audit.workspace import open_workspace
        from node.audit.yielding import yielding_to_node
        from node.config.settings import Cluster, Listen, Reports
        from node.modelops.placement import analysing
        from node.records import importing
        from node.records.report_files import reports_to_match
        from node.records.report_matching import ReportMatcher
        from node.records.reports import keep_reports, with_patients
        from storage.images import Origin

        written = reports_to_match(reports or ())
        records, manifest = stack.enter_context(
            open_workspace(config, out, f"{folder and folder.resolve()} {first}", store, model_named(model, config))
        )
        weighing = ReportMatcher(records.films, config.reports if config else Reports())
        if store:
            note(records.store, "audited", str(folder or "the PACS"))
        load = partial(Networks, manifest, config.device if config and device == "auto" else device)
        local = Analyser(at_low_priority(load, niceness), records.calibration.gate)
        cluster = Cluster(scheduler=scheduler, key=cluster_key) if scheduler else config.cluster if config else None
        analyser = stack.enter_context(analysing(local, cluster, live=False, tell=partial(say, error=True)))
        give_way = stack.enter_context(yielding_to_node(config))
        if folder:
            named = [path.resolve() for path in reports or ()]
            items = sources.folder_items(
                folder, out, [path for path in named if not folder.resolve().is_relative_to(path)]
            )
        else:
            assert config is not None
            assert first is not None
            listen = config.listen.model_dump() | {
                "ae_title": ae_title or config.listen.ae_title,
                "port": port or config.listen.port,
            }
            config = config.model_copy(update={"listen": Listen(**listen)})
            pacs = stack.enter_context(sources.PacsSource(config, records.store.spool, rate))
            days = pacs.days(first.date(), last.date() if last else date.today())
            items = [item for day in progress(days, "Asking the PACS") for item in pacs.items_of(day)]
        read = dict(give_way(progress(run.read_items(records, analyser, decoder, items), "Reading", len(items))))
        if not store:
            importing.drop_others(records, read.values())
        for image_id in give_way(
            progress(importing.in_date_order(records, (read[item] for item in items)), "Checking")
        ):
            importing.check(records, image_id)
        written = with_patients(records.store, written)
        keep_reports(records.store, written, Origin.AUDITED, records.clock())
        weighing.finish()
        if reports:
            matched = sum(records.store.reports.is_matched(report.digest) for report in written)
            say(f"{matched:,} of {counted(len(written), 'signed report')} matched a film.", error=True)

        # Only now, since a later film can move an alert.
        statuses: Counter[str] = Counter()
        for item in items:
            if image := records.store.images.get(read[item]):
                statuses[image.status] += 1
                if as_json:
                    emit(records.films.line(image, item.file))
                elif image.status == "unreadable":
                    say(f"{item.file or image.uid} is unreadable: {image.reason}", error=True)
        ranked = worklist.rank(records.films, {read[item]: item.file for item in reversed(items)})
        worklist.write_worklist(records.films, ranked, statuses["analysed"], out)
        if send and config:
            from node.audit.sending import send_results

            say(f"Sent {counted(send_results(config, records.films, manifest, ranked), 'result')}.", error=True)
    if not as_json:
        rows = [
            (
                place,
                ", ".join(alert.kind for alert in each.result.alerts),
                each.header.patient_id,
                each.file or each.header.study_instance_uid,
            )
            for place, each in enumerate(ranked[:SHOWN], 1)
        ]
        table(["Rank", "Alerts", "Patient", "Film"], rows)
    say(
        f"{counted(statuses['analysed'], 'film')} analysed, {statuses['skipped']:,} skipped, "
        f"{statuses['unreadable']:,} unreadable; {len(ranked):,} with alerts. "
        f"The ranked list is {out / worklist.PAGE} and {out / worklist.CSV}.",
        error=as_json,
    )
