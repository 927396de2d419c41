import sys

import click

from scheduler_core.access import accounts
from scheduler_core.access.accounts import ROLES
from scheduler_core.cli.options import actor, json_option, pass_engine
from scheduler_core.cli.printing import print_json, print_table, warn, when
from scheduler_core.engine import Engine
from scheduler_core.settings import url_prefix
from scheduler_core.status.as_json import iso
from scheduler_core.timing.durations import format_duration

_ROLE = click.Choice(ROLES)
_password_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input, with no prompt."
)


@click.group()
def user() -> None:
    """Manage the dashboard's accounts and their sessions."""


@user.command()
@click.argument("name")
@click.option("--role", type=_ROLE, default="admin", show_default=True, help="A viewer only looks.")
@_password_option
@pass_engine
def add(engine: Engine, name: str, role: str, password_stdin: bool) -> None:
    """Make the account NAME."""
    name = accounts.add_account(engine, name, _read_password(password_stdin), role, actor())
    click.echo(f"Added {name}, as {role}.")
    if host_decides(engine):
        warn("This app has an authorize() function, and while it does, accounts are not used.")


@user.command("list")
@json_option
@pass_engine
def list_users(engine: Engine, as_json: bool) -> None:
    """List the accounts."""
    found, zone = accounts.list_accounts(engine), engine.settings.zone
    if as_json:
        fields = ("name", "role", "sessions", "signed_in_at")
        values = ((a.name, a.role, n, iso(a.signed_in_at, zone)) for a, n in found)
        print_json(dict(zip(fields, each, strict=True)) for each in values)
        return
    rows = [(a.name, a.role, str(n), when(a.signed_in_at, zone)) for a, n in found]
    if_empty = "There is no account. Make one with `flask schedule user add NAME`."
    print_table(("Name", "Role", "Sessions", "Last sign-in"), rows, if_empty)


@user.command()
@click.argument("name")
@_password_option
@pass_engine
def password(engine: Engine, name: str, password_stdin: bool) -> None:
    """Set the password of NAME, and end its sessions."""
    accounts.set_password(engine, name, _read_password(password_stdin), actor())
    click.echo(f"Changed the password of {name}, and ended its sessions.")


@user.command("role")
@click.argument("name")
@click.argument("role", type=_ROLE)
@pass_engine
def change_role(engine: Engine, name: str, role: str) -> None:
    """Make NAME an admin or a viewer, at once."""
    accounts.set_role(engine, name, role, actor())
    click.echo(f"The role of {name} is {role}.")


@user.command()
@click.argument("name")
@pass_engine
def remove(engine: Engine, name: str) -> None:
    """Delete the account NAME, and end its sessions."""
    accounts.remove_account(engine, name, actor())
    click.echo(f"Removed {name}.")


@user.command()
@click.argument("name")
@pass_engine
def logout(engine: Engine, name: str) -> None:
    """End every session of NAME."""
    accounts.end_sessions(engine, name, actor())
    click.echo(f"{name} is signed out everywhere.")


@user.command()
@click.option("--url", help="The dashboard's address.  [default: SCHEDULE_PUBLIC_URL]")
@pass_engine
def link(engine: Engine, url: str | None) -> None:
    """Print a one-time link that makes the first account in a browser."""
    if host_decides(engine):
        raise click.ClickException("This app has an authorize() function, so it uses no accounts.")
    address = url or engine.settings.public_url or f"http://127.0.0.1:8000{url_prefix(engine.app)}"
    if not offer_first_account(engine, address):
        raise click.ClickException(
            "There is an account already. Use `user add` or `user password`."
        )


def host_decides(engine: Engine) -> bool:
    return engine.app.extensions["scheduler"].authorizer() is not None


def offer_first_account(engine: Engine, address: str) -> bool:
    if token := accounts.issue_setup_token(engine):
        life = format_duration(accounts.LINK_LIFE)
        click.echo(f"Make the first account with this link. It works once, within {life}:")
        click.echo(f"\n    {address.rstrip('/')}/setup?token={token}\n")
    return token is not None


def _read_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline(accounts.LONGEST_PASSWORD + 2).rstrip("\r\n")
    typed: str = click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    return typed
