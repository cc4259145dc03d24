"""priorcheck models"""

from pathlib import Path
from typing import Annotated

import typer

from node.cli import indications, registry, similar, training
from node.cli.common import config_if_any, model_named
from node.cli.options import AsJson, DeviceOption, ModelOption, folder_argument, folder_option
from node.cli.output import Columns, listing, percent, progress, say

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
    lines = [
        {"name": name, "version": each.version, **each.model_dump(include={"size", "sha256", "training"})}
        | {"model": str(manifest.folder), "to_rebuild": waiting}
        for name, each in manifest.networks.items()
    ]
    columns: Columns = {"Network": "name", "Version": "version", "Input": "{size} px".format_map}
    trained = "{training[films]:,} films of {training[data]}".format_map
    listing(lines, as_json, {**columns, "Trained on": lambda line: line["training"] and trained(line)})
    if not as_json:
        say(f"The model is in {manifest.folder}." + f" Stored films still to be rebuilt: {waiting:,}." * bool(waiting))


@app.command()
def evaluate(
    films: Annotated[Path, folder_argument("A labelled set.")],
    split: Annotated[list[str] | None, typer.Option(help="Which splits; by default all but train.")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="How many times misfiles are planted.")] = 4,
    out: Annotated[Path, folder_option("Where the plots go.", exists=False)] = Path("priorcheck-evaluation"),
    model: Annotated[Path | None, folder_option("A model, if not the shipped one.")] = None,
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Run the whole pipeline on a labelled set, and print each figure with its 95% interval, by view, sex and age."""
    from node.modelops.evaluate import evaluate_splits
    from node.modelops.plots import plot

    out.mkdir(parents=True, exist_ok=True)
    for name, tally in evaluate_splits(films, split, model, device, rounds, progress):
        title = f"{name or 'all films'}{', cross-validated by patient' * (name == 'dev')}"
        columns: Columns = {
            title: lambda line: line["figure"] * (line["group"] == "all"),
            "Films": "group",
            "Count": "{count}/{total}".format_map,
            "Share": percent("value"),
            "95% interval": "{interval[0]:.1%} to {interval[1]:.1%}".format_map,
        }
        listing(tally.lines(name), as_json, columns)
        plot(tally, title, picture := out / f"{''.join(filter(str.isalnum, name)) or 'all'}.png")
        say(f"Wrote {picture}", error=True)
