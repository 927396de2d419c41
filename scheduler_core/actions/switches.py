"""Turning switches on and off: disable, pause, maintenance mode and interrupt."""

from datetime import timedelta
from typing import Literal

from scheduler_core.clock import MINUTE, minute_of
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.store import activity, jobs, runs, switches
from scheduler_core.store.models import Actor, Run, Switch
from scheduler_core.timing.durations import format_duration

OperatorSwitch = Literal["disabled", "paused", "maintenance"]
MAX_REASON_LENGTH = 500
_LONGEST_SWITCH = timedelta(days=3650)
_VERBS = {
    "disabled": ("disable", "enable"),
    "paused": ("pause", "resume"),
    "maintenance": ("down", "up"),
}


def turn_on(
    engine: Engine,
    kind: OperatorSwitch,
    actor: Actor,
    *,
    name: str | None = None,
    reason: str | None = None,
    duration: timedelta | None = None,
) -> Switch:
    """Disable the named task, pause all tasks, or begin maintenance mode."""
    task = engine.tasks.find(name or "").name if kind == "disabled" else None
    reason = " ".join((reason or "").split()) or None
    if reason and len(reason) > MAX_REASON_LENGTH:
        raise RefusedError(f"A reason can be {MAX_REASON_LENGTH} characters long at most.")
    if duration is not None and not timedelta(0) < duration <= _LONGEST_SWITCH:
        raise RefusedError("The duration must be more than zero, and ten years at most.")
    with engine.store.write() as tx:
        switch = Switch(
            kind, task, reason, actor.name, tx.now, tx.now + duration if duration else None
        )
        switches.place(tx, switch)
        detail = [f"for {format_duration(duration)}" if duration else None, reason]
        activity.log(
            tx, actor, _VERBS[kind][0], task=task, detail=": ".join(filter(None, detail)) or None
        )
    return switch


def turn_off(
    engine: Engine, kind: OperatorSwitch, actor: Actor, *, name: str | None = None
) -> bool:
    """False if there was none. A switch can be lifted after its task has left the code."""
    with engine.store.read() as tx:
        is_held = any(switch.task == name for switch in switches.active(tx))
    if kind == "disabled" and not is_held:
        name = engine.tasks.find(name or "").name
    with engine.store.write() as tx:
        if lifted := switches.lift(tx, kind, name):
            activity.log(tx, actor, _VERBS[kind][1], task=name)
    return lifted


def interrupt(engine: Engine, actor: Actor) -> list[Run]:
    """End the sub-minute loops that have begun. Returns the runs that are still live."""
    with engine.store.write() as tx:
        ends_at = minute_of(tx.now) + MINUTE
        switches.place(tx, Switch("interrupted", None, None, actor.name, tx.now, ends_at))
        activity.log(tx, actor, "interrupt")
        # A job that waits in a queue runs no code yet.
        return [run for run in runs.live(tx) if not jobs.is_untaken(run)]
