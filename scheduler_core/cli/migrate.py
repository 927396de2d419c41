"""`migrate`: creating or upgrading the tables."""

import click

from scheduler_core.actions.migrate import upgrade_schema
from scheduler_core.cli.options import pass_engine
from scheduler_core.engine import Engine
from scheduler_core.status.database import database_address


@click.command()
@pass_engine
def migrate(engine: Engine) -> None:
    """Create or upgrade the scheduler's tables.

    The first use does this too; a release step lets a deploy fail early instead.
    """
    upgrade_schema(engine)
    click.echo(f"The schema in {database_address(engine)} is up to date.")
