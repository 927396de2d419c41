import sys
from contextlib import suppress
from functools import partial

import click

from scheduler_core.actions.requests import RunOptions
from scheduler_core.actions.run_now import run_in_foreground
from scheduler_core.cli.options import actor, param_option, params_for, pass_engine, period_option
from scheduler_core.cli.printing import describe_offers, outcome, warn
from scheduler_core.cli.progress_bar import ProgressBar
from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.queues.overview import waiting_reason
from scheduler_core.runner.steps import Reporter
from scheduler_core.runs.history import find_run
from scheduler_core.status.dependencies import offers_after
from scheduler_core.store.models import Run


class _Printer(Reporter):
    """Standard output is the task's alone."""

    def __init__(self, bar: ProgressBar) -> None:
        self._bar = bar

    def printed(self, text: str) -> None:
        self.warning(text.rstrip("\n"))

    def warning(self, message: str) -> None:
        self._bar.print(f"{message}\n", err=True)


@click.command()
@click.argument("name", required=False)
@click.option("--slot", metavar="TIME", help="The slot to run. A date will do for a daily task.")
@param_option
@click.option(
    "--again", type=click.IntRange(1), metavar="RUN", help="Keep this run's slot and parameters."
)
@click.option("--ignore-dependencies", is_flag=True, help="Run the slot whatever its upstream did.")
@click.option("--here", is_flag=True, help="Run a job on this machine, without its queue.")
@pass_engine
def test(
    engine: Engine,
    name: str | None,
    slot: str | None,
    pairs: tuple[str, ...],
    again: int | None,
    ignore_dependencies: bool,
    here: bool,
) -> None:
    """Run the task NAME now, and show its output.

    This is a real run. It ignores the schedule, conditions and switches, respects the overlap
    lock, and is recorded with who asked. Without NAME, a terminal offers a choice.

    With --slot it does the work of that slot, which needs the success of its upstream tasks.

    A job goes to its queue and is followed there. Ctrl-C stops it.

    Exits 0 only if the run succeeded.
    """
    if name is None:
        name = find_run(engine, again).name if again else _choose(engine)
    period = None if slot is None else period_option(engine, "--slot", slot)
    options = RunOptions(period, params_for(engine, name, pairs), again, ignore_dependencies)
    with ProgressBar() as bar:
        run = run_in_foreground(
            engine,
            name,
            actor(),
            _Printer(bar),
            bar.print,
            options,
            on_change=lambda run: bar.show(run.reported),
            on_queued=None if here else partial(_explain_wait, engine),
        )
    warn(f"{run.name} {outcome(run)}; run {run.id}")
    if not run.succeeded:
        raise SystemExit(1)
    with suppress(StoreError):
        for line in describe_offers(offers_after(engine, run.name, run), engine.settings.zone):
            warn(line)


def _explain_wait(engine: Engine, run: Run) -> None:
    with suppress(StoreError):
        warn(f"Run {run.id} is queued: {waiting_reason(engine, run)}.")


def _choose(engine: Engine) -> str:
    names = [task.name for task in engine.tasks if not task.error]
    if not names:
        raise click.ClickException("No valid task is defined.")
    if not sys.stdin.isatty():
        raise click.UsageError("Name the task to run. `flask schedule list` shows the names.")
    for number, name in enumerate(names, 1):
        click.echo(f"{number:>3}  {name}", err=True)
    chosen: int = click.prompt("Which task?", type=click.IntRange(1, len(names)), err=True)
    return names[chosen - 1]
