"""priorcheck models calibrate and use"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from node.cli.common import add_to_trail, model_named, opened
from node.cli.options import DeviceOption, folder_argument, folder_option
from node.cli.output import progress, say, table
from node.cli.training import OtherFilms, films_in
from node.support.wording import counted

if TYPE_CHECKING:
    from models.inference.manifest import Manifest
    from models.inference.networks import Device
    from node.modelops.calibrate import Opener

FromStore = Annotated[bool, typer.Option("--store", help="Take the films from the node's store.")]
Most = Annotated[int, typer.Option(min=100, help="The most held-out films to analyse.")]
MOST_FILMS = 3000


def calibrate(
    context: typer.Context,
    model: Annotated[Path | None, folder_argument("A model that was exported.", "[MODEL]")] = None,
    films: OtherFilms = None,
    store: FromStore = False,
    out: Annotated[
        Path | None, folder_option("With --films, fit everything afresh, and write it here.", exists=False)
    ] = None,
    most: Most = MOST_FILMS,
    reset: Annotated[bool, typer.Option("--reset", help="Drop this site's own fit of the model in use.")] = False,
    device: DeviceOption = "auto",
) -> None:
    """Fit a new model's thresholds on held-out patients.

    With no model, fit the identity check in use to this site's films and reviews, and keep the fit if it is better.
    """
    from models.inference.manifest import SHIPPED, Manifest

    if (out and not films) or (films and not (model or out)):
        raise typer.BadParameter("--films goes with a model or with --out, and --out needs --films.")
    if reset and (model or films):
        raise typer.BadParameter("--reset goes by itself.")
    if films and out:
        from node.modelops.calibrate import calibrate_afresh

        calibrate_afresh(Manifest.load(model or SHIPPED), films, out, device, progress, say)
        return say(f"Wrote the calibration to {out}.")
    if model:
        manifest = Manifest.load(model)
        _calibrated(manifest, _opener(context, manifest, films, store), most, device)
        return say(f"Next: priorcheck models use {model}")
    return _to_site(context, reset)


def use(
    context: typer.Context,
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="A model's folder, or `shipped`.")] = None,
    back: Annotated[bool, typer.Option("--back", help="Go back to the model that was in use before.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Use it without comparing.")] = False,
    films: OtherFilms = None,
    store: FromStore = False,
    most: Most = MOST_FILMS,
    device: DeviceOption = "auto",
) -> None:
    """Make the node answer with a model, unless it does worse than the one in use on held-out patients.

    A model is calibrated first if it has not been. A running node changes over, and rebuilds its vectors meanwhile.
    """
    if bool(model) == back:
        raise typer.BadParameter("name a model, or pass --back.")
    from models.inference.manifest import SHIPPED, Manifest
    from node.modelops import registry, switching
    from node.modelops.compare import Model

    with opened(context) as (config, own):
        device = config.device if device == "auto" else device
        manifest = Manifest.load(registry.previous_model(config.data_dir) if back else model_named(model, config))
        source = _opener(context, manifest, films, store)
        if not registry.is_calibrated(manifest):
            _calibrated(manifest, source, most, device)
        new, trusted = Model.load(manifest.folder, device), back or force or manifest.folder == SHIPPED
        figures = [] if trusted else switching.against_model_in_use(config, own, new, source, most, device, progress)
        if figures is None:
            return say("That model is in use already.")
        rows = [(each.name, f"{each.current:.4g}", f"{each.new:.4g}", "worse" * each.worse) for each in figures]
        table(["On held-out patients", "In use", "New", ""], rows)
        folder, version = switching.choose_unless_worse(config.data_dir, new.manifest, figures), new.manifest.version
        add_to_trail(own, "chose a model without comparing" if force else "chose a model", version)
        running = switching.await_node(own, folder, version)
        later = f"The node will answer with {version} when it starts."
        say(f"The node now answers with {version}." if running else later)
        if waiting := len(own.images.not_of_model(version)):
            left = counted(waiting, "stored film")
            say(f"It rebuilds {left} between studies; `priorcheck models list` shows how far.")
    return say("To go back: priorcheck models use --back")


def _opener(context: typer.Context, manifest: "Manifest", films: Path | None, store: bool) -> "Opener":
    if films and store:
        raise typer.BadParameter("give --films or --store, not both.")
    return lambda: films_in(context, None if store else films or manifest.films)


def _calibrated(manifest: "Manifest", source: "Opener", most: int, device: "Device") -> None:
    from node.modelops.calibrate import calibrate_model

    figures = calibrate_model(manifest, source, most, device, progress).figures
    table(["", ""], [(name, f"{value:,.4g}") for name, value in figures.items()])
    say(f"Calibrated {manifest.folder}.")


def _to_site(context: typer.Context, reset: bool) -> None:
    from node.modelops.opening import open_records, site_calibration
    from node.modelops.site_fit import fit_site

    with opened(context) as (config, store):
        records, manifest = open_records(config, store)
        fit = None if reset else fit_site(records)
        if fit:
            say(
                f"Fitted on {fit.follow_ups:,} follow-ups and {fit.confirmed + fit.dismissed} reviews. "
                f"Log loss on patients left out: {fit.loss_after:.4f}; at present: {fit.loss_before:.4f}."
            )
            if fit.loss_after >= fit.loss_before:
                return say("That is no better, so the present calibration stays.")
        store.node_state.set(site_calibration(manifest), fit and fit.identity.model_dump())
        add_to_trail(store, "calibrated" if fit else "reset the calibration")
    which = "new" if fit else "model's own"
    return say(f"The node will use the {which} calibration from its next start.")
