"""priorcheck check"""

from pathlib import Path
from typing import Annotated

import typer

from node.cli.common import config_of, model_named
from node.cli.options import AsJson, DeviceOption, ModelOption, file_argument, file_option, folder_option
from node.cli.output import say, show_image


def check(
    context: typer.Context,
    files: Annotated[list[Path], file_argument("DICOM files.", "FILE...")],
    prior: Annotated[list[Path] | None, file_option("A prior, whatever its ID or date. Repeatable.")] = None,
    out: Annotated[Path | None, folder_option("Write each result here.", exists=False)] = None,
    model: ModelOption = None,
    device: DeviceOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Run the checks on files, each by itself. Needs no PACS, configuration or store."""
    from node.dicom.files.decoder import Decoder

    if out:
        out.mkdir(parents=True, exist_ok=True)
    with Decoder() as decoder:
        from node.domain.film import Film
        from node.results.wording import NOT_ASSESSED
        from node.standalone import Standalone

        chosen = model_named(model, config_of(context) if context.obj else None)
        checker, priors = Standalone(decoder, device, chosen), []
        for read in checker.read(prior or []):
            if isinstance(read.film, Film):
                priors.append(read.film)
            else:
                say(f"The prior {read.path} is left out: {read.film.reason}.", error=True)
        for read in checker.read(files):
            line, checked = checker.check(read, priors)
            show_image(line, as_json)
            if out and checked:
                from node.standalone import write_results

                assert isinstance(read.film, Film)
                for target in write_results(out, read.path.stem, read.film, checked, priors, checker.manifest):
                    say(f"Wrote {target}", error=True)
    if not as_json:
        say(f"{NOT_ASSESSED}.")
