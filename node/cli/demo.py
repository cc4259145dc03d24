"""priorcheck demo"""

from pathlib import Path
from typing import Annotated

import typer

from node.cli.common import DeviceOption
from node.cli.output import say, show_image


def demo(
    download: Annotated[
        bool, typer.Option("--download", help="Play four real patients, fetched from their publisher.")
    ] = False,
    films: Annotated[
        Path | None, typer.Option(metavar="DIR", exists=True, file_okay=False, help="Play your own DICOM files.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where reports and pictures go.")] = Path(
        "priorcheck-demo"
    ),
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="With --download, fetch the films from here.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Try it, with a node and a small PACS on loopback."""
    from node.demo import scenes
    from node.demo.play import play

    if download and films:
        raise typer.BadParameter("choose --download or --films, not both.")
    out.mkdir(parents=True, exist_ok=True)
    if films:
        script = scenes.from_folder(films, out)
    else:
        script = scenes.hannover(out / "downloads", mirror or scenes.PUBLISHER) if download else scenes.built_in()
    say("Starting a node and a small PACS on loopback.\n")
    for played in play(script, out, device):
        if not played.lines:
            say(
                played.scene.caption + ("" if played.scene.forwarded else ", already in the PACS for the node to fetch")
            )
        for line in played.lines:
            show_image(line, False, played.scene.caption)
        say(f'  the PACS now has the series "{played.description}"\n' if played.description else "")
    say(f"The Structured Reports, and a picture of each film with its boxes, are in {out}.")
    if download:
        say(scenes.CREDIT)
    elif not films:
        say("That was one person only. `priorcheck demo --download` plays four real patients' histories.")
