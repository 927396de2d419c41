import sys
from contextlib import suppress
from functools import partial

import click

from scheduler_core.actions.run_now import run_in_foreground
from scheduler_core.cli.options import actor, pass_engine
from scheduler_core.cli.printing import outcome, warn
from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.queues.overview import waiting_reason
from scheduler_core.runner.steps import Reporter
from scheduler_core.store.models import Run


class _Printer(Reporter):
    """Standard output is the task's alone."""

    def printed(self, text: str) -> None:
        warn(text.rstrip("\n"))

    def warning(self, message: str) -> None:
        warn(message)


@click.command()
@click.argument("name", required=False)
@click.option("--here", is_flag=True, help="Run a job on this machine, without its queue.")
@pass_engine
def test(engine: Engine, name: str | None, here: bool) -> None:
    """Run the task NAME now, and show its output.

    This is a real run. It ignores the schedule, conditions and switches, respects the overlap
    lock, and is recorded with who asked. Without NAME, a terminal offers a choice.

    A job goes to its queue and is followed there. Ctrl-C stops it.

    Exits 0 only if the run succeeded.
    """
    name = _choose(engine) if name is None else name
    on_queued = None if here else partial(_explain_wait, engine)
    run = run_in_foreground(engine, name, actor(), _Printer(), _show, on_queued=on_queued)
    warn(f"{run.name} {outcome(run)}; run {run.id}")
    if not run.succeeded:
        raise SystemExit(1)


def _explain_wait(engine: Engine, run: Run) -> None:
    with suppress(StoreError):
        warn(f"Run {run.id} is queued: {waiting_reason(engine, run)}.")


def _show(text: str) -> None:
    with suppress(OSError):
        click.echo(text, nl=False)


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
