import click

from scheduler_core.cli.options import pass_engine
from scheduler_core.engine import Engine


@click.command()
@pass_engine
def migrate(engine: Engine) -> None:
    """Create or upgrade the scheduler's tables.

    The first use does this too; a release step lets a deploy fail early instead.
    """
    engine.migrate()
    click.echo(f"The schema in {engine.database_address} is up to date.")
