from datetime import datetime, timedelta
from pathlib import Path

import click

from scheduler_core.cli.printing import TickPrinter, report_invalid
from scheduler_core.cli.shared import Parsed, pass_engine
from scheduler_core.engine.core import Engine
from scheduler_core.engine.tick import run_tick
from scheduler_core.running.fork_safety import ForkSafety
from scheduler_core.running.forked import exit_early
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
    code = 1 if engine.tasks.invalid else 0
    # A script of the user's own may have more to do after the command.
    if engine.boot.only_schedules and Path((engine.boot.program or ("",))[-1]).name == "flask":
        click.get_current_context().find_root().close()
        exit_early(ForkSafety(engine), code)
    raise SystemExit(code)


def _process_start(engine: Engine) -> datetime | None:
    """None where this process was not started for the tick, as under a test runner."""
    age = timedelta(seconds=own_age())
    if engine.boot.program and timedelta(0) <= age < CLAIM_WINDOW:
        return engine.clock.now() - age
    return None
