"""Backfills: finding the slots of a range that need a run, queueing them, and cancelling."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from scheduler_core.actions.requests import valid_task
from scheduler_core.definition.parameters.values import check_params, describe_params
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import InputError, RefusedError
from scheduler_core.reasons import Cause
from scheduler_core.runs.finish import Finisher
from scheduler_core.scheduling.run_or_skip import environment_skip
from scheduler_core.store import activity, backfills, runs
from scheduler_core.store.models import Actor, Backfill
from scheduler_core.store.past_slots import MOST_SLOTS, PastSlots, SlotRecord
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import counted, moment

# Why a slot of the range is not queued.
LEFT_OUT = {
    "succeeded": "succeeded already",
    "queued": "in a backfill already",
    "live": "waiting or running now",
    "pruned": "no longer on record, so they may have succeeded",
}


class Range(NamedTuple):
    name: str
    # Both ends are included.
    first: datetime
    last: datetime
    # Whether to run the slots that have a success too.
    repeats: bool = False
    params: Mapping[str, Any] | None = None


class Preview(NamedTuple):
    task: Task
    # Oldest first.
    slots: list[SlotRecord]
    # How many, by the keys of LEFT_OUT.
    left_out: dict[str, int]
    # Set if they have been queued.
    backfill: Backfill | None = None

    @property
    def left_out_words(self) -> str:
        """Such as "2 succeeded already; 1 in a backfill already"."""
        return "; ".join(f"{count:,} {LEFT_OUT[key]}" for key, count in self.left_out.items())


def preview_backfill(engine: Engine, wanted: Range) -> Preview:
    task = _task_for(engine, wanted)
    check_params(task, wanted.params)
    with engine.store.read() as tx:
        return _preview(engine, tx, task, wanted)


def start_backfill(engine: Engine, wanted: Range, actor: Actor) -> Preview:
    """Ticks run the slots. If none needs a run, nothing is stored."""
    task = _task_for(engine, wanted)
    params = check_params(task, wanted.params)
    with engine.store.write() as tx:
        preview = _preview(engine, tx, task, wanted)
        if not preview.slots:
            return preview
        first, last = preview.slots[0].slot, preview.slots[-1].slot
        new = Backfill(0, task.name, first, last, wanted.repeats, tx.now, actor.name, *params)
        backfill = backfills.add(tx, new, ((each.slot, each.scope) for each in preview.slots))
        span = " to ".join(
            dict.fromkeys(moment(each, engine.settings.zone) for each in (first, last))
        )
        detail = f"backfill {backfill.id}: {counted(len(preview.slots), 'slot')}, {span}"
        detail += f", with {describe_params(params.params)}" if params.params else ""
        activity.log(tx, actor, "backfill", task=task.name, detail=detail)
    return preview._replace(backfill=backfill)


def cancel_backfill(engine: Engine, backfill_id: int, actor: Actor) -> int:
    """Returns how many slots will now not run. One that is running goes on."""
    finisher, skip = Finisher(engine, calls_hooks=False), Cause.cancelled.skip(who=actor.name)
    with engine.store.write() as tx:
        backfill = backfills.require(tx, backfill_id)
        if backfill.ended_at or backfill.cause:
            raise RefusedError(f"Backfill {backfill_id} has ended or been cancelled already.")
        count = backfills.give_up_waiting(tx, backfill.id, "cancelled")
        for run in runs.live_of_tasks(tx, [backfill.task]):
            if (run.trigger, run.request_id) == ("backfill", backfill.id) and run.can_be_withdrawn:
                finisher.end(tx, run, skip.outcome)
                count += 1
        backfills.note_stop(tx, backfill.id, skip.cause, skip.reason)
        backfills.end_if_done(tx, [backfill.id])
        detail = f"backfill {backfill.id}, with {counted(count, 'slot')} to go"
        activity.log(tx, actor, "cancel-backfill", task=backfill.task, detail=detail)
    return count


def _task_for(engine: Engine, wanted: Range) -> Task:
    task, zone = valid_task(engine.current_tasks(), wanted.name), engine.settings.zone
    if task.timetable is None:
        how = "at startup" if task.startup else "on demand"
        raise RefusedError(f"{task.name} runs {how}, so it has no slots to backfill.")
    if skip := environment_skip(task, engine.settings.environment):
        raise RefusedError(f"{task.name} would skip every slot: {skip.reason}.")
    if wanted.first > wanted.last:
        first, last = moment(wanted.first, zone), moment(wanted.last, zone)
        raise InputError(f"The range ends at {last}, which is before its start at {first}.")
    if wanted.first > engine.clock.now():
        raise InputError(
            f"{moment(wanted.first, zone)} is still to come. A backfill runs past slots."
        )
    return task


def _preview(engine: Engine, tx: Transaction, task: Task, wanted: Range) -> Preview:
    # The slots that are still to come are the ticks'.
    first, last = wanted.first, min(wanted.last, engine.clock.now())
    past = PastSlots.of(tx, task, first)
    if (count := past.count(first, last)) > MOST_SLOTS:
        raise InputError(
            f"That range has {counted(count, 'slot')}, and a backfill takes {MOST_SLOTS:,} at most."
        )
    judged = [(each, _why_left_out(each, wanted.repeats)) for each in past.records(first, last)]
    left_out = Counter(cause for _, cause in judged if cause)
    return Preview(task, [each for each, cause in judged if not cause], dict(left_out))


def _why_left_out(record: SlotRecord, repeats: bool) -> str | None:
    if record.succeeded and not repeats:
        return "succeeded"
    if any(
        is_unfinished and each.status != "cancelled" for each, is_unfinished in record.in_backfills
    ):
        return "queued"
    if record.live:
        return "live"
    return "pruned" if record.state == "pruned" and not repeats else None
