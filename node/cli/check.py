"""priorcheck check"""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from node.cli.common import AsJson, DeviceOption
from node.cli.output import say, show_image


def check(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", exists=True, dir_okay=False, help="DICOM files.")],
    prior: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A prior, whatever its ID or date. Repeatable."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", file_okay=False, help="Write each result here.")] = None,
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Run the checks on files, each by itself. Needs no PACS, configuration or store."""
    from node.dicom.decoder import Decoder

    if out:
        out.mkdir(parents=True, exist_ok=True)
    with Decoder() as decoder:
        from node.film import Film
        from node.results.wording import NOT_ASSESSED
        from node.standalone import Standalone

        checker, priors = Standalone(decoder, device), []
        for read in checker.read(prior or []):
            if isinstance(read.film, Film):
                priors.append(read.film)
            else:
                say(f"The prior {read.path} is left out: {read.film.reason}.", error=True)
        for read in checker.read(files):
            line, checked = checker.check(read, priors)
            show_image(line, as_json)
            if out and checked:
                from node.dicom.writer import encode
                from node.results.report import build_report

                names = (f"{read.path.stem}{f'-{count}' if count > 1 else ''}.sr.dcm" for count in itertools.count(1))
                target = next(out / name for name in names if not (out / name).exists())
                target.write_bytes(encode(build_report([checked], checker.manifest)))
                say(f"Wrote {target}", error=True)
    if not as_json:
        say(f"{NOT_ASSESSED}.")
