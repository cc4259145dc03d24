"""priorcheck init, doctor and echo"""

import sys
from dataclasses import asdict
from typing import Annotated, Any, TypeVar

import typer

from node.cli.common import config_of
from node.cli.options import AsJson
from node.cli.output import listing, say
from node.support.errors import ConfigError

T = TypeVar("T")
LOOPBACK = "127.0.0.1"


def init(
    context: typer.Context,
    pacs_host: Annotated[str | None, typer.Option(help="The PACS's name or address.")] = None,
    pacs_port: Annotated[int | None, typer.Option(help="Its DICOM port.")] = None,
    pacs_ae_title: Annotated[str | None, typer.Option(help="Its AE title.")] = None,
    host: Annotated[str | None, typer.Option(help="The address that the node listens on.")] = None,
    port: Annotated[int | None, typer.Option(help="The node's port.")] = None,
    ae_title: Annotated[str | None, typer.Option(help="The node's AE title.")] = None,
    silent: Annotated[bool | None, typer.Option(help="Check and record, but send nothing.")] = None,
    max_age_days: Annotated[
        int | None, typer.Option(min=0, help="Send nothing for older studies; 0 for no limit.")
    ] = None,
    data_dir: Annotated[str, typer.Option(metavar="DIR", help="The folder of the store.")] = "priorcheck-data",
    key_file: Annotated[str | None, typer.Option(metavar="FILE", help="Its key, if not beside that folder.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing configuration.")] = False,
) -> None:
    """Write a configuration, and make the store and its key. On a terminal it asks for what the options leave out."""
    import tomlkit

    from node.config.loading import DEFAULT_FILE, load_config, validate
    from storage.files import write_private
    from storage.store import Store

    file = context.obj or DEFAULT_FILE
    if file.exists() and not force:
        raise ConfigError(f"{file} already exists.\nEdit it, or replace it with --force; the store is kept either way.")
    pacs = {
        "host": _ask(pacs_host, "The PACS's name or address", LOOPBACK),
        "port": _ask(pacs_port, "Its DICOM port", 4242),
        "ae_title": _ask(pacs_ae_title, "Its AE title", "PACS"),
    }
    local = pacs["host"] in (LOOPBACK, "localhost")
    listen = {
        "host": _ask(host, "The address that this node listens on", LOOPBACK if local else "0.0.0.0"),
        "port": _ask(port, "Its port", 11112),
        "ae_title": _ask(ae_title, "Its AE title", "PRIORCHECK"),
    }
    values: dict[str, Any] = {
        "data_dir": data_dir,
        **({"key_file": key_file} if key_file else {}),
        "silent": _ask(silent, "Start in silent mode, which checks and records but sends nothing?", False),
    }
    if days := _ask(max_age_days, "Send nothing for studies older than how many days (0 for no limit)?", 30):
        values["max_age_days"] = days
    values |= {"listen": listen, "pacs": pacs}
    validate(values, file)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_private(file, f"# Every setting is described in docs/configuration.md.\n{tomlkit.dumps(values)}".encode())
    config = load_config(file)
    Store(config.data_dir, config.key_path).close()
    say(
        f"Wrote {file}. Silent mode is {'on' if config.silent else 'off'}; "
        f"the age limit is {f'{days} days, so older studies get no result' if days else 'off'}.\n"
        f"The store's key is {config.key_path}. Keep a copy: without it the store and its backups are lost.\n\n"
        f"1. In the PACS, add {config.listen.ae_title} at this machine's port {config.listen.port}. Let it query, "
        "retrieve and store, and forward CR and DX studies to it.\n"
        "2. Run `priorcheck doctor`, then `priorcheck serve`."
    )


def _ask(given: T | None, question: str, default: T) -> T:
    if given is not None or not sys.stdin.isatty():
        return default if given is None else given
    answer: Any = typer.confirm(question, default) if isinstance(default, bool) else typer.prompt(question, default)
    return answer  # type: ignore[no-any-return]


def doctor(
    context: typer.Context,
    send_tests: Annotated[
        bool, typer.Option("--send-tests", help="Send each webhook and mailbox a test message.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find what is wrong. Tries the store, the networks and each connection. Exits 1 if anything fails."""
    from node.doctor import diagnose

    outcomes = list(diagnose(config_of(context), send_tests))
    listing(map(asdict, outcomes), as_json, {"Check": "check", "Status": "status", "Detail": "detail"})
    raise typer.Exit(int(any(each.status == "failed" for each in outcomes)))


def echo(context: typer.Context, peer: Annotated[str, typer.Argument(help="A name under [peers].")] = "pacs") -> None:
    """Send the PACS a C-ECHO."""
    from node.doctor import echo as send_echo

    config = config_of(context)
    if peer not in (reachable := [name for name, each in config.all_peers.items() if each.reachable]):
        raise ConfigError(f"{peer!r} is not a peer that can be called. These are: {', '.join(reachable)}.")
    say(f"{config.all_peers[peer].ae_title or peer} {send_echo(config, peer)}.")
