from datetime import timedelta

import click

from scheduler_core.cli.options import DURATION, pass_engine
from scheduler_core.cli.printing import warn
from scheduler_core.engine import Engine
from scheduler_core.scheduling.minute_loop import MinuteLoop


@click.command()
@click.option("-q", "--quiet", is_flag=True, help="Print only the scheduler's own problems.")
@click.option(
    "--max-time",
    type=DURATION,
    help="Tick for this long from the start of this minute, such as 15m; then wait for the runs "
    "and exit, with 1 if the last tick failed. For a cron that comes only every few minutes.",
)
@pass_engine
def work(engine: Engine, quiet: bool, max_time: timedelta | None) -> None:
    """Tick every minute, without cron.

    For containers, Procfile platforms and development. Each minute's tick is a new process, so
    it runs the code that is on disk then. If that code does not load, it alerts SCHEDULE_NOTIFY.

    On SIGTERM or Ctrl-C it claims nothing more, gives live runs SCHEDULE_SHUTDOWN_GRACE to end,
    and then stops them. A second Ctrl-C stops them at once.
    """
    # A database setting that can never work ends it here, and not in every tick.
    address = engine.database_address
    if not quiet:
        click.echo(f"Ticking every minute. The database is {address}.")
    if code := MinuteLoop(engine, warn, quiet=quiet, max_time=max_time).run():
        raise SystemExit(code)
