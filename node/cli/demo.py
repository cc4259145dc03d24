"""priorcheck demo"""

import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from node.cli.options import DeviceOption, folder_option
from node.cli.output import say, show_image

if TYPE_CHECKING:
    from node.demo.play import Played
    from node.service import Node


def demo(
    download: Annotated[
        bool, typer.Option("--download", help="Play four real patients, fetched from their publisher.")
    ] = False,
    films: Annotated[Path | None, folder_option("Play your own DICOM files.")] = None,
    out: Annotated[Path, folder_option("Where reports and pictures go.", exists=False)] = Path("priorcheck-demo"),
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="With --download, fetch the films from here.")
    ] = None,
    pages: Annotated[
        bool | None,
        typer.Option(
            "--pages/--no-pages", help="Leave the review pages running afterwards. By default a terminal is asked."
        ),
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Try it, with a node and a small PACS on loopback."""
    from node.demo import scenes
    from node.demo.play import play, stage

    if download and films:
        raise typer.BadParameter("choose --download or --films, not both.")
    out.mkdir(parents=True, exist_ok=True)
    if films:
        script = scenes.from_folder(films, out)
    else:
        script = scenes.hannover(out / "downloads", mirror or scenes.PUBLISHER) if download else scenes.built_in()
    say("Starting a node and a small PACS on loopback.\n")
    with stage(device) as (node, pacs):
        for played in play(node, pacs, script, out):
            _tell(played)
        say(f"The Structured Reports, and a picture of each film beside its prior, are in {out}.")
        if download:
            say(scenes.CREDIT)
        elif not films:
            say("That was one person only. `priorcheck demo --download` plays four real patients' histories.")
        if pages is None and not (sys.stdin.isatty() and sys.stdout.isatty()):
            say("`priorcheck demo --pages` leaves the review pages running, to look at in a browser.")
        elif pages or (pages is None and typer.confirm("\nLeave the review pages running, to look at in a browser?")):
            _leave_pages(node)


def _tell(played: "Played") -> None:
    if not played.lines:
        say(played.scene.caption + ("" if played.scene.forwarded else ", already in the PACS for the node to fetch"))
    for line in played.lines:
        show_image(line, False, played.scene.caption)
    say(f'  the PACS now has the series "{played.description}"\n' if played.description else "")


def _leave_pages(node: "Node") -> None:
    from node.demo.play import review_pages

    stop = threading.Event()
    # A closed terminal too must end in the store's deletion: it may hold the user's own films.
    for number in (each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")):
        signal.signal(number, lambda *_: stop.set())
    with review_pages(node) as (address, password):
        say(f"\nThe review pages are at {address}\n  Name:     demo\n  Password: {password}")
        say("Ctrl-C stops them, and deletes the demo's store with this login.")
        while not stop.wait(0.2):
            pass
