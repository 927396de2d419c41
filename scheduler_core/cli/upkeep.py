"""`prune` and `migrate`. Both also happen by themselves."""

import click

from scheduler_core.cli.shared import pass_engine
from scheduler_core.engine.core import Engine
from scheduler_core.engine.pruning import prune_all


@click.command()
@pass_engine
def prune(engine: Engine) -> None:
    """Delete the history that is past its retention, all at once.

    Ticks do this by themselves, a little at a time. SCHEDULE_KEEP_FOR, SCHEDULE_KEEP_RUNS and
    SCHEDULE_KEEP_OUTPUT set the limits.
    """
    click.echo(f"Deleted {prune_all(engine):,} rows of history.")


@click.command()
@pass_engine
def migrate(engine: Engine) -> None:
    """Create or upgrade the scheduler's tables.

    The first use does this too; a release step lets a deploy fail early instead.
    """
    with engine.store.read():
        click.echo(f"The schema in {engine.store.address} is up to date.")
