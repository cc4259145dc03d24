"""priorcheck cluster"""

from pathlib import Path
from typing import Annotated

import typer

from node.cli.options import DeviceOption, file_option
from node.cli.output import say

app = typer.Typer(no_args_is_help=True, help="Run the networks on other machines.")
Address = Annotated[str, typer.Argument(help="The scheduler's address, such as tls://scheduler:8786.")]
Key = Annotated[Path | None, file_option("The cluster's key.", "--cluster-key")]


@app.command()
def key(file: Annotated[Path, typer.Argument(dir_okay=False, help="Where it goes. It must not be there yet.")]) -> None:
    """Make the key that all of a cluster's machines share."""
    from node.cluster.trust import make_key

    make_key(file)
    say(f"Wrote {file}. Copy it to each machine, and keep it secret: its holder can run code on all of them.")


@app.command()
def scheduler(address: Address, cluster_key: Key = None) -> None:
    """Run the Dask scheduler."""
    from node.cluster.hosting import run_scheduler

    run_scheduler(address, cluster_key, lambda at: say(f"The scheduler is listening at {at}."))


@app.command()
def workers(address: Address, cluster_key: Key = None, device: DeviceOption = "auto") -> None:
    """Run a worker for each GPU of this machine, or one for its CPU."""
    from node.cluster.hosting import run_workers

    run_workers(address, cluster_key, device, lambda _: say("A worker has joined."))
