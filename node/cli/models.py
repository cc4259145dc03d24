"""priorcheck models"""

from pathlib import Path
from typing import Annotated

import typer

from node.cli import training
from node.cli.common import AsJson, DeviceOption, note, opened
from node.cli.output import emit, progress, say, table

app = typer.Typer(no_args_is_help=True, help="The networks and their calibration.")
app.command()(training.data)
app.add_typer(training.train, name="train")
app.command()(training.export)


@app.command("list")
def list_models(as_json: AsJson = False) -> None:
    """List the networks."""
    from models.manifest import Manifest

    networks = Manifest.load().networks
    lines = [
        {"name": name, "version": each.version, "size": each.size, "sha256": each.sha256}
        for name, each in networks.items()
    ]
    if as_json:
        for line in lines:
            emit(line)
    else:
        table(
            ["Network", "Version", "Input"], [(line["name"], line["version"], f"{line['size']} px") for line in lines]
        )


@app.command()
def evaluate(
    films: Annotated[Path, typer.Argument(metavar="DIR", exists=True, file_okay=False, help="A labelled set.")],
    split: Annotated[list[str] | None, typer.Option(help="Which splits; by default all but train.")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="How many times misfiles are planted.")] = 4,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where the plots go.")] = Path(
        "priorcheck-evaluation"
    ),
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Run the whole pipeline on a labelled set, and print each figure with its 95% interval, by view, sex and age."""
    from models.calibration import Calibration
    from models.fitting.labelled import LabelledSet
    from models.manifest import Manifest
    from models.networks import Networks
    from node.checks.values import Context
    from node.quality.evaluate import Evaluation
    from node.quality.plots import plot

    labelled, manifest = LabelledSet(films), Manifest.load()
    networks, calibration = Networks(manifest, device), Calibration.load(manifest)
    out.mkdir(parents=True, exist_ok=True)
    for name in split or sorted({row.split for row in labelled.films} - {"train"}) or ["train"]:
        tally = Evaluation(networks, calibration, labelled, rounds, progress).run(name)
        title = f"{name or 'all films'}{', cross-validated by patient' * (name == 'dev')}"
        rows = []
        for figure, group, share in tally.figures():
            low, high = share.interval()
            rows.append(
                (
                    figure * (group == "all"),
                    group,
                    f"{share.count}/{share.total}",
                    f"{share.value:.1%}",
                    f"{low:.1%} to {high:.1%}",
                )
            )
            if as_json:
                emit(
                    {
                        "split": name,
                        "figure": figure,
                        "group": group,
                        **vars(share),
                        "value": share.value,
                        "interval": [low, high],
                    }
                )
        if not as_json:
            table([title, "Films", "Count", "Share", "95% interval"], rows)
        picture = out / f"{''.join(filter(str.isalnum, name)) or 'all'}.png"
        plot(tally, Context.alone(calibration).threshold, title, picture)
        say(f"Wrote {picture}", error=True)


@app.command()
def calibrate(
    context: typer.Context,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the shipped calibration.")] = False,
    films: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="Fit everything on this labelled set instead."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="With --films, where the calibration goes.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Fit the identity check to this site's films and reviews, and keep the fit if it is better."""
    if (films is None) != (out is None):
        raise typer.BadParameter("--films and --out go together.")
    if films and out:
        from models.fitting.labelled import LabelledSet
        from models.manifest import Manifest
        from models.networks import Networks
        from node.quality.fit import fit_calibration

        out.mkdir(parents=True, exist_ok=True)
        fit_calibration(Networks(Manifest.load(), device), LabelledSet(films), progress, say).save(out)
        return say(f"Wrote the calibration to {out}.")

    from node.quality.site import fit_site
    from node.records.opening import SITE_CALIBRATION, open_casebook

    with opened(context) as (config, store):
        casebook, manifest = open_casebook(config, store)
        fit = None if reset else fit_site(casebook)
        if fit:
            say(
                f"Fitted on {fit.follow_ups:,} follow-ups and {fit.confirmed + fit.dismissed} reviews. "
                f"Log loss on patients left out: {fit.loss_after:.4f}; at present: {fit.loss_before:.4f}."
            )
            if fit.loss_after >= fit.loss_before:
                return say("That is no better, so the present calibration stays.")
        store.facts.set(SITE_CALIBRATION + manifest.version, fit and fit.identity.model_dump())
        note(store, "calibrated" if fit else "reset the calibration")
    return say(f"The node will use the {'new' if fit else 'shipped'} calibration from its next start.")
