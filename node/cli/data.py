"""priorcheck backup, restore, forget and trail"""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from node.cli.common import add_to_trail, config_of, opened, records_of
from node.cli.options import AsJson, file_argument
from node.cli.output import Columns, listing, say, short
from node.support.wording import counted, moment


def backup(
    context: typer.Context, file: Annotated[Path, typer.Argument(help="The file to write, or a folder for it.")]
) -> None:
    """Write the store to one encrypted file. The node may be running."""
    from storage.backup import back_up

    target = file / f"priorcheck-{time.strftime('%Y%m%d-%H%M%S')}.backup" if file.is_dir() else file
    target.parent.mkdir(parents=True, exist_ok=True)
    with opened(context) as (config, store):
        add_to_trail(store, "made a backup", str(target))
        back_up(store, target)
    say(f"Wrote {target}. It does not hold the key, {config.key_path}, and cannot be restored without it.")


def restore(context: typer.Context, file: Annotated[Path, file_argument("A backup.")]) -> None:
    """Put a backup in the store's place, with the node stopped. Forgotten patients stay forgotten."""
    from node.records.forgetting import forget_again
    from storage import backup as backups
    from storage.store import Store

    config = config_of(context)

    def prepare(store: Store) -> None:
        forget_again(records_of(config, store).films)
        add_to_trail(store, "restored a backup", str(file))

    aside = backups.restore(file, config.data_dir, config.key_path, prepare)
    kept = f" The store that it replaced is in {aside}; delete that once you are satisfied." if aside else ""
    say(f"Restored {file}.{kept}")


def forget(
    context: typer.Context,
    patient: Annotated[str, typer.Argument(help="The patient's ID.")],
    issuer: Annotated[str | None, typer.Option(help="The ID's issuer, where there are several.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Erase a patient from the store, for good. The PACS is not touched."""
    from node.records import forgetting
    from storage.backup import REPLACED

    if not (patient := patient.strip()):
        raise typer.BadParameter("the patient's ID is empty.")
    with opened(context) as (config, store):
        films = records_of(config, store).films
        if not yes and sys.stdin.isatty():
            held = forgetting.images_of(films, patient, issuer)
            typer.confirm(f"Erase {counted(len(held), 'image')} for good?", abort=True)
        count, noted = forgetting.forget(films, patient, issuer, time.time())
        add_to_trail(store, "forgot a patient", counted(count, "image"))
    nothing = "The store holds no image with that ID. It is noted, for backups that may."
    say(f"Erased {counted(count, 'image')}." if count else nothing)
    if not noted:
        inside = config.data_dir / "forgotten"
        say(f"The key's folder cannot be written, so keep a copy of {inside} with the key.", error=True)
    for aside in config.data_dir.glob(f"{REPLACED}*"):
        say(f"{aside} is an earlier store that may still hold the patient. Delete it.", error=True)


def trail(
    context: typer.Context,
    patient: Annotated[str | None, typer.Option(metavar="ID", help="Only what concerns this patient.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List who saw and did what, the latest first."""
    with opened(context) as (_, store):
        entries = [entry | {"at": moment(entry["at"])} for entry in store.trail.latest(limit, patient)]
        add_to_trail(store, "read the trail", patient=patient)
    columns: Columns = {"When": lambda each: short(each["at"]), "Who": "user", "What": "action"}
    listing(entries, as_json, {**columns, "Subject": "subject", "Patient": "patient"}, "Nothing yet.")
