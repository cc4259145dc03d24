"""priorcheck models train ranking, and priorcheck reports rank"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from node.cli.common import AsJson, DeviceOption, config_if_any, model_named, note, opened
from node.cli.output import counted, emit, progress, say, table
from node.support.errors import NodeError


def train_predictor(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", exists=True, help="Files or folders of reports. By default the node's."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Where it goes, if not into the node's store.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Learn which findings go with which reasons for the exam. It compares five methods, and keeps the best."""
    from models.indications.fit import best_of, common_findings, cross_validated, fit_predictor
    from node.modelops import indications
    from node.records.report_files import read_reports
    from node.reports.indications import examples_of
    from node.reports.vocabulary import load_vocabulary
    from storage.files import write_private

    config = config_if_any(context)
    if not (config or (paths and out)):
        raise typer.BadParameter("without a configuration, name the reports and give --out.")
    vocabulary = load_vocabulary(config.reports.vocabulary if config else None)
    if paths:
        examples = list(examples_of(read_reports(paths), vocabulary))
    else:
        with opened(context) as (_, store):
            examples = list(examples_of(indications.stored_reports(store), vocabulary))
    findings, fits = common_findings(examples), indications.available_fits()
    compared = {each: cross_validated(examples, findings, each, fits[each]) for each in progress(fits, "Comparing")}
    best = best_of(compared)
    predictor = fit_predictor(examples, findings, best, fits[best])
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_private(out, predictor.model_dump_json().encode())
    else:
        with opened(context) as (_, store):
            store.node_state.set(indications.PREDICTOR, predictor.model_dump())
            note(store, "trained the ranking", counted(len(examples), "report"))
    if as_json:
        for method, figures in compared.items():
            emit({"method": method, **figures, "kept": method == best})
    else:
        rows = [
            (method, *(f"{each[top]:.1%}" for top in each if top != "log_loss"), f"{each['log_loss']:.4f}")
            for method, each in compared.items()
        ]
        table(["On patients left out", "Top 1", "Top 3", "Top 10", "Log loss"], rows)
    lacking = "" if "cnn" in fits else " The two networks were left out, since they need the train extra."
    learned = f"{counted(len(examples), 'report')} and {len(findings)} findings"
    say(f"Kept {best}, from {learned}, in {out or 'the store'}.{lacking}", error=as_json)


def rank(
    context: typer.Context,
    reason: Annotated[str, typer.Argument(help='Why the film was asked for, such as "cough, no fever".')],
    age: Annotated[float | None, typer.Option(min=0, max=130, help="By default the film's, or the reason's.")] = None,
    sex: Annotated[Literal["F", "M"] | None, typer.Option(case_sensitive=False, help="Likewise.")] = None,
    film: Annotated[
        Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help="Join with this film's odds.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--ranker", metavar="FILE", exists=True, dir_okay=False, help="By default the node's own."),
    ] = None,
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Rank the findings to look for."""
    from models.indications.predictor import Predictor
    from node.modelops.indications import PREDICTOR, read_predictor
    from node.reports.indications import request_of
    from node.reports.vocabulary import load_vocabulary

    config, stored, seen = config_if_any(context), None, {}
    if config and not source:
        with opened(context) as (_, store):
            stored = store.node_state.get(PREDICTOR)
    if not (source or stored):
        raise NodeError("there is no ranker, since none is shipped.\nRun `priorcheck models train ranking`.")
    predictor = read_predictor(source) if source else Predictor.model_validate(stored)
    if film:
        from node.dicom.files.decoder import Decoder
        from node.standalone import Standalone

        with Decoder() as decoder:
            alone = Standalone(decoder, device, model_named(None, config))
            line, checked = alone.check(next(alone.read([film])), [])
        if checked is None:
            raise NodeError(f"{film} is {line['status']}: {line['reason']}.")
        seen, age, sex = (
            checked.result.probabilities,
            checked.header.age if age is None else age,
            sex or checked.header.sex,
        )
    (chances,) = predictor.chances(
        [request_of(reason, age, sex, load_vocabulary(config.reports.vocabulary if config else None))]
    )
    lines = [
        {
            "finding": name,
            "probability": round(both, 4),
            "usual": round(share, 4),
            "reason": round(chance, 4),
            "film": seen.get(name),
        }
        for name, share, chance, both in zip(
            predictor.findings,
            predictor.shares,
            chances.tolist(),
            predictor.joined(chances, seen).tolist(),
            strict=True,
        )
    ]
    lines.sort(key=lambda line: -line["probability"])
    if as_json:
        for line in lines:
            emit(line)
    else:
        shown = {"usual": "Usually", "reason": "For this reason"} | (
            {"film": "On the film", "probability": "Together"} if film else {}
        )
        rows = [
            (line["finding"], *("" if line[name] is None else f"{line[name]:.1%}" for name in shown)) for line in lines
        ]
        table(["Finding", *shown.values()], rows)
