"""priorcheck reviewers"""

import sys
from typing import Annotated

import typer

from node.cli.common import add_to_trail, opened
from node.cli.options import AsJson
from node.cli.output import Columns, listing, say, short
from node.support.wording import moment

app = typer.Typer(no_args_is_help=True, help="Say who may log in to the review pages.")
Name = Annotated[str, typer.Argument(help="The name that they log in with.")]
Generate = Annotated[bool, typer.Option("--generate", help="Make up a password, and print it.")]


@app.command()
def add(context: typer.Context, name: Name, generate: Generate = False) -> None:
    """Give a reviewer an account. The password is asked for, or read from standard input."""
    from node.web.accounts import Accounts

    with opened(context) as (config, store):
        accounts = Accounts(store)
        account = accounts.add(accounts.unused(name), password := _new_password(generate))
        add_to_trail(store, "added a reviewer", account.name)
    address = config.web and config.web.address
    where = f"at {address}" if address else "once the review pages are set up under [web]"
    say(f"{account.name} can log in {where}" + (f"\nPassword: {password}" if generate else ""))


@app.command("list")
def list_reviewers(context: typer.Context, as_json: AsJson = False) -> None:
    """List the reviewers."""
    from node.web.accounts import Accounts

    with opened(context) as (_, store):
        lines = [{"name": each.name, "password_set": moment(each.password_set)} for each in Accounts(store).all()]
    columns: Columns = {"Name": "name", "Password set": lambda line: short(line["password_set"])}
    listing(lines, as_json, columns, "No reviewers. Run `priorcheck reviewers add NAME`.")


@app.command("password")
def set_password(context: typer.Context, name: Name, generate: Generate = False) -> None:
    """Give a reviewer a new password, which logs them out everywhere."""
    from node.web.accounts import Accounts

    with opened(context) as (_, store):
        accounts = Accounts(store)
        account = accounts.set_password(accounts.existing(name).name, password := _new_password(generate))
        add_to_trail(store, "set a reviewer's password", account.name)
    say(f"{account.name} has a new password." + (f"\nPassword: {password}" if generate else ""))


@app.command()
def remove(context: typer.Context, name: Name) -> None:
    """Remove a reviewer's account, which logs them out everywhere. Their reviews keep their name."""
    from node.web.accounts import Accounts

    with opened(context) as (_, store):
        account = Accounts(store).remove(name)
        add_to_trail(store, "removed a reviewer", account.name)
    say(f"{account.name} is removed.")


def _new_password(generate: bool) -> str:
    from node.web.accounts import random_password

    if generate:
        return random_password()
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.buffer.readline(4096).decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
