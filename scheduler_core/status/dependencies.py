"""A task's upstream and downstream tasks, and the slots that a late success has made runnable."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from scheduler_core.clock import JUST
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.runner.dependencies import Dependencies
from scheduler_core.store.models import Run
from scheduler_core.store.past_slots import MOST_SLOTS, PastSlots, SlotRecord

# Beyond this, a backfill finds out for each slot whether all its upstream tasks have succeeded.
_MOST_CHECKED = 20
_FOR_WANT_OF_UPSTREAM = ("dependency", "upstream_skipped")


class Offer(NamedTuple):
    """The slots of a dependent task that did not run, and now could."""

    task: Task
    # Oldest first.
    slots: list[datetime]


def upstream_levels(tasks: TaskSet, task: Task) -> list[list[Task]]:
    """What it depends on, then what those depend on, and so on."""
    return _levels(task, lambda each: filter(None, map(tasks.get, each.depends_on)))


def downstream_levels(tasks: TaskSet, task: Task) -> list[list[Task]]:
    return _levels(task, lambda each: tasks.downstream.get(each.name, ()))


def offers_after(engine: Engine, name: str, runs: Iterable[Run]) -> list[Offer]:
    """For those of the task's runs that made up a slot."""
    slots = [run.asked_slot for run in runs if run.succeeded and run.asked_slot]
    return offers(engine, name, min(slots), max(slots)) if slots else []


def offers(engine: Engine, name: str, first: datetime, last: datetime) -> list[Offer]:
    """What depends on the slots of this task from `first` to `last`."""
    task = engine.tasks.get(name)
    dependents = [each for each in engine.tasks.downstream.get(name, ()) if not each.error]
    if not (task and dependents):
        return []
    found = []
    with engine.store.read() as tx:
        following = PastSlots.of(tx, task, last).next_after(last)
        end = min(following - JUST if following else tx.now, tx.now)
        upstream = Dependencies(engine, tx)
        for each in dependents:
            past = PastSlots.of(tx, each, first)
            records = past.records(first, end) if past.count(first, end) <= MOST_SLOTS else []
            wanted = [record for record in records if _wants_a_run(record)]
            if len(wanted) <= _MOST_CHECKED:
                wanted = [r for r in wanted if not upstream.unmet(each, r.slot, r.scope)]
            if wanted:
                found.append(Offer(each, sorted({record.slot for record in wanted})))
    return found


def _wants_a_run(record: SlotRecord) -> bool:
    last = record.last
    was_blocked = last is not None and last.cause in _FOR_WANT_OF_UPSTREAM
    is_undone = was_blocked or record.state in ("missed", "not_recorded")
    return is_undone and not (record.succeeded or record.is_queued)


def _levels(task: Task, neighbours: Callable[[Task], Iterable[Task]]) -> list[list[Task]]:
    seen, levels = {task.name}, list[list[Task]]()
    level: Sequence[Task] = [task]
    while level := [
        *{n.name: n for t in level for n in neighbours(t) if n.name not in seen}.values()
    ]:
        seen |= {each.name for each in level}
        levels.append(list(level))
    return levels
