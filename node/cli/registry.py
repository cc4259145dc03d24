"""priorcheck models calibrate and use"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from models.errors import ModelError
from node.cli.common import DeviceOption, model_named, note, opened
from node.cli.output import counted, progress, say, table
from node.cli.training import OtherFilms, films_in

if TYPE_CHECKING:
    from models.inference.manifest import Manifest
    from models.inference.networks import Device
    from node.modelops.calibrate import Opener
    from node.modelops.compare import Figure
    from storage.store import Store

FromStore = Annotated[bool, typer.Option("--store", help="Take the films from the node's store.")]
Most = Annotated[int, typer.Option(min=100, help="The most held-out films to analyse.")]
MOST_FILMS, SWITCH_SECONDS = 3000, 90


def calibrate(
    context: typer.Context,
    model: Annotated[
        Path | None,
        typer.Argument(metavar="[MODEL]", exists=True, file_okay=False, help="A model that was exported."),
    ] = None,
    films: OtherFilms = None,
    store: FromStore = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="With --films, fit everything afresh, and write it here."),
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
        return _afresh(Manifest.load(model or SHIPPED), films, out, device)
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
    from models.inference.networks import Networks
    from node.modelops import registry
    from node.modelops.compare import Model, compare
    from node.modelops.opening import open_records

    with opened(context) as (config, own):
        device = config.device if device == "auto" else device
        manifest = Manifest.load(registry.previous_model(config.data_dir) if back else model_named(model, config))
        source, figures = _opener(context, manifest, films, store), []
        if not registry.is_calibrated(manifest):
            _calibrated(manifest, source, most, device)
        manifest, calibration = registry.load_model(manifest.folder)
        new = Model(Networks(manifest, device), calibration)
        if not (back or force or manifest.folder == SHIPPED):
            records, in_use = open_records(config, own)
            if registry.name_of(in_use) == registry.name_of(manifest):
                return say("That model is in use already.")
            current = Model(Networks(in_use, device), records.calibration)
            with source() as data:
                figures = compare(current, new, data, config.false_alerts_per_thousand / 1000, most, progress)
            _judge(figures)
        folder = registry.choose(config.data_dir, manifest, {figure.name: figure.new for figure in figures})
        note(own, "chose a model without comparing" if force else "chose a model", manifest.version)
        _await_node(own, folder, manifest.version)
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


def _afresh(manifest: "Manifest", films: Path, out: Path, device: "Device") -> None:
    from models.datasets.labelled import LabelledSet
    from models.inference.manifest import SHIPPED
    from models.inference.networks import Networks
    from node.modelops.fit import fit_calibration
    from node.modelops.registry import with_calibration

    out.mkdir(parents=True, exist_ok=True)
    calibration = fit_calibration(Networks(manifest, device), LabelledSet(films), progress, say)
    if manifest.folder != SHIPPED and out.samefile(manifest.folder):
        with_calibration(manifest, calibration)
    else:
        calibration.save(out)
    say(f"Wrote the calibration to {out}.")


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
        note(store, "calibrated" if fit else "reset the calibration")
    which = "new" if fit else "model's own"
    return say(f"The node will use the {which} calibration from its next start.")


def _judge(figures: "list[Figure]") -> None:
    rows = [(each.name, f"{each.current:.4g}", f"{each.new:.4g}", "worse" * each.worse) for each in figures]
    table(["On held-out patients", "In use", "New", ""], rows)
    if worse := [each.name for each in figures if each.worse]:
        raise ModelError(
            f"the new model is worse ({'; '.join(worse)}), so the one in use stays.\n"
            "Train it on more films or for longer, or pass --force."
        )


def _await_node(store: "Store", folder: Path, version: str) -> None:
    from node.records.status import NODE
    from storage.locks import is_served

    deadline = time.monotonic() + SWITCH_SECONDS
    while (running := is_served(store.folder)) and (store.node_state.get(NODE) or {}).get(
        "model_folder"
    ) != folder.name:
        if time.monotonic() > deadline:
            raise ModelError(
                f"{version} is chosen, but the running node has not taken it up in {SWITCH_SECONDS} s.\n"
                "Read its log, or run `priorcheck models use --back`."
            )
        time.sleep(0.1)
    say(f"The node now answers with {version}." if running else f"The node will answer with {version} when it starts.")
    if waiting := len(store.images.not_of_model(version)):
        say(f"It rebuilds {counted(waiting, 'stored film')} between studies; `priorcheck models list` shows how far.")
