import click

from scheduler_core.cli.options import pass_engine
from scheduler_core.engine import Engine
from scheduler_core.scheduling.retention import prune_all


@click.command()
@pass_engine
def prune(engine: Engine) -> None:
    """Delete the history that is past its retention, all at once.

    Ticks do this by themselves, a little at a time. SCHEDULE_KEEP_FOR, SCHEDULE_KEEP_RUNS and
    SCHEDULE_KEEP_OUTPUT set the limits.
    """
    click.echo(f"Deleted {prune_all(engine):,} rows of history.")
