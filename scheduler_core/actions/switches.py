"""Turning switches on and off: disable, pause, maintenance mode and interrupt."""

from datetime import timedelta
from typing import NamedTuple

from scheduler_core.clock import MINUTE, minute_of
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.store import activity, runs, switches
from scheduler_core.store.models import Actor, Run, Switch, SwitchKind
from scheduler_core.timing.durations import format_duration

_LONGEST_REASON = 500
_LONGEST_SWITCH = timedelta(days=3650)


class Verb(NamedTuple):
    """One way to set a switch. Its word names the command, the URL and the activity."""

    word: str
    kind: SwitchKind
    turns_on: bool
    help: str
    # What it answers, and what the dashboard answers if that differs.
    done: str
    done_on_page: str = ""
    # For turning off: the answer if it was not on, and the fix that `why` and `doctor` offer.
    unchanged: str = ""
    advice: str = ""
    button: str = ""

    @property
    def takes_name(self) -> bool:
        return self.kind == "disabled"


_NOT_MADE_UP = "The slots that were skipped are not made up."
_VERBS = (
    Verb(
        "disable",
        "disabled",
        turns_on=True,
        help="Skip the slots of the task NAME, on all servers. A live run goes on.",
        done="{name} is disabled{until}.",
    ),
    Verb(
        "enable",
        "disabled",
        turns_on=False,
        help="Let the task NAME run again. The slots that it skipped are not made up.",
        done="{name} is enabled.",
        unchanged="{name} was not disabled.",
        advice="Enable it.",
        button="Enable",
    ),
    Verb(
        "pause",
        "paused",
        turns_on=True,
        help="Skip all tasks, except those marked even_when_paused().",
        done="The schedule is paused{until}.",
        done_on_page="All tasks are paused{until}.",
    ),
    Verb(
        "resume",
        "paused",
        turns_on=False,
        help=f"End a pause. {_NOT_MADE_UP}",
        done="The schedule is resumed.",
        unchanged="The schedule was not paused.",
        advice="Resume the schedule.",
        button="Resume all",
    ),
    Verb(
        "down",
        "maintenance",
        turns_on=True,
        help="Begin maintenance mode: only tasks marked even_in_maintenance_mode() run.\n\n"
        "The application's own pages are not affected.",
        done="Maintenance mode is on{until}.",
    ),
    Verb(
        "up",
        "maintenance",
        turns_on=False,
        help=f"End maintenance mode. {_NOT_MADE_UP}",
        done="Maintenance mode is off.",
        unchanged="Maintenance mode was not on.",
        advice="End maintenance mode.",
        button="End maintenance mode",
    ),
)
VERBS = {verb.word: verb for verb in _VERBS}
TURNS_OFF = {verb.kind: verb for verb in _VERBS if not verb.turns_on}


class Result(NamedTuple):
    # The switch that is on now, or None if it was turned off.
    switch: Switch | None
    changed: bool = True


def set_switch(
    engine: Engine,
    verb: Verb,
    actor: Actor,
    name: str | None = None,
    reason: str | None = None,
    duration: timedelta | None = None,
) -> Result:
    """Only `disable` and `enable` use the name, and only turning on the reason and duration."""
    task = _task_name(engine, verb, name or "") if verb.takes_name else None
    if not verb.turns_on:
        with engine.store.write() as tx:
            if was_on := switches.turn_off(tx, verb.kind, task):
                activity.log(tx, actor, verb.word, task=task)
        return Result(None, was_on)
    reason = " ".join((reason or "").split()) or None
    if reason and len(reason) > _LONGEST_REASON:
        raise RefusedError(f"A reason can be {_LONGEST_REASON} characters long at most.")
    if duration is not None and not timedelta(0) < duration <= _LONGEST_SWITCH:
        raise RefusedError("The duration must be more than zero, and ten years at most.")
    length = f"for {format_duration(duration)}" if duration else None
    detail = ": ".join(filter(None, [length, reason]))
    with engine.store.write() as tx:
        ends_at = tx.now + duration if duration else None
        switch = Switch(verb.kind, task, reason, actor.name, tx.now, ends_at)
        switches.turn_on(tx, switch)
        activity.log(tx, actor, verb.word, task=task, detail=detail or None)
    return Result(switch)


def _task_name(engine: Engine, verb: Verb, typed: str) -> str:
    """A task can be enabled after it has left the code."""
    with engine.store.read() as tx:
        is_disabled = any(switch.task == typed for switch in switches.active(tx))
    return typed if is_disabled and not verb.turns_on else engine.tasks.find(typed).name


def interrupt(engine: Engine, actor: Actor) -> list[Run]:
    """End the sub-minute loops that have begun. Returns the runs that are still live."""
    with engine.store.write() as tx:
        ends_at = minute_of(tx.now) + MINUTE
        switches.turn_on(tx, Switch("interrupted", None, None, actor.name, tx.now, ends_at))
        activity.log(tx, actor, "interrupt")
        # A job that waits in a queue runs no code yet.
        return [run for run in runs.live(tx) if not run.is_untaken_job]
