"""Turning what somebody asks of a test-run into its request: the slot and the parameters."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from scheduler_core.clock import MINUTE
from scheduler_core.definition.parameters.values import check_params
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.errors import InputError, RefusedError
from scheduler_core.runner.dependencies import Dependencies
from scheduler_core.runs.history import find_run
from scheduler_core.store.models import Request, Run
from scheduler_core.store.past_slots import PastSlots
from scheduler_core.store.plans import scope_of
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import counted, moment
from scheduler_core.timing.instants import Period


class RunOptions(NamedTuple):
    # A day will do if the task has one slot in it.
    slot: Period | None = None
    params: Mapping[str, Any] | None = None
    # The id of a run whose slot and parameters it keeps, as far as the others do not say.
    again: int | None = None
    ignores_dependencies: bool = False
    # The parameters of that run which are not kept, and so have their defaults again.
    resets: Collection[str] = ()
    # For a button on a page that may be out of date: refuse a slot that has succeeded.
    only_if_undone: bool = False


def valid_task(tasks: TaskSet, name: str) -> Task:
    task = tasks.find(name)
    if task.error:
        raise RefusedError(task.invalid_message)
    return task


def make_request(engine: Engine, task: Task, options: RunOptions, by: str) -> Request:
    """Call this outside a transaction, as a parameter's type may be the app's own code."""
    request, kept, was_hidden = Request(by), {}, {}
    if options.again:
        run = _run_to_repeat(engine, task, options.again, has_slot=options.slot is not None)
        request = Request(by, run.slot or run.asked_slot, run.asked_time)
        kept = {key: value for key, value in run.all_params.items() if key not in options.resets}
        # A deploy may have made a parameter visible, but not the value that it had.
        was_hidden = run.hidden_params or {}
    if options.slot:
        request = Request(by, _find_slot(engine, task, options.slot))
    if not isinstance(options.params, Mapping | None):
        raise InputError("params must map names to values.")
    params, hidden = check_params(task, {**kept, **(options.params or {})}, was_hidden)
    return request._replace(params=params, hidden_params=hidden)


def refuse_if_not_ready(
    engine: Engine, tx: Transaction, task: Task, slot: datetime, options: RunOptions
) -> None:
    """A slot does not run beside itself, or without its upstream."""
    scope, when = scope_of(task, engine.settings.host), moment(slot, engine.settings.zone)
    for record in PastSlots.of(tx, task, slot).records(slot, slot):
        if record.live and record.scope == scope:
            raise RefusedError(f"Run {record.live.id} of {task.name} is live for {when} already.")
        if options.only_if_undone and record.succeeded and record.scope == scope:
            raise RefusedError(f"{task.name} has succeeded for {when}, so it was not run again.")
    unmet = (
        None if options.ignores_dependencies else Dependencies(engine, tx).unmet(task, slot, scope)
    )
    if unmet:
        cause = unmet.skip.reason if unmet.skip else f"{unmet.need}, which has not ended yet"
        raise RefusedError(
            f"{task.name} was not started for {when}: {cause}. Once that slot has succeeded, ask "
            "again. Or use --ignore-dependencies, which the form for a run has too."
        )


def earlier_run(engine: Engine, task: Task, run_id: int) -> Run:
    run = find_run(engine, run_id)
    if run.name != task.name:
        raise InputError(f"Run {run_id} is one of {run.name}, not of {task.name}.")
    return run


def _run_to_repeat(engine: Engine, task: Task, run_id: int, *, has_slot: bool) -> Run:
    run = earlier_run(engine, task, run_id)
    if run.slot_count > 1 and not has_slot:
        raise InputError(
            f"Entry {run_id} stands for {counted(run.slot_count, 'slot')}. Name one, or backfill "
            "them."
        )
    return run


def _find_slot(engine: Engine, task: Task, period: Period) -> datetime:
    if task.timetable is None:
        return period.first
    zone = engine.settings.zone
    with engine.store.read() as tx:
        past = PastSlots.of(tx, task, period.first)
        if (count := past.count(*period)) > 1 and period.last - period.first > MINUTE:
            raise InputError(
                f"{task.name} has {counted(count, 'slot')} on that day. Give the time too, or "
                "backfill the day."
            )
        if records := past.records(*period):
            return records[0].slot
        near = filter(None, (past.latest_through(period.first), past.next_after(period.first)))
    slots = " and ".join(moment(slot, zone) for slot in near)
    raise InputError(
        f"{task.name} has no slot at {moment(period.first, zone)}. The nearest: {slots or 'none'}."
    )
