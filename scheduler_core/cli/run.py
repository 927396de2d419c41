from datetime import datetime
from pathlib import Path

import click

from scheduler_core.cli.options import Parsed, pass_engine
from scheduler_core.cli.printing import TickPrinter, report_invalid
from scheduler_core.engine import Engine
from scheduler_core.errors import INVALID_TASK, StaleTickError
from scheduler_core.runner.forking.exit import exit_early
from scheduler_core.runner.forking.safety import ForkSafety
from scheduler_core.scheduling.tick import run_tick


@click.command()
@click.option("-q", "--quiet", is_flag=True, help="Print only the scheduler's own problems.")
@click.option("--minute", type=Parsed("time", datetime.fromisoformat), hidden=True)
@click.option("--report-to", type=int, nargs=3, hidden=True)
@pass_engine
def run(
    engine: Engine, quiet: bool, minute: datetime | None, report_to: tuple[int, int, int] | None
) -> None:
    """Run the tasks that are due this minute.

    Cron calls this every minute. It waits for the runs that it starts, except those marked
    run_in_background(). Calling it twice in a minute starts nothing twice.

    Exits 1 if a task is invalid or the database cannot be used. A task that fails is recorded
    as failed, and does not change the exit code.
    """
    if report_to:
        from scheduler_core.scheduling.loading import report_loaded

        report_loaded(engine.settings, *report_to)
    printer = TickPrinter(engine.settings.zone, quiet=quiet)
    try:
        due = run_tick(engine, printer, started=engine.process_start(), minute=minute)
    except StaleTickError as stale:
        raise SystemExit(stale.EXIT_CODE) from None
    if not printer.has_printed and minute is None:
        printer.printed(
            "Nothing is left to wait for in this minute.\n" if due else "No task is due.\n"
        )
    report_invalid(engine.tasks.invalid, INVALID_TASK)
    code = 1 if engine.tasks.invalid else 0
    # A script of the user's own may have more to do after the command.
    started_by = engine.flask_command
    if started_by.only_schedules and Path((started_by.program or ("",))[-1]).name == "flask":
        click.get_current_context().find_root().close()
        exit_early(ForkSafety(engine), code)
    raise SystemExit(code)
