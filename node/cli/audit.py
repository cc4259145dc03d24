"""priorcheck audit"""

from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from node.cli.cluster import Key
from node.cli.common import config_of, model_named, user
from node.cli.options import AsJson, DeviceOption, ModelOption, folder_argument, folder_option
from node.cli.output import emit, progress, say, table
from node.support.wording import counted

DATE = ["%Y-%m-%d", "%Y%m%d"]
SHOWN = 20


def audit(
    context: typer.Context,
    folder: Annotated[Path | None, folder_argument("A folder of DICOM files.", "[DIR]")] = None,
    first: Annotated[
        datetime | None, typer.Option("--from", formats=DATE, metavar="DATE", help="Audit the PACS, from this day.")
    ] = None,
    last: Annotated[
        datetime | None, typer.Option("--to", formats=DATE, metavar="DATE", help="To this day; by default today.")
    ] = None,
    out: Annotated[Path, folder_option("Where the ranked list goes.", exists=False)] = Path("priorcheck-audit"),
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

    # Only beside a node is there anything to give way to. The decoder starts while the rest is imported.
    with at_low_priority(Decoders, niceness := AUDIT if config else 0) as decoder:
        from node.audit.run import Audit
        from node.audit.worklist import CSV, PAGE
        from node.config.settings import Cluster

        statuses, ranked = Audit(
            source=folder or ((first or datetime.now()).date(), (last or datetime.now()).date()),
            out=out,
            config=config and (config.listening_as(ae_title, port) if first else config),
            model=model_named(model, config),
            device=config.device if config and device == "auto" else device,
            cluster=Cluster(scheduler=scheduler, key=cluster_key) if scheduler else config.cluster if config else None,
            reports=reports or (),
            stored_by=user() if store else None,
            send=send,
            rate=rate,
            niceness=niceness,
            progress=progress,
            tell=partial(say, error=True),
            show=emit if as_json else None,
        ).run(decoder)
    if not as_json:
        rows = [
            (place, ", ".join(each.result.reasons), each.header.patient_id, each.file or each.header.study_instance_uid)
            for place, each in enumerate(ranked[:SHOWN], 1)
        ]
        table(["Rank", "Alerts", "Patient", "Film"], rows)
    counts = f"{counted(statuses['analysed'], 'film')} analysed, {statuses['skipped']:,} skipped, "
    counts += f"{statuses['unreadable']:,} unreadable; {len(ranked):,} with alerts"
    say(f"{counts}. The ranked list is {out / PAGE} and {out / CSV}.", error=as_json)
