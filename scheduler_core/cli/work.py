import click

from scheduler_core.cli.printing import warn
from scheduler_core.cli.shared import pass_engine
from scheduler_core.engine.core import Engine
from scheduler_core.engine.worker import Worker


@click.command()
@click.option("-q", "--quiet", is_flag=True, help="Print only the scheduler's own problems.")
@pass_engine
def work(engine: Engine, quiet: bool) -> None:
    """Tick every minute, without cron.

    For containers, Procfile platforms and development. Each minute's tick is a new process, so
    it runs the code that is on disk then.

    On SIGTERM or Ctrl-C it claims nothing more, gives live runs SCHEDULE_SHUTDOWN_GRACE to end,
    and then stops them. A second Ctrl-C stops them at once.
    """
    if not quiet:
        click.echo(f"Ticking every minute. The database is {engine.store.address}.")
    Worker(engine, warn, quiet=quiet).run()
