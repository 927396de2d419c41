import click

from scheduler_core.access import tokens
from scheduler_core.access.accounts import ROLES
from scheduler_core.cli.options import actor, json_option, pass_engine
from scheduler_core.cli.printing import print_json, print_table, warn, when
from scheduler_core.engine import Engine
from scheduler_core.status.as_json import iso


@click.group()
def token() -> None:
    """Manage the tokens of the API and the metrics."""


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(ROLES),
    default="viewer",
    show_default=True,
    help="A viewer reads; an admin can also act.",
)
@pass_engine
def add(engine: Engine, name: str, role: str) -> None:
    """Make the token NAME, and print its secret, and nothing else, on standard output."""
    click.echo(tokens.add_token(engine, name, role, actor()))
    warn(f"This {role} token is not shown again.")


@token.command("list")
@json_option
@pass_engine
def list_tokens(engine: Engine, as_json: bool) -> None:
    """List the tokens, without their secrets."""
    found, zone = tokens.list_tokens(engine), engine.settings.zone
    if as_json:
        print_json(
            t._asdict() | {"created_at": iso(t.created_at, zone), "used_at": iso(t.used_at, zone)}
            for t in found
        )
        return
    rows = [
        (t.name, t.role, t.created_by, when(t.created_at, zone), when(t.used_at, zone))
        for t in found
    ]
    if_empty = "There is no token. Make one with `flask schedule token add NAME`."
    print_table(("Name", "Role", "Made by", "Made", "Last used"), rows, if_empty)


@token.command()
@click.argument("name")
@pass_engine
def revoke(engine: Engine, name: str) -> None:
    """Make the token NAME worthless, at once and on every server."""
    tokens.revoke_token(engine, name, actor())
    click.echo(f"Revoked {name}.")
