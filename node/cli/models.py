"""priorcheck models"""

from pathlib import Path
from typing import Annotated

import typer

from node.cli import indications, registry, similar, training
from node.cli.common import AsJson, DeviceOption, ModelOption, config_if_any, model_named
from node.cli.output import emit, progress, say, table

app = typer.Typer(no_args_is_help=True, help="The networks and their calibration.")
app.command()(training.data)
training.train.command("ranking")(indications.train_predictor)
training.train.command("similar")(similar.train_reranker)
app.add_typer(training.train, name="train")
for command in (training.export, registry.calibrate, registry.use):
    app.command()(command)


@app.command("list")
def list_models(context: typer.Context, model: ModelOption = None, as_json: AsJson = False) -> None:
    """List the networks in use, and how many stored films are still to be rebuilt for them."""
    from models.inference.manifest import Manifest
    from storage.store import Store, exists

    config = config_if_any(context)
    manifest, waiting = Manifest.load(model_named(model, config)), 0
    if config and not model and exists(config.data_dir):
        with Store(config.data_dir, config.key_path) as store:
            waiting = len(store.images.not_of_model(manifest.version))
    if as_json:
        for name, each in manifest.networks.items():
            facts = each.model_dump(include={"size", "sha256", "training"})
            emit({"name": name, "version": each.version, **facts, "model": str(manifest.folder), "to_rebuild": waiting})
        return
    rows = [
        (
            name,
            each.version,
            f"{each.size} px",
            each.training and f"{each.training.films:,} films of {each.training.data}",
        )
        for name, each in manifest.networks.items()
    ]
    table(["Network", "Version", "Input", "Trained on"], rows)
    say(f"The model is in {manifest.folder}." + f" Stored films still to be rebuilt: {waiting:,}." * bool(waiting))


@app.command()
def evaluate(
    films: Annotated[Path, typer.Argument(metavar="DIR", exists=True, file_okay=False, help="A labelled set.")],
    split: Annotated[list[str] | None, typer.Option(help="Which splits; by default all but train.")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="How many times misfiles are planted.")] = 4,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where the plots go.")] = Path(
        "priorcheck-evaluation"
    ),
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", exists=True, file_okay=False, help="A model, if not the shipped one.")
    ] = None,
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Run the whole pipeline on a labelled set, and print each figure with its 95% interval, by view, sex and age."""
    from models.datasets.labelled import LabelledSet
    from models.datasets.splits import with_splits
    from models.inference.manifest import SHIPPED
    from models.inference.networks import Networks
    from node.checks.context import Context
    from node.modelops.evaluate import Evaluation
    from node.modelops.plots import plot
    from node.modelops.registry import load_model

    labelled, (manifest, calibration) = LabelledSet(films), load_model(model or SHIPPED)
    if model:
        # It may have learned from this set, under the splits that training gave it.
        labelled.films = with_splits(labelled.films)
    networks = Networks(manifest, device)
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
