import gc
from datetime import datetime, timedelta

import click

from scheduler_core.cli.printing import TickPrinter, report_invalid
from scheduler_core.cli.shared import Parsed, pass_engine
from scheduler_core.engine.core import Engine
from scheduler_core.engine.tick import run_tick
from scheduler_core.running.processes import own_age
from scheduler_core.store.limits import CLAIM_WINDOW


@click.command()
@click.option("-q", "--quiet", is_flag=True, help="Print only the scheduler's own problems.")
@click.option("--minute", type=Parsed("time", datetime.fromisoformat), hidden=True)
@pass_engine
def run(engine: Engine, quiet: bool, minute: datetime | None) -> None:
    """Run the tasks that are due this minute.

    Cron calls this every minute. It waits for the runs that it starts, except those marked
    run_in_background(). Calling it twice in a minute starts nothing twice.

    Exits 1 if a task is invalid or the database cannot be used. A task that fails is recorded
    as failed, and does not change the exit code.
    """
    printer = TickPrinter(engine.settings.zone, quiet=quiet)
    due = run_tick(engine, printer, started=_process_start(engine), minute=minute)
    if not printer.has_printed and minute is None:
        printer.said(
            "Nothing is left to wait for in this minute.\n" if due else "No task is due.\n"
        )
    report_invalid(engine.tasks.invalid)
    if engine.boot.program:
        # The process ends now, and need not collect the app's objects first.
        gc.freeze()
    if engine.tasks.invalid:
        raise SystemExit(1)


def _process_start(engine: Engine) -> datetime | None:
    """None where this process was not started for the tick, as under a test runner."""
    age = timedelta(seconds=own_age())
    if engine.boot.program and timedelta(0) <= age < CLAIM_WINDOW:
        return engine.clock.now() - age
    return None
