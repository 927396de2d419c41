"""One-off runs: asking for one at a time, and withdrawing it."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from scheduler_core.actions.requests import valid_task
from scheduler_core.definition.parameters.values import check_params, describe_params
from scheduler_core.definition.validation import label
from scheduler_core.engine import Engine
from scheduler_core.errors import InputError
from scheduler_core.reasons import Cause, Skip
from scheduler_core.runs.finish import Finisher
from scheduler_core.store import activity, one_offs, runs
from scheduler_core.store.models import Actor, OneOff
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import moment

# Who asked, for a call from the app's own code.
_THE_APP = "the app"


def run_later(
    engine: Engine,
    name: str,
    at: datetime | timedelta,
    params: Mapping[str, Any] | None = None,
    key: object = None,
    actor: Actor | None = None,
) -> OneOff:
    """Without an `actor` it is the app that asks, and Activity is not filled with that."""
    if not isinstance(name, str):
        raise InputError(f"Give the task's name, and not a {type(name).__name__}.")
    tasks = engine.tasks
    if engine.schedule.is_dynamic and not tasks.get(name):
        # A `define` function may add it from data that is newer than the last reading.
        tasks = engine.reread_tasks()
    task, by = valid_task(tasks, name), actor.name if actor else _THE_APP
    due_at, stored = _due_time(engine, at), check_params(task, params)
    checked_key = None if key is None else _read_key(key)
    with engine.store.write() as tx:
        earlier = one_offs.with_key(tx, checked_key) if checked_key else None
        if earlier and not _withdraw(engine, tx, earlier, Cause.replaced.skip()):
            # Its run has started, and needs the key no longer.
            one_offs.remove(tx, [earlier.id])
        name = engine.tasks.current_name(task.name)
        added = one_offs.add(tx, OneOff(0, name, checked_key, due_at, tx.now, by, *stored))
        if actor:
            activity.log(tx, actor, "run-later", task=name, detail=_describe(engine, added))
    return added


def cancel_key(engine: Engine, key: object, actor: Actor | None = None) -> OneOff | None:
    """Returns the request that was withdrawn. None if there is none, or its run has started."""
    checked_key = _read_key(key)
    engine.load_tasks()
    with engine.store.write() as tx:
        return _cancel(engine, tx, one_offs.with_key(tx, checked_key), actor)


def cancel_id(engine: Engine, one_off_id: int, actor: Actor) -> OneOff | None:
    engine.load_tasks()
    with engine.store.write() as tx:
        return _cancel(engine, tx, one_offs.get(tx, one_off_id), actor)


def _cancel(
    engine: Engine, tx: Transaction, found: OneOff | None, actor: Actor | None
) -> OneOff | None:
    skip = Cause.cancelled.skip(who=actor.name if actor else _THE_APP)
    if not (found and _withdraw(engine, tx, found, skip)):
        return None
    if actor:
        activity.log(tx, actor, "cancel", task=found.task, detail=_describe(engine, found))
    return found


def _withdraw(engine: Engine, tx: Transaction, one_off: OneOff, skip: Skip) -> bool:
    if one_off.run_id is None:
        one_offs.remove(tx, [one_off.id])
        return True
    run = runs.get(tx, one_off.run_id)
    if run and run.can_be_withdrawn:
        Finisher(engine, calls_hooks=False).end(tx, run, skip.outcome)
        return True
    return False


def _due_time(engine: Engine, at: object) -> datetime:
    try:
        if isinstance(at, timedelta):
            due_at = engine.clock.now() + at
        elif isinstance(at, datetime):
            is_naive = at.utcoffset() is None
            due_at = (at.replace(tzinfo=engine.settings.zone) if is_naive else at).astimezone(UTC)
        else:
            raise InputError(f"at must be a datetime or a timedelta, not {type(at).__name__}.")
    except OverflowError:
        due_at = datetime.max.replace(tzinfo=UTC)
    if not 1970 <= due_at.year < 9900:
        raise InputError("at must be in a year from 1970 to 9899.")
    return due_at


def _read_key(key: object) -> str:
    """A number or a UUID is the same key as its text."""
    is_plain = not isinstance(key, bool) and (isinstance(key, int) or hasattr(key, "urn"))
    try:
        return label(str(key) if is_plain else key, "The key")
    except ValueError as error:
        raise InputError(f"{error}.") from None


def _describe(engine: Engine, one_off: OneOff) -> str:
    key = f", key {one_off.key}" if one_off.key else ""
    params = f", with {describe_params(one_off.params)}" if one_off.params else ""
    return f"for {moment(one_off.due_at, engine.settings.zone)}{key}{params}"
