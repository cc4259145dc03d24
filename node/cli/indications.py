"""priorcheck models train ranking, and priorcheck reports rank"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from node.cli.common import add_to_trail, config_if_any, model_named, opened
from node.cli.options import AsJson, DeviceOption, file_option
from node.cli.output import Columns, listing, percent, progress, say
from node.support.wording import counted


def train_predictor(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", exists=True, help="Files or folders of reports. By default the node's."),
    ] = None,
    out: Annotated[Path | None, file_option("Where it goes, if not into the node's store.", exists=False)] = None,
    as_json: AsJson = False,
) -> None:
    """Learn which findings go with which reasons for the exam. It compares five methods, and keeps the best."""
    from node.modelops.indications import PREDICTOR, stored_reports, train
    from node.records.report_files import read_reports
    from storage.files import write_private

    config = config_if_any(context)
    if not (config or (paths and out)):
        raise typer.BadParameter("without a configuration, name the reports and give --out.")
    if paths:
        reports = list(read_reports(paths))
    else:
        with opened(context) as (_, store):
            reports = list(stored_reports(store))
    predictor, count, compared = train(reports, config, progress)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_private(out, predictor.model_dump_json().encode())
    else:
        with opened(context) as (_, store):
            store.node_state.set(PREDICTOR, predictor.model_dump())
            add_to_trail(store, "trained the ranking", counted(count, "report"))
    lines = [{"method": method, **figures, "kept": method == predictor.method} for method, figures in compared.items()]
    tops = {f"Top {count}": percent(f"top_{count}") for count in (1, 3, 10)}
    listing(lines, as_json, {"On patients left out": "method", **tops, "Log loss": "{log_loss:.4f}".format_map})
    lacking = "" if "cnn" in compared else " The two networks were left out, since they need the train extra."
    learned = f"{counted(count, 'report')} and {len(predictor.findings)} findings"
    say(f"Kept {predictor.method}, from {learned}, in {out or 'the store'}.{lacking}", error=as_json)


def rank(
    context: typer.Context,
    reason: Annotated[str, typer.Argument(help='Why the film was asked for, such as "cough, no fever".')],
    age: Annotated[float | None, typer.Option(min=0, max=130, help="By default the film's, or the reason's.")] = None,
    sex: Annotated[Literal["F", "M"] | None, typer.Option(case_sensitive=False, help="Likewise.")] = None,
    film: Annotated[Path | None, file_option("Join with this film's odds.")] = None,
    source: Annotated[Path | None, file_option("By default the node's own.", "--ranker")] = None,
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Rank the findings to look for."""
    from node.modelops.indications import load_predictor, ranked

    config, seen = config_if_any(context), {}
    predictor = load_predictor(source, config)
    if film:
        from node.standalone import check_file

        read, result = check_file(film, device, model_named(None, config))
        seen, age, sex = result.probabilities, read.header.age if age is None else age, sex or read.header.sex
    columns: Columns = {"Finding": "finding", "Usually": percent("usual"), "For this reason": percent("reason")}
    joined = {"On the film": percent("film"), "Together": percent("probability")} if film else {}
    listing(ranked(predictor, reason, age, sex, seen, config), as_json, {**columns, **joined})
