import sys
from contextlib import suppress

import click

from scheduler_core.cli.printing import outcome, warn
from scheduler_core.cli.shared import actor, pass_engine
from scheduler_core.engine.core import Engine
from scheduler_core.engine.manual import run_here
from scheduler_core.running.runtime import Reporter


class _Printer(Reporter):
    """Standard output is the task's alone."""

    def said(self, text: str) -> None:
        warn(text.rstrip("\n"))

    def warning(self, message: str) -> None:
        warn(message)


@click.command()
@click.argument("name", required=False)
@pass_engine
def test(engine: Engine, name: str | None) -> None:
    """Run the task NAME now, and show its output.

    This is a real run. It ignores the schedule, conditions and switches, respects the overlap
    lock, and is recorded with who asked. Without NAME, a terminal offers a choice.

    Exits 0 only if the run succeeded.
    """
    run = run_here(engine, _choose(engine) if name is None else name, actor(), _Printer(), _show)
    warn(f"{run.name} {outcome(run)}; run {run.id}")
    if not run.succeeded:
        raise SystemExit(1)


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
