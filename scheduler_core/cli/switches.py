"""`disable`, `pause` and `down`, and their opposites."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import click

from scheduler_core.actions.switches import turn_off, turn_on
from scheduler_core.cli.options import DURATION, actor, pass_engine
from scheduler_core.cli.printing import when
from scheduler_core.engine import Engine
from scheduler_core.store.models import Switch


def _hold_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = click.option("--reason", help="Why; shown with every slot that is skipped.")(command)
    ends = "End by itself after this long, such as 90m or 2h."
    return click.option("--for", "duration", type=DURATION, help=ends)(command)


def _until(engine: Engine, switch: Switch, undo: str) -> str:
    if switch.ends_at:
        return f"until {when(switch.ends_at, engine.settings.zone)}"
    return f"until `flask schedule {undo}`"


@click.command()
@click.argument("name")
@_hold_options
@pass_engine
def disable(engine: Engine, name: str, duration: timedelta | None, reason: str | None) -> None:
    """Skip the slots of the task NAME, on all servers. A live run goes on."""
    switch = turn_on(engine, "disabled", actor(), name=name, reason=reason, duration=duration)
    click.echo(f"{switch.task} is disabled {_until(engine, switch, 'enable')}.")


@click.command()
@click.argument("name")
@pass_engine
def enable(engine: Engine, name: str) -> None:
    """Let the task NAME run again. The slots that it skipped are not made up."""
    lifted = turn_off(engine, "disabled", actor(), name=name)
    click.echo(f"{name} is enabled." if lifted else f"{name} was not disabled.")


@click.command()
@_hold_options
@pass_engine
def pause(engine: Engine, duration: timedelta | None, reason: str | None) -> None:
    """Skip all tasks, except those marked even_when_paused()."""
    switch = turn_on(engine, "paused", actor(), reason=reason, duration=duration)
    click.echo(f"The schedule is paused {_until(engine, switch, 'resume')}.")


@click.command()
@pass_engine
def resume(engine: Engine) -> None:
    """End a pause. The slots that were skipped are not made up."""
    lifted = turn_off(engine, "paused", actor())
    click.echo("The schedule is resumed." if lifted else "The schedule was not paused.")


@click.command()
@_hold_options
@pass_engine
def down(engine: Engine, duration: timedelta | None, reason: str | None) -> None:
    """Begin maintenance mode: only tasks marked even_in_maintenance_mode() run.

    The application's own pages are not affected.
    """
    switch = turn_on(engine, "maintenance", actor(), reason=reason, duration=duration)
    click.echo(f"Maintenance mode is on {_until(engine, switch, 'up')}.")


@click.command()
@pass_engine
def up(engine: Engine) -> None:
    """End maintenance mode. The slots that were skipped are not made up."""
    lifted = turn_off(engine, "maintenance", actor())
    click.echo("Maintenance mode is off." if lifted else "Maintenance mode was not on.")
