"""Turning switches on and off: disable, pause, maintenance mode and interrupt."""

from datetime import timedelta
from typing import NamedTuple

from scheduler_core.actions.switch_verbs import Verb
from scheduler_core.clock import MINUTE, minute_of
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.store import activity, runs, switches
from scheduler_core.store.models import Actor, Run, Switch
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import moment
from scheduler_core.timing.durations import format_duration

_LONGEST_REASON = 500
_LONGEST_SWITCH = timedelta(days=3650)


class Result(NamedTuple):
    # The switch that is on now, or None if it was turned off.
    switch: Switch | None
    changed: bool = True
    # The switch that was on before.
    replaced: Switch | None = None


def set_switch(
    engine: Engine,
    verb: Verb,
    actor: Actor,
    name: str | None = None,
    reason: str | None = None,
    duration: timedelta | None = None,
    *,
    seen: str | None = None,
) -> Result:
    """Only `disable` and `enable` use the name, and only turning on the reason and duration.

    `seen` is the stamp of the switch that the operator saw, or empty if they saw none. If it is
    given, any other switch that is on stays as it is.
    """
    task = _task_name(engine, verb, name or "") if verb.takes_name else None
    if not verb.turns_on:
        with engine.store.write() as tx:
            if on := _switch_that_is_on(tx, verb, task):
                _refuse_unless_seen(engine, on, seen)
                switches.turn_off(tx, verb.kind, task)
                activity.log(tx, actor, verb.word, task=task)
        return Result(None, on is not None)
    reason = read_reason(reason)
    if duration is not None and not timedelta(0) < duration <= _LONGEST_SWITCH:
        raise RefusedError("The duration must be more than zero, and ten years at most.")
    length = f"for {format_duration(duration)}" if duration else None
    detail = ": ".join(filter(None, [length, reason]))
    with engine.store.write() as tx:
        ends_at = tx.now + duration if duration else None
        switch = Switch(verb.kind, task, reason, actor.name, tx.now, ends_at)
        if replaced := _switch_that_is_on(tx, verb, task):
            if seen is not None and replaced._replace(started_at=tx.now) == switch:
                return Result(replaced)  # the same form, sent again
            _refuse_unless_seen(engine, replaced, seen)
            detail = f"{detail} (replacing: {describe_switch(engine, replaced)})".lstrip()[:1000]
        switches.turn_on(tx, switch)
        activity.log(tx, actor, verb.word, task=task, detail=detail or None)
    return Result(switch, replaced=replaced)


def read_reason(typed: str | None) -> str | None:
    reason = " ".join((typed or "").split()) or None
    if reason and len(reason) > _LONGEST_REASON:
        raise RefusedError(f"A reason can be {_LONGEST_REASON} characters long at most.")
    return reason


def describe_switch(engine: Engine, switch: Switch) -> str:
    """Such as "disabled by ops: audit, until 2027-03-01 05:00 UTC"."""
    end = moment(switch.ends_at, engine.settings.zone) if switch.ends_at else "further notice"
    return f"{switch.skip.reason}, until {end}"


def _switch_that_is_on(tx: Transaction, verb: Verb, task: str | None) -> Switch | None:
    return next((s for s in switches.active(tx) if (s.kind, s.task) == (verb.kind, task)), None)


def _refuse_unless_seen(engine: Engine, on: Switch, seen: str | None) -> None:
    if seen not in (None, on.stamp):
        raise RefusedError(
            "Nothing was changed, because a switch has been set since you looked: "
            f"{describe_switch(engine, on)}."
        )


def _task_name(engine: Engine, verb: Verb, typed: str) -> str:
    """A task can be enabled after it has left the code."""
    if not verb.turns_on:
        with engine.store.read() as tx:
            if any(switch.task == typed for switch in switches.active(tx)):
                return typed
    return engine.current_tasks().find(typed).name


def interrupt(engine: Engine, actor: Actor) -> list[Run]:
    """Have the ticks that are running start nothing more. Returns the runs that are live."""
    with engine.store.write() as tx:
        ends_at = minute_of(tx.now) + MINUTE
        switches.turn_on(tx, Switch("interrupted", None, None, actor.name, tx.now, ends_at))
        activity.log(tx, actor, "interrupt")
        # A run that only waits is left to the next tick.
        return [run for run in runs.live(tx) if run.waits_for in (None, "start")]
